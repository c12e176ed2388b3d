// Package gdbjit resolves code that a JIT has registered through GDB's JIT
// interface, as those built on LLVM do, Julia among them.
//
// Such a JIT keeps a list of ELF objects in its own memory, with symbols and
// often DWARF. This package reads them through the caller's memory reader, and
// gives lines and inlined frames. It never stops or changes the process.
//
// The limits are 1,048,576 objects, 256 MiB for one and 1 GiB for all. They share
// one budget, and of those that overlap in memory only the newest is read.
// [NewBoundedReader] has tighter limits, which also hold over time.
package gdbjit
