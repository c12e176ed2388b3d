// Package report puts functions, files, lines and inlined calls into native crash
// reports.
//
// [Symbolizer.Rewrite] finds the frames in a text, whatever its kind, and
// [Symbolizer.Resolve] takes frames that come without one, as from the unwinder of
// a minidump. Both look each module up in one batch, and tell which modules lacked
// symbols. For WebAssembly and JavaScript, use package wasmmap.
//
// # Shapes
//
// A text may mix these, among other lines and behind the prefixes of a log:
//
//   - the reports of the sanitizers, and LLVM's symbolizer markup
//   - Android's tombstones, logcat and ANR traces
//   - Apple's .crash and .ips files; the latter stay valid JSON
//   - glibc's backtrace_symbols and backtrace_symbols_fd
//   - the oopses of Linux
//   - the C frames of a Go traceback
//
// Other text and unknown frames stay byte for byte, with their encoding and line
// ends, and a second run changes nothing. A frame that got a name without a line
// may count as done, so keep the original for when better symbols arrive. The
// forms of the answers are in docs/command.md.
//
// # Finding builds
//
// A module with an ID is looked for among [Symbolizer.Known], at its own path if
// [Symbolizer.OpenPaths] allows, and then as [objfile.OpenBuild] does. Any file must
// have that ID. Reports of glibc and Go have no IDs, and many oopses and old
// tombstones have none, so they need one of the first two. Such a file is refused
// if the report's addresses or sizes contradict it, but another build can pass.
//
// The kernel is the known module whose name starts with "vmlinux", its modules are
// named NAME.ko, and the program of a Go traceback is the first with a Go build ID.
//
// # Limits
//
// Up to 16 MiB and 65,536 frames are held back, which bounds an Apple report, since
// its images come last. A line over 1 MiB is only copied, except in an .ips file.
// One call looks for 4,096 modules, and a report may list 16,384 images or mappings.
// Frames past these limits stay as they are, and show in the [Summary].
package report
