// Package pdb turns addresses into functions, files, lines, columns and inlined
// frames, from the program databases that Windows linkers write. Package objfile
// finds the PDB of an image and uses this package; Portable PDBs are for package dotnet.
//
// A procedure or an inlined function has its qualified name, without parameters.
// Other code has the mangled name of the public symbol before it, as long as both
// came from one section of one object file and no procedure lies between them.
// Where the linker folded several functions into one, the answer is the first of
// them in the object file whose copy it kept. Code that was reordered after
// linking is followed through the OMAP tables.
//
// A file is read by object file and then by function, on first need. Its container
// may be MSF or the compressed MSFZ, whose chunks stay in memory once they are read.
//
// These give a [symbolize.UnsupportedError]: the container of PDB 2.0, OMAP
// without the original section headers, line tables in the C11 form, and inline
// sites that switch to another piece of their function. The object files that a
// /DEBUG:FASTLINK PDB refers to are not opened, so it gives only what it holds,
// and says so in [File.Problems].
package pdb
