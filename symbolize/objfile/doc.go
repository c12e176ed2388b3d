// Package objfile opens executables, libraries and debug files, and resolves
// addresses from the best information that there is. It reads ELF, Mach-O, PE,
// WebAssembly and GSYM, and any [Format] that the caller adds.
//
// [Open] takes a path, and [OpenBuild] a build's identity. For a native file, a
// [File] asks in this order: Go's own table, DWARF, Mach-O's debug map, the symbol
// table, the exported symbols, and the stubs of imported functions. Each is a
// [Provider], read on first need.
//
// If the file is stripped, its debug file is looked for by build ID, by debug
// link, as a .dSYM bundle and through the [Finders], and so are dwz supplements
// and split DWARF. A file that is missing, stale or damaged fails nothing: the
// chain falls back on what is left, and [File.Info] tells what happened. A File
// searches once. To pick up symbols that arrive later, use package store.
//
// A File holds a descriptor for itself and for each debug file, supplement or
// .dwp file in use. A .dwo file or an object of a debug map is opened for each
// read, since a program can have thousands.
//
// # Mach-O
//
// Names lose their leading underscore. A symbol ends at the next symbol or entry
// of LC_FUNCTION_STARTS, so a local function that was stripped is a miss. In a
// file with neither local symbols nor function starts, a symbol covers only its
// first byte. Offsets into a .dSYM count as in the thin binary.
//
// An object of a debug map is looked for under its recorded path, beside the
// binary and in the [DebugDirs]. On arm64, an address keeps 47 bits in a file for
// macOS and 36 in one for a device: the rest may be a signature.
//
// # PE
//
// In a COFF table that has local functions, one reaches to the next symbol or the
// next function in .pdata. Any other symbol or export covers its entries in
// .pdata, and without one, as on i386 or in a leaf function, only its first byte.
// A chained part that lies apart has its own start as Entry. Forwarders and
// exports without a name are left out.
//
// On i386, _f, _f@8, @f@8 and f@@8 are all "f", in symbols, exports and DWARF, and
// so is MinGW's .weak.f.OTHER. Go's linker writes no CodeView record, so its files
// have only a Go build ID.
//
// # WebAssembly
//
// A module takes offsets into its code section, as DWARF and LLVM do. Its file
// offsets are the module offsets that browsers print. For source maps and symbol
// maps, use package wasmdebug.
package objfile
