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
//
// # Time
//
// Code comes and goes, so a sample needs the mappings of its own time. A Space takes
// the events of perf_event_open or an eBPF agent, from [Space.Mmap] on, and [Space.At]
// answers as of a time. [Processes] keeps a Space for each PID. If events are lost, a
// mapping that has gone can still answer.
//
// A live Space that gets no events remembers its readings of the maps. It notices an
// exec, and then drops the old program's JIT code. At fails with [ErrUncertain] where
// a mapping went or changed between the readings around the time. It cannot see what
// came and went between two readings, before the first or after the last.
// [Space.Resolve] goes by the latest reading.
//
// # Which file is used
//
// For a live process the places are the path below its root, the path below ours,
// /proc/PID/map_files and /proc/PID/exe. The last two have deleted files, and
// map_files takes CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN. If none fits, the build
// ID is read from the process's memory, and the file is looked for as by an
// [Offline]. The vDSO is read from memory too, up to 1 MiB, and headers up to 64 KiB.
//
// A memfd or another deleted file is also found in /proc/PID/fd, while the process
// keeps it open. A library that is mapped from a zip archive, as from an APK, has a
// path like "base.apk!/lib/libx.so", and offsets that count from its own start.
// Anonymous code that lies where a loaded file's text belongs is that text, moved to
// huge pages. Among events, that holds only for the program itself.
//
// A recorded mapping with neither build ID nor inode trusts its path. A saved maps
// file has only inodes, which hold on one machine until the file is deleted: to
// use it elsewhere, fill in BuildID or clear Inode. A deleted file needs its build
// ID, and so does a Mach-O or PE file.
//
// # JIT code
//
// An address that no file answers is looked up in the lists of GDB's JIT interface,
// then in the jitdump that the process has mapped, and then in /tmp/perf-PID.map
// under its own root and PID. A file that is older than the process is ignored.
//
// The lists are in the process's memory, which takes the right to trace it. They are
// found by the symbol __jit_debug_descriptor in the executable or a library, not in
// a debug file. Julia fills its list only with ENABLE_GDBLISTENER=1. Up to 4 lists are
// followed, each within the limits of [gdbjit.NewBoundedReader].
package proc
