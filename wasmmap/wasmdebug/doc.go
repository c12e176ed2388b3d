// Package wasmdebug resolves locations in a WebAssembly module to functions,
// lines and inlined calls, from whatever describes the module.
//
// A [Module] asks, in this order: DWARF, in a debug file or in the module; a
// source map; the table of a Go program; the name section; a symbol map; and
// the exports. Each is read only when a lookup gets that far, and one that is
// damaged or from another build leaves the answer to the rest.
//
// The package opens no file and follows no URL.
//
// For an index alone, DWARF comes after the symbol map, which is cheaper to read.
//
// # Whether a source fits
//
// DWARF and Go's table are judged on up to 16 functions, and each answer from
// DWARF must start where its function does. A source map is judged on up to 64,
// and refused if over one in nine mappings point inside an instruction. A build
// that changes lines and no function's size is noticed only by its build ID, or by
// a debug file that has code.
//
// A symbol map is refused if it has more functions than the module, or has the names
// of its imports and exports at other indexes. One that lists fewer from 0 on is
// refused too, unless it looks cut: its last line has no end, or exports lie past
// it. A build with as many functions, and those names in place, goes unnoticed.
//
// # What each source gives
//
// DWARF 4 and 5 are read for wasm32 and wasm64, but not split DWARF. Binaryen 108
// loses the ends of some inlined calls. Such a call is taken to last while the
// lines stay in its file, and nearer to its first line than to its call site,
// which can leave a frame out.
//
// A source map's mapping never reaches past its function, and a map that is cut
// answers for the offsets before the cut. sourceRoot is not put before a source
// that starts with / or is a URL. Maps made of "sections" are not supported.
//
// Go's table has lines only at calls, so a trap in the innermost frame has none.
// Go's data must lie below 4 GiB.
package wasmdebug
