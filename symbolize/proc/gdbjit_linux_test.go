package proc_test

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/gdbjit"
	"github.com/symkit/symkit/symbolize/proc"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// These are addresses in the fake process.
const (
	jitLibrary = 0x10000
	jitHeap    = 0x80000
	jitCode    = 0x7000_0000
)

// These are link-time addresses in a jitImage.
const (
	inData = 0x2800
	inBSS  = 0x3100
)

func pack(values ...any) (data []byte) {
	for _, v := range values {
		data = must(binary.Append(data, binary.LittleEndian, v))
	}
	return data
}

// jitImage returns a library that has a descriptor at addr, in a table of that kind.
// Its code and its data share a page of the file, as they do with lld.
func jitImage(kind elf.SectionType, addr uint64) []byte {
	const names = "\x00other\x00" + gdbjit.DescriptorSymbol + "\x00"
	const sectionsAt, symbolsAt, namesAt = 64 + 2*56, 64 + 2*56 + 3*64, 64 + 2*56 + 3*64 + 3*24
	header := elf.Header64{
		Type: uint16(elf.ET_DYN), Machine: uint16(elf.EM_X86_64), Version: 1, Ehsize: 64,
		Phoff: 64, Phentsize: 56, Phnum: 2, Shoff: sectionsAt, Shentsize: 64, Shnum: 3,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	object := elf.ST_INFO(elf.STB_GLOBAL, elf.STT_OBJECT)
	image := pack(header,
		[]elf.Prog64{
			{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_X), Filesz: 0x700, Memsz: 0x700},
			{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_W), Off: 0x700, Vaddr: 0x2700, Filesz: 0x200, Memsz: 0x1000},
		},
		[]elf.Section64{{}, {Type: uint32(kind), Off: symbolsAt, Size: 3 * 24, Link: 2, Entsize: 24}, {Type: uint32(elf.SHT_STRTAB), Off: namesAt, Size: uint64(len(names))}},
		[]elf.Sym64{{}, {Name: 1, Info: object, Shndx: 1, Value: 0x2700, Size: 24}, {Name: 7, Info: object, Shndx: 1, Value: addr, Size: 24}},
		[]byte(names))
	return append(image, make([]byte, 0x900-len(image))...)
}

// loadJIT maps a jitImage at base, with an empty list.
func (f *fake) loadJIT(path string, kind elf.SectionType, base, addr uint64) {
	put(f.t, f.root, path, jitImage(kind, addr))
	f.add(proc.Mapping{Start: base, End: base + page, Path: path, Executable: true},
		proc.Mapping{Start: base + 2*page, End: base + 3*page, Path: path},
		proc.Mapping{Start: base + 3*page, End: base + 4*page})
	f.poke(base+addr, pack([]uint64{1, 0, 0}))
}

func (f *fake) poke(addr uint64, data []byte) {
	mem := must(os.OpenFile(filepath.Join(f.dir, "mem"), os.O_CREATE|os.O_WRONLY, 0o644))
	defer mem.Close()
	must(mem.WriteAt(data, int64(addr)))
}

// compile makes chain.c the only object of a list, with its code at start, and
// returns the address of the mark "leaf".
func (f *fake) compile(descriptor, start uint64) uint64 {
	const name = "x86_64.rel"
	object, sections := bytes.Clone(fixture.Read(f.t, name)), fixture.ELF(f.t, name).Sections
	for i, s := range sections {
		addr := start + uint64(i)*page
		if s.Name == ".text" {
			addr = start
		}
		if s.Flags&elf.SHF_ALLOC != 0 {
			binary.LittleEndian.PutUint64(object[len(object)-(len(sections)-i)*64+16:], addr)
		}
	}
	f.poke(jitHeap, pack([]uint64{0, 0, jitHeap + 32, uint64(len(object))}, object))
	f.poke(descriptor, pack([]uint32{1, 1}, []uint64{jitHeap, jitHeap}))
	f.add(proc.Mapping{Start: start, End: start + page, Executable: true})
	return start + fixture.Mark(f.t, name, "leaf")
}

func TestGDBJIT(t *testing.T) {
	for name, c := range map[string]struct {
		kind elf.SectionType
		addr uint64
	}{"exported": {elf.SHT_DYNSYM, inData}, "static": {elf.SHT_SYMTAB, inData}, "copied to bss": {elf.SHT_DYNSYM, inBSS}} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			f.load("gcc5.elf", "/bin/app", bias)
			f.loadJIT("/lib/jit.so", c.kind, jitLibrary, c.addr)
			f.add(proc.Mapping{Start: 0x20000, End: 0x21000, Path: "/lib/jit.so"}) // only to be read
			leaf := f.compile(jitLibrary+c.addr, jitCode)
			put(t, f.root, "tmp/perf-5.map", fmt.Appendf(nil, "1000 10 mapped\n%x 1000 poorer\n", jitCode))
			s := f.open()
			before := s.Memory()
			if frames := expectLeafAt(t, s, leaf); frames[0].Source != gdbjit.Source || s.Problems() != nil || s.Memory() < before+int64(len(fixture.Read(t, "x86_64.rel"))) {
				t.Errorf("got %+v and %v, in %d bytes", frames, s.Problems(), s.Memory())
			}
			expectName(t, s, 0x1000, "mapped")
			resolvertest.Check(t, s, []uint64{leaf, 0x1000}, []uint64{0x1010, bias})
			resolvertest.CheckNoAllocs(t, s, []uint64{leaf, 0x1000, 0x1010, bias})
		})
	}
}

