// Package pclntab resolves addresses through the table that the Go runtime
// keeps for its own stack traces, which survives every kind of stripping.
//
// Programs of Go 1.16 and later give inlined frames, and from Go 1.20 on start
// lines. Older ones give one frame, as debug/gosym does.
//
// Frames are as the table has them. Unlike runtime.CallersFrames, this package
// neither hides the wrappers that the compiler generates nor shortens the type
// arguments in a name to "[...]".
//
// # How the layout is found
//
// Only the runtime's module record knows where the code and the inline trees
// start, and its fields move between releases that share a table format. So the
// record is found by its shape, and counts if its pointers match the table's
// header, if need be after dynamic relocations. Each word that could point to the
// inline trees is then tried on eight functions. Version strings are not used, and
// section headers are needed only before Go 1.5.
//
// Where inline trees are lost, [Table.Problems] has [ErrNoInlining], and an
// address in inlined code gets no line, since that belongs to the callee. Without
// a module record, Go 1.17 and before lose nothing. Go 1.18 to 1.25 then give
// physical frames if the table has a section and knows the start of the code.
//
// # Limits
//
// A table may have 16,777,216 functions. Each may have 256 MiB of code, 255 PC
// tables and 1,000 levels of inlining. The search tries 4,096 headers, and a
// record may list 4,096 text sections.
package pclntab
