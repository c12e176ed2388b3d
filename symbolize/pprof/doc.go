// Package pprof fills in the functions, lines and inlined frames of pprof
// profiles. Go code gets the frames that the Go runtime would have written.
//
// Addresses are looked up as given. The format expects a producer to have
// subtracted 1 from return addresses, as Go and gperftools' parser do.
//
// For a plug-in to pprof's own driver, see package objtool.
//
// To make a profile of stacks as they are sampled, see [Builder].
//
// # Names
//
// Function.SystemName is the raw name. Name, by which pprof and flame graphs merge
// frames, is demangled, and has no parameters, template arguments, clone suffix such
// as ".isra.0" or ".cold", or JIT tier of V8 or .NET. V8's "JS:*f /a.js:2:13" also
// gives the file and the start line, and the line and column if those are not known.
//
// # Mappings
//
// A file is looked for among the [Files], at the mapping's path, by build ID in
// the [DebugDirs], and through the [Finders]. The mapping's ID may also be a Go
// build ID or a file hash. One without an ID gets only the first two places, and
// its file is trusted. What Go writes on Windows, a path and a time, is no ID.
//
// An ID that is not hexadecimal finds no file. As in pprof, a file found by name is
// then refused only if it is ELF with a build ID, or the ID is another file's UUID.
//
// A mapping with no start, limit or offset takes link-time addresses, and so does
// a profile with no mappings. That of a Mach-O file, or of a PE file at offset 0,
// starts at the image base.
//
// A kernel's mapping follows pprof's rules. It starts at the symbol in a name like
// "[kernel.kallsyms]_text", or else at _stext, or at the segment of code if its
// place in the page says so. Its offset may be 0, its start, PowerPC's page offset
// or the slide, and ChromeOS moves it to 0. A module's starts at its .text.
//
// # Go code
//
// As in the runtime's profiles, a wrapper that has code inlined into it is left
// out. Wrappers are told by name and file, so the few that look like closures
// stay. A function with code from two files gets an entry for each. The frames of
// a function that is inlined into itself are split only if the samples show the
// second location. Where the runtime has merged two calls through a wrapper into
// one location, its address gives only the inner call.
//
// In a CPU profile the runtime subtracts 1 from an interrupted address in C code too,
// as if it were a return address. That is undone, once, for the innermost locations
// that have the runtime's mark for C code: one line, whose function has no name.
package pprof
