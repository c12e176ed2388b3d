// Package dotnet names places in .NET assemblies. A method token and an IL offset
// give the method from the assembly, and its file, line and column from the
// Portable PDB.
//
// Both numbers come from a System.Diagnostics.StackFrame: GetMethod().MetadataToken
// and GetILOffset(). The answers are those that the runtime gives when it has the PDB.
// For the addresses of compiled code, see package nettrace.
//
// # Names and lines
//
// A name is the type's full name and the method's, without parameters:
// Shop.Box`1+Lid.Lift. What the compiler generates keeps its own name, such as
// Shop.Program+<Items>d__1.MoveNext for an iterator. The line is that of the last
// sequence point at or below the offset that is not hidden. Method bodies are not
// read, so an offset past the end of one gets its last line.
//
// # Limits
//
// The metadata of both files is read into memory at once, and each method is
// decoded on first need, within the files' budget. A name may have 16 KiB and 64
// enclosing types, and a path 32 KiB. A PDB in Windows' format, the deltas of Hot
// Reload, and assemblies packed as Webcil or into a single file are not read.
package dotnet
