// Package report puts functions, files, lines and inlined calls into native crash
// reports.
//
// [Symbolizer.Rewrite] finds the frames in a text, whatever its kind, and
// [Symbolizer.Resolve] takes frames that come without one. Both look each module
// up in one batch, and tell which modules lacked symbols.
package report