func TestGDBJITFollowsTheProcess(t *testing.T) {
	f := newFake(t)
	s := f.open(proc.Interval(0))
	expectError(t, s, 0x1000, proc.ErrAnonymous)
	f.loadJIT("/lib/jit.so", elf.SHT_DYNSYM, jitLibrary, inData)
	first := f.compile(jitLibrary+inData, jitCode)
	expectLeafAt(t, s, first)
	second := f.compile(jitLibrary+inData, 2*jitCode) // in the place of the first object
	expectLeafAt(t, s, second)
	expectError(t, s, first, proc.ErrAnonymous)

	unused := f.open()
	f.setStat(200, 4096) // another process has the PID
	third := f.compile(jitLibrary+inData, jitCode)
	expectLeafAt(t, s, second)
	expectError(t, s, third, proc.ErrExited)
	expectError(t, unused, third, proc.ErrExited)
}

func TestGDBJITOfUnloadedLibrary(t *testing.T) {
	f := newFake(t)
	f.loadJIT("/lib/jit.so", elf.SHT_DYNSYM, jitLibrary, inData)
	leaf := f.compile(jitLibrary+inData, jitCode)
	s := f.open(proc.Interval(0))
	expectLeafAt(t, s, leaf)
	f.mappings = f.mappings[len(f.mappings)-1:]
	f.add()
	expectError(t, s, leaf, proc.ErrAnonymous)
}

func TestGDBJITSaysWhyCodeIsMissing(t *testing.T) {
	for cause, spoil := range map[string]func(*fake){
		"circle":         func(f *fake) { f.poke(jitHeap, pack(uint64(jitHeap))) },
		"reading memory": func(f *fake) { f.poke(jitLibrary+inData+16, pack(uint64(1<<40))) },
		"CAP_SYS_PTRACE": func(f *fake) {
			mem := filepath.Join(f.dir, "mem")
			check(f.t, os.Chmod(mem, 0))
			if _, err := os.ReadFile(mem); !errors.Is(err, fs.ErrPermission) {
				f.t.Skip("this user may read any file")
			}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			f := newFake(t)
			f.loadJIT("/lib/jit.so", elf.SHT_DYNSYM, jitLibrary, inData)
			f.load("gcc5.elf", "/bin/app", bias)
			f.compile(jitLibrary+inData, jitCode)
			put(t, f.root, "tmp/perf-5.map", []byte("1000 10 mapped\n"))
			spoil(f)
			s := f.open()
			expectName(t, s, 0x1000, "mapped")
			expectError(t, s, bias, symbolize.ErrNotFound)
			if _, err := s.Resolve(nil, 0x1010); !strings.Contains(fmt.Sprint(err), cause) || !strings.Contains(fmt.Sprint(s.Problems()), cause) {
				t.Errorf("got %v, with the problems %v", err, s.Problems())
			}
		})
	}
}

func TestLimitOfLists(t *testing.T) {
	for lists := uint64(4); lists <= 5; lists++ {
		f := newFake(t)
		for i := range lists {
			f.loadJIT(fmt.Sprintf("/lib/jit%d.so", i), elf.SHT_DYNSYM, (1+i)*jitLibrary, inData)
		}
		leaf := f.compile(4*jitLibrary+inData, jitCode)
		s := f.open()
		expectLeafAt(t, s, leaf)
		if strings.Contains(fmt.Sprint(s.Problems()), "limit of 4") != (lists == 5) {
			t.Errorf("%d lists: got %v", lists, s.Problems())
		}
	}
}

func TestLimitOfSymbolsSearched(t *testing.T) {
	f := newFake(t)
	f.loadJIT("/lib/jit.so", elf.SHT_SYMTAB, jitLibrary, inData)
	image := jitImage(elf.SHT_SYMTAB, inData)
	binary.LittleEndian.PutUint64(image[64+2*56+64+32:], 256<<20)
	check(t, os.Truncate(put(t, f.root, "lib/jit.so", image), 257<<20))
	s := f.open()
	expectError(t, s, 0x1000, proc.ErrAnonymous)
	if !strings.Contains(fmt.Sprint(s.Problems()), "limit of 256 MiB") {
		t.Errorf("got %v", s.Problems())
	}
}

func TestBatchGoesOnReadingGDBJIT(t *testing.T) {
	f := newFake(t)
	f.loadJIT("/lib/jit.so", elf.SHT_DYNSYM, jitLibrary, inData)
	leaf := f.compile(jitLibrary+inData, jitCode)
	for checks := range 16 {
		s := f.open()
		if _, err := symbolize.Batch(costtest.EndsAfter(checks), s, []uint64{leaf}); err != nil && err != context.Canceled {
			t.Fatal(err)
		}
		expectLeafAt(t, s, leaf)
		if s.Problems() != nil {
			t.Errorf("after %d checks: %v", checks, s.Problems())
		}
	}
}
