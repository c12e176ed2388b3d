package kernel_test

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/kernel"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

const (
	vmlinux = "gcc5.elf"
	kaslr   = 0xffffffff9a400000
)

// listOf lists a fixture's functions, each moved by what base says of its section.
func listOf(t *testing.T, name, suffix string, base func(section string) uint64) (text string) {
	f := fixture.ELF(t, name)
	symbols, err := f.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			text += fmt.Sprintf("%016x T %s%s\n", s.Value+base(f.Sections[s.Section].Name), s.Name, suffix)
		}
	}
	return text
}

func coreList(t *testing.T) string {
	return listOf(t, vmlinux, "", func(string) uint64 { return kaslr })
}

func buildID(t *testing.T, name string) []byte {
	note, err := fixture.ELF(t, name).Section(".note.gnu.build-id").Data()
	if err != nil {
		t.Fatal(err)
	}
	return note[16:]
}

func noteOf(id []byte) string {
	header, _ := binary.Append(nil, binary.NativeEndian, []uint32{4, uint32(len(id)), 3})
	return string(header) + "GNU\x00" + string(id)
}

// newRoot makes the files of a system that runs the vmlinux fixture.
func newRoot(t *testing.T) string {
	root := t.TempDir()
	write(t, root, "proc/kallsyms", coreList(t))
	write(t, root, "proc/sys/kernel/osrelease", "6.1.0\n")
	write(t, root, "sys/kernel/notes", noteOf(buildID(t, vmlinux)))
	return root
}

func open(t *testing.T, root string, opts ...kernel.Option) *kernel.Kernel {
	t.Helper()
	k, err := kernel.Open(append(opts, kernel.Root(root))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { k.Close() })
	return k
}

func checkLine(t *testing.T, k *kernel.Kernel, addr uint64, mark string, functions ...string) {
	t.Helper()
	resolvertest.Check(t, k, []uint64{addr}, []uint64{1})
	resolvertest.CheckNoAllocs(t, k, []uint64{addr})
	file, line := fixture.Line(t, mark)
	frames, err := k.Resolve(nil, addr)
	if err != nil || len(frames) != len(functions) || path.Base(frames[0].File) != file || frames[0].Line != line {
		t.Fatalf("got %v, %v, want %v at %s:%d; %v", frames, err, functions, file, line, k.Info())
	}
	for i, name := range functions {
		if frames[i].Function != name {
			t.Errorf("frame %d is %v, want %s", i, frames[i], name)
		}
	}
	if s, _ := k.ByAddr(addr); frames[len(frames)-1].Entry != s.Addr {
		t.Errorf("%v does not start at %#x", frames, s.Addr)
	}
}

func checkCore(t *testing.T, k *kernel.Kernel) {
	t.Helper()
	checkLine(t, k, kaslr+fixture.Mark(t, vmlinux, "leaf"), "leaf", "leaf", "middle", "outer")
	if info := k.Info(); info.Bias != kaslr {
		t.Errorf("got %+v", info)
	}
}

func TestVmlinuxIsFound(t *testing.T) {
	id := buildID(t, vmlinux)
	for _, place := range []string{
		fmt.Sprintf("usr/lib/debug/.build-id/%x/%x.debug", id[:1], id[1:]),
		"usr/lib/debug/boot/vmlinux-6.1.0",
		"usr/lib/debug/lib/modules/6.1.0/vmlinux",
		"lib/modules/6.1.0/build/vmlinux",
	} {
		root := newRoot(t)
		write(t, root, "boot/vmlinux-6.1.0", string(fixture.Read(t, "gcc4.elf")))
		write(t, root, place, string(fixture.Read(t, vmlinux)))
		checkCore(t, open(t, root))
		if info := open(t, root, kernel.NamesOnly()).Info(); info.Vmlinux != "" {
			t.Errorf("NamesOnly opened %s", info.Vmlinux)
		}
	}
	checkCore(t, read(t, coreList(t), kernel.Vmlinux(fixture.Path(t, vmlinux))))
	checkCore(t, read(t, coreList(t), kernel.BuildID(id), kernel.Finder(func([]byte) (string, error) {
		return fixture.Path(t, vmlinux), nil
	})))
}

