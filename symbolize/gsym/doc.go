// Package gsym reads and writes GSYM, LLVM's format for an index of functions,
// lines and inlined calls. A file is a small part of the size of the DWARF that
// it is made from, and answers without any preparation.
//
// [Write] indexes any [symbolize.RangeResolver], such as a file opened with
// package objfile. [Open] reads what that or llvm-gsymutil wrote.
//
// GSYM has no columns and no start lines, and does not say which table an answer
// came from. In a file that LLVM wrote, [symbolize.Frame.Entry] within the cold
// part of a function is the start of that part.
//
// GSYM has no checksum, so damage that leaves a record well-formed is not
// noticed. Nor has it a layout by which to convert offsets. The cache of package
// store adds both.
//
// # Remote files
//
// Over a reader that is neither memory nor a file, [symbolize.Batch] works in
// rounds, each of which merges the reads of all lookups and overlaps them. Up to
// 130,000 functions, a batch of a stack's size takes four or five rounds, and one
// more for each doubling.
//
// # What Write adds
//
// GSYM has no field for the entry of a function in parts. Write keeps the distance
// to it in the call line of the root of the inlined calls, which other readers
// ignore: 0 for none, 1 for an unknown entry, and else 1 more than its zigzag
// form. It also ends a record at about 32 KiB, so that no lookup fetches a huge
// function whole.
//
// # Limits
//
// A file to write must be under 4 GiB, and a record covers as much code. An entry
// over 1 GiB away is unknown. Calls nested over 1,024 deep are left out in
// writing, and are damage in reading. Of functions with one start, the last 16 are
// tried. One of size 0 covers its first byte, where LLVM guesses that it reaches
// to the next.
package gsym
