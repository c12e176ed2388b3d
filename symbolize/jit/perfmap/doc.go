// Package perfmap reads and writes perf maps: the files perf-PID.map in which
// Node, Java, Python, .NET, LuaJIT and wazero list their code, one
// "START SIZE NAME" a line.
//
// A later line evicts all that it overlaps. Names are kept as written, and
// frames have no file or line. The format has no times.
//
// In a file that is followed, a last line without a line end waits for its rest.
// Once the file has been still for a second the line counts, and a rest that
// comes even later corrects the name.
//
// A followed file counts as replaced if it is another file, has shrunk, was
// rewritten at the same size, or differs in the first or last 256 bytes that were
// read. The old map answers while the new one is read. A deleted file keeps its
// code.
//
// UTF-16, CRLF, colour codes and a log's prefix of up to 511 bytes make no
// difference. After a prefix, the entry is the first pair of numbers that looks
// like code: a start from 0x10000 and a size under 1 MiB, or else a start from
// 0x1000. A name in which Node wrote line ends is joined again, over at most 16
// more lines. A line may have 1 MiB. After a hole, reading goes on at the next
// line. docs/limits.md says how much is read.
//
// For a name that is not ASCII, .NET 10 writes junk over the address and drops the
// line end. That method is lost and reported, and the entry that follows it is read.
package perfmap
