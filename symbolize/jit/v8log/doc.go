// Package v8log reads the log that V8 writes under node --prof or --log-code:
// where code is, which source it comes from, and the stack at each tick.
//
// [Read] gives the code as it stood at the end. To resolve ticks, or to follow
// a log that grows, call [Reader.Next].
//
// Bytecode and optimised code have lines and columns, which count from 1, in
// UTF-16 units, and include the script's offsets. Baseline code has only File and
// StartLine, since V8 logs no positions for it. Other code is named with its tag,
// as in "Builtin: ArrayMap".
//
// V8 does not escape a function's name. One that spans lines loses its blank lines
// and trailing spaces. The script's record tells a name from its URL; without it,
// the URL starts at the first word that looks like a path, or is the last word.
// UTF-16, CRLF, colours and a log's prefix of up to 255 bytes make no difference.
//
// # Memory and limits
//
// A script's text is never held. V8 does not log the death of code, so code lives
// until other code overlaps it. Scripts without live code are forgotten once about
// 8 MiB have piled up, and code that they compile later has no positions.
//
// A line is skipped and reported if it has over 16 MiB, script text aside, a tick
// of over 1,024 addresses or 8,192 frames, or calls inlined over 128 deep.
package v8log
