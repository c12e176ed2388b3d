// Package jitdump reads the files jit-PID.dump, in which V8, LLVM, Python and
// .NET tell perf of their code and its lines.
//
// Either byte order is read, and code bytes are not kept. The map's times are
// those of the records, which on Linux are mostly CLOCK_MONOTONIC nanoseconds:
// see [jit.History]. In a file that is followed, a last record that is cut waits
// for its rest.
//
// # Quirks
//
//   - V8's line addresses are too high by 0x40, or 0x34 on 32-bit machines. V8 is
//     known by its header.
//   - LLVM's are too high by 0x40, and no flag tells. That is subtracted once a
//     load has vma 0, or a table starts at exactly 0x40 or ends past its code, but
//     never again after an entry below 0x40.
//   - Node 20 garbles the paths of CommonJS scripts, so the path is taken from the
//     function's name.
//   - V8 gives baseline code ("JS:^") the lines of its bytecode, at the offsets of
//     that. Such code has only File and StartLine, as has the interpreter's ("JS:~").
//   - V8 gives inlined code its own line but no call chain. Node 20 also gives the
//     outer function's file, which is wrong for code inlined from another. Package
//     v8log has the whole chain.
//   - .NET 10 stops writing within its second record, unless it runs with
//     DOTNET_PerfMapStubGranularity=2. [File.Problems] says so.
//
// # Limits
//
// Versions 1 and 2 are read. A record may have 16 MiB beside its code. Up to 256
// line tables, of 32 MiB in all, wait for their code. A bad one costs only the
// lines. A record of 1 to 15 bytes ends the reading, since nothing marks the next.
// Files are followed as in package perfmap, and docs/limits.md says how much is read.
package jitdump