func TestAnotherBuildIsRefused(t *testing.T) {
	root := newRoot(t)
	// This one has the same code, so only its ID tells.
	other := write(t, root, "boot/vmlinux-6.1.0", string(fixture.Read(t, "gcc4.elf")))
	if _, err := kernel.Open(kernel.Root(root), kernel.Vmlinux(other)); !errors.Is(err, objfile.ErrMismatch) {
		t.Errorf("by ID: got %v", err)
	}
	if _, err := kernel.Read(strings.NewReader(coreList(t)), kernel.Vmlinux(fixture.Path(t, "clang5.elf"))); !errors.Is(err, objfile.ErrMismatch) {
		t.Errorf("by addresses: got %v", err)
	}
	k := open(t, root)
	checkNames(t, k, map[uint64]string{kaslr + fixture.Mark(t, vmlinux, "leaf"): "outer"})
	if info := k.Info(); info.Vmlinux != "" || !errors.Is(errors.Join(info.Problems...), objfile.ErrMismatch) {
		t.Errorf("got %+v", info)
	}
}

// loadModule puts .text above the module's start, as some architectures do.
func loadModule(t *testing.T, root string, base uint64) (sections map[string]uint64, list string) {
	sections = map[string]uint64{".bss": base, ".text": base + 0x1000, ".init.text": base + 0x8000}
	for name, addr := range sections {
		write(t, root, "sys/module/my_fs/sections/"+name, fmt.Sprintf("%#x\n", addr))
	}
	list = coreList(t) + listOf(t, "module.rel", "\t[my_fs]", func(name string) uint64 { return sections[name] })
	write(t, root, "proc/modules", fmt.Sprintf("my_fs 8192 0 - Live %#x\n", base))
	write(t, root, "proc/kallsyms", list)
	return sections, list
}

func TestModulesComeAndGo(t *testing.T) {
	root := newRoot(t)
	ko := write(t, root, "usr/lib/debug/lib/modules/6.1.0/kernel/fs/my-fs.ko", string(fixture.Read(t, "module.rel")))
	work := fixture.Mark(t, "module.rel", "work")
	searches := 0
	k := open(t, root, kernel.Finder(func([]byte) (string, error) { searches++; return fixture.Path(t, vmlinux), nil }))
	refresh := func() {
		t.Helper()
		if err := k.Refresh(); err != nil {
			t.Fatal(err)
		}
		checkCore(t, k)
	}
	for _, base := range []uint64{0xffffffffc0100000, 0xffffffffc0200000} {
		sections, list := loadModule(t, root, base)
		checkNames(t, k, map[uint64]string{sections[".text"]: ""})
		refresh()
		for _, k := range []*kernel.Kernel{k, read(t, list, kernel.ModuleFile("my-fs", ko, sections))} {
			checkLine(t, k, sections[".text"]+work, "work", "used")
			checkLine(t, k, sections[".init.text"], "setup", "setup")
		}
	}
	checkNames(t, k, map[uint64]string{0xffffffffc0101000: ""})

	write(t, root, "sys/module/my_fs/notes/.note.gnu.build-id", noteOf([]byte("next")))
	refresh()
	if frames, err := k.Resolve(nil, 0xffffffffc0201000); err != nil || frames[0].Source != kernel.Source {
		t.Errorf("a rebuilt module gives %v, %v", frames, err)
	}
	if searches != 2 {
		t.Errorf("%d searches, want one for the kernel and one for the rebuilt module", searches)
	}

	write(t, root, "proc/kallsyms", "0000000000000000 T outer\n")
	if err := k.Refresh(); !errors.Is(err, kernel.ErrHidden) {
		t.Errorf("got %v", err)
	}
	checkCore(t, k)
}

func TestRefreshAndCloseDuringLookups(t *testing.T) {
	k := open(t, newRoot(t), kernel.Vmlinux(fixture.Path(t, vmlinux)))
	addr := kaslr + fixture.Mark(t, vmlinux, "outer")
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for {
				frames, err := k.Resolve(nil, addr)
				if errors.Is(err, fs.ErrClosed) {
					return
				} else if err != nil || frames[0].Function != "outer" {
					t.Errorf("got %v, %v", frames, err)
					return
				}
			}
		})
	}
	if err := errors.Join(k.Refresh(), k.Refresh(), k.Close()); err != nil {
		t.Error(err)
	}
	wg.Wait()
}
