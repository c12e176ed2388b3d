// Package mlpd reads the files of the log profiler of Mono and .NET: formats 16
// and 17, gzipped or not, with pointers of 4 or 8 bytes.
//
// A [Profile] resolves methods and adds up samples, allocations and heap shots.
// A [Reader] streams the events themselves. The files hold no source lines.
//
// With Mono's option "calls", stacks are rebuilt from entries and exits, and keep
// their innermost 128 frames. A pointer that the runtime reuses is named by the
// time of the event, unless one stack uses it in both meanings before the file
// gives the second. Generic methods can share code: an address gives the last that
// was compiled, and a sample the one in its stack.
//
// # Damage and limits
//
// Events have no length, so a bad one spoils the rest of its buffer, as does a
// stack of over 1,024 frames. A buffer over 64 MiB is skipped, and a name is cut
// at 16 KiB. Reading ends at bad gzip data, at a text of over 16 KiB in the
// header, at about 1 GiB of names and totals, and past the budget of the bytes
// read so far.
package mlpd
