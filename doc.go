// Package symkit turns addresses into functions, files, lines and inlined
// frames, in pure Go. This package is only a tour of the others.
//
// Most programs need two of them:
//
//	f, err := objfile.Open("/usr/lib/x86_64-linux-gnu/libc.so.6")
//	...
//	frames, err := f.Resolve(nil, 0x98920)
//	results, err := symbolize.Batch(ctx, f, addrs)
//
// A file takes link-time addresses: those that the linker gave the code, as nm
// prints them. The folder docs has a guide for each task.
//
// The contract:
//
//   - [github.com/symkit/symkit/symbolize] has Resolver and Frame, and
//     builds resolvers from others: Chain, NewLazy, Shift, MapFrames and Observe.
//   - [github.com/symkit/symkit/symbolize/resolvertest] checks and
//     measures a Resolver of your own.
//
// Files:
//
//   - [github.com/symkit/symkit/symbolize/objfile] opens a file by its
//     path or its identity, finds its debug files, and chains its sources. It
//     reads ELF, Mach-O, PE, WebAssembly and GSYM, and takes other formats.
//   - [github.com/symkit/symkit/symbolize/debugfind] has the identity of
//     a build, and the finders that look for its files.
//   - [github.com/symkit/symkit/symbolize/debuginfod] fetches them.
//   - [github.com/symkit/symkit/symbolize/symsrv] fetches them from Microsoft's and Breakpad's symbol servers.
//   - [github.com/symkit/symkit/symbolize/breakpad] adds Breakpad's .sym
//     files and their folders.
//   - [github.com/symkit/symkit/symbolize/demangle] makes C++ and Rust
//     names readable, and [github.com/symkit/symkit/symbolize/demangle/swift]
//     adds Swift.
//   - [github.com/symkit/symkit/elfnote] reads build IDs and USDT
//     probes, and [github.com/symkit/symkit/elfnote/luajit] finds
//     LuaJIT's structure offsets.
//
// Running systems:
//
//   - [github.com/symkit/symkit/symbolize/proc] resolves the addresses of
//     a live or recorded process, and
//     [github.com/symkit/symkit/symbolize/kernel] those of Linux.
//   - [github.com/symkit/symkit/symbolize/store] shares open files within
//     a memory budget, and keeps a folder of GSYM indexes by build ID.
//   - [github.com/symkit/symkit/symbolize/report] names the frames in
//     native crash reports.
//   - [github.com/symkit/symkit/symbolize/pprof] fills in profiles, and
//     [github.com/symkit/symkit/symbolize/pprof/objtool] serves pprof's driver.
//
// Single sources, which search for no files:
//
//   - [github.com/symkit/symkit/dwarfidx] indexes DWARF.
//   - [github.com/symkit/symkit/symbolize/pclntab] reads Go's own table.
//   - [github.com/symkit/symkit/symbolize/symtab] indexes symbol tables.
//   - [github.com/symkit/symkit/symbolize/pdb] reads the PDB files of Windows.
//   - [github.com/symkit/symkit/symbolize/gsym] reads and writes GSYM,
//     an index that can be kept in place of the debug files.
//   - [github.com/symkit/symkit/symbolize/extract] writes an ELF debug file
//     with only what symbolizing needs, for upload.
//
// WebAssembly:
//
//   - [github.com/symkit/symkit/wasmmap] reads symbol maps and modules,
//     and parses and rewrites stack traces.
//   - [github.com/symkit/symkit/wasmmap/wasmdebug] adds lines and inlined
//     frames, from DWARF, source maps or Go's table.
//   - [github.com/symkit/symkit/wasmmap/wasmfiles] finds and opens the
//     modules and maps of a web build, also in gzip and Brotli.
//   - [github.com/symkit/symkit/wasmmap/wazerotrace] gives stacks and
//     traps of code that runs in wazero.
//
// JIT code:
//
//   - [github.com/symkit/symkit/symbolize/jit] follows code as it appears,
//     moves and dies. The packages below it read one format each: perfmap,
//     jitdump, v8log, etw, nettrace, mlpd and gdbjit.
//   - [github.com/symkit/symkit/symbolize/dotnet] gives names and lines
//     in .NET assemblies, from their Portable PDBs.
//
// The command in symbolize/cmd/symbolize takes the place of llvm-symbolizer,
// and the folder examples holds small whole programs.
package symkit
