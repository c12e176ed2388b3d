// Package store shares open executables and libraries among the processes that
// map them, within a budget of memory and descriptors.
//
// A [Module] is a cheap handle. It opens its file on first use, unless another
// handle with the same [Key] has. When the [Store] is full it closes the files
// that were used least recently, and their handles open them again on demand.
// The lookups do that work themselves: a Store has no goroutine.
//
// An [Index] is a handle that answers from a GSYM file in the store's [Cache]
// folder, so that a build is decoded once for all processes, and still answers
// when its files are gone. With a [SharedBucket] that holds for many machines, and
// [Store.Add] indexes a file before anyone asks for it.
//
// # Symbols that arrive late
//
// While a module lacks lines, or a part of its debug information, a lookup now
// and then reviews it: it opens the module anew, and the store keeps whichever
// file is better. Other lookups go on meanwhile. The first review is due after
// [RetryAfter], and later ones after half the module's age, up to an hour. A copy
// of the build with another size, such as an unstripped twin, is looked at as
// soon as the store knows of it. To have an upload count at once, call [Store.Forget].
//
// # Eviction
//
// Each lookup that adds memory is charged when it ends. Once a module has not
// grown in about a thousand lookups, only one in 32 checks. A batch and
// [Module.Use] pin their module, and the limits can be exceeded meanwhile. A
// lookup whose module is evicted under it starts again, so callers see
// fs.ErrClosed only after [Store.Close].
//
// A module that alone outgrows the [Budget] stays open, or each lookup would
// repeat its work. It is closed when another does the same, or once it has been
// unused for a minute, so two that are used in turn evict each other.
//
// # The cache folder
//
// One process indexes a build while the others wait for its lock, for two minutes
// at most. Where locks fail, each writes. A writer that is killed leaves no entry.
// Leftovers, and the entries over the limit, are removed when a store first uses
// the folder and after each write. An open entry keeps answering when it is removed.
//
// Opening an entry verifies all of it, and rebuilds one that is damaged. An entry
// with lines and no problems is complete, and is never replaced while it is sound.
// Any other is reviewed as a module is. That of a GSYM or Breakpad file given to
// [Store.Add] is never complete, since it lacks the layout. The checksum guards only
// against accidents: whoever can write to the folder decides the answers. The umask
// sets its permissions.
//
// # The bucket
//
// An index looks in the folder first, and unless that has a complete entry, in the
// bucket too. It reads an entry there by ranges, verifies each, and keeps in memory
// what it has decoded. However large the entry is, a batch of a stack's size takes
// four to six round trips. An incomplete entry adds one, and an alias two.
//
// Stores need no coordinator. Each grade of entry has a name of its own and the
// best answers, so a worse one neither hides nor replaces it. Within a grade an
// entry stays unless a better one comes, and of writers that race, the last wins.
// A reader whose object is replaced opens the new one. A handle looks in the bucket
// for a better entry every [RetryAfter], until it has a complete one.
//
// If a request fails or bytes are damaged, lookups that need them fail with an
// error that matches debugfind.ErrTryAgain. An entry in the folder or an opener
// still answers, and what that indexes is put in the bucket by a later review.
// [Store.Add], or a handle with an opener, mends a damaged object. A store deletes
// nothing there: use the bucket's rules for expiry.
//
// # Format of the cache
//
// Later releases keep reading this format. ID is the build ID, of 1 to 64 bytes,
// in lower-case hexadecimal. For another kind of [IdentityKey] it is the SHA-256
// of a letter and that ID: k for Key, g for GoBuildID, d for BreakpadID and c for
// CodeID, both in upper case, and h for FileHash. Other files are left alone.
//
//	ID.gsym          an entry of rank 64 or more; its time is its last use
//	ID.partial.gsym  any other, which answers if there is no sound ID.gsym
//	ID.alias         "SYMKITID", the raw ID that this one stands for, a checksum
//	ID.lock          held by a writer: with flock, or on Windows unshared
//	ID.gsym.*.tmp, ID.partial.gsym.*.tmp
//	                 being written; a leftover if unlocked or an hour old
//
// An entry is GSYM version 1, which llvm-gsymutil reads as it is. A layout, which
// the first release did not write, and a trailer follow. Numbers are little-endian.
//
//	32 n  for each segment: address, size in memory, offset, size in the file
//	8     the image base, or Layout.SameBelow if addresses are relative
//	4     1 if addresses are relative to the image, plus 2 if their lowest bit is
//	      ignored; bits 4 to 31 are set for those of bits 36 to 63 that are ignored
//	4     n
//	8     "LAYOUT01"
//
//	4     rank: the sum of 64 for DWARF, 32 for Go's table, 16 for the symbol
//	      table and 1 for any other source; 63 more if that is under 64 and
//	      one has lines for all the code. An uploaded Breakpad file has 65,536
//	      more, or 16 in all if it has no line
//	4     the number of problems met
//	4     a hash of the sources' sizes and times, so that the same damaged
//	      files are not indexed twice
//	8     "SYMKIT01"
//	4     CRC-32C of the raw ID, followed by all bytes before this field
//
// # Format of the bucket
//
// Later releases keep reading this too. The bucket has aliases as the folder does.
// An ID.gsym or ID.partial.gsym that was copied from a folder is downloaded whole.
// Stores write ID.G.index, where the grade G is a for a complete entry, b for any
// other of rank 64 or more, and c, d, e and f for ranks from 48, 32, 16 and 0. Its
// contents are those of an entry without the trailer.
//
//	8     "SYMKIT02"
//	4     the size of this head, with its checksum
//	12    the three numbers of the trailer
//	8     the size of the contents
//	32    their SHA-256
//	48    their first bytes
//	8 m   the address of every 2,048th function, from the first
//	      the layout
//	4     CRC-32C of the raw ID, followed by all bytes before this field
//
// The contents follow in blocks of 1,024 bytes, of which the last may be shorter.
// After each comes its CRC-32C, continued from a value that is the block's number
// plus the first four bytes of the SHA-256.
package store
