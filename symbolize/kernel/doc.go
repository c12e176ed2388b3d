// Package kernel resolves addresses in the Linux kernel, its modules and its
// BPF programs.
//
// Names come from /proc/kallsyms, or on any system from a saved copy of it or
// a System.map. Lines and inlined frames come from a vmlinux and from modules
// with debug information, where files of the same build are at hand.
//
// The list has no sizes. A function reaches to the next symbol, but not past
// the end of the kernel's text, the end of its module, or [MaxBPFSize].
// It includes its padding, and an assembly label within it takes over.
//
// Code of ftrace and kprobes ends with its page. Outside known ranges, a function
// reaches to the next symbol if that has the same owner and is within 64 KiB, and
// else to the end of its page in a module, or over one byte in the kernel. It also
// covers one byte before a line that cannot be read. Since Linux 6.4 the size of a
// module counts data that lies elsewhere, which loosens its last bound.
//
// Among aliases, functions come before section markers, strong before weak, and
// then fewer leading underscores. BPF programs are listed only where
// net.core.bpf_jit_kallsyms is 1.
//
// # Debug files
//
// The first lookup in the kernel or a module looks by build ID, then in these
// places, and then asks the [Finders]. DIR is each of the [DebugDirs] and then /,
// and usr/lib/modules is tried after lib/modules.
//
//	DIR/boot/vmlinux-RELEASE, also with .debug
//	DIR/lib/modules/RELEASE/vmlinux
//	/lib/modules/RELEASE/build/vmlinux
//	NAME.ko or NAME.ko.debug below DIR/lib/modules/RELEASE
//
// Compressed modules are not read. Modules are placed by
// /sys/module/NAME/sections, which only root may read. A saved list needs
// [BuildID] or [Vmlinux], and [ModuleFile]. Of each small file in /sys and /proc,
// 1 MiB is read.
//
// A file must have the build ID that /sys gives, if any, and up to 64 functions
// must lie where the list has them, apart from one KASLR offset. Without an ID,
// builds that differ only in line numbers cannot be told apart.
package kernel
