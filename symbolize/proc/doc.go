// Package proc resolves the addresses of a process, live or recorded.
//
// [Open] follows a running process on Linux, with its libraries, its vDSO and
// the code of its JIT. [New] builds the same kind of [Space] from recorded
// mappings, on any system.
//
// To resolve later or elsewhere, [Space.Normalize] turns an address into a
// [Location], a build ID and the addresses in that build, without reading debug information.
// An [Offline] resolves those.
//
// A path is only a hint. A file is used if it has the mapping's build ID, or
// its device and inode.
package proc
