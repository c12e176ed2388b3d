package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// Damage is tested and fuzzed through package objfile, which uses all of this.

func open(data []byte) (*File, error) { return Open(bytes.NewReader(data), int64(len(data))) }

func TestHeadersAndSymbolsAgreeWithDebugELF(t *testing.T) {
	for _, name := range fixture.Glob(t, "*.elf", "*.rel", "*.debug") {
		want := fixture.ELF(t, name)
		f, err := open(fixture.Read(t, name))
		if err != nil || f.Machine != uint16(want.Machine) || len(f.Sections) != len(want.Sections) || len(f.Segments) != len(want.Progs) {
			t.Fatalf("%s: got %+v and %v", name, f, err)
		}
		for i, w := range want.Sections {
			if f.Sections[i] != (Section{Name: w.Name, Type: uint32(w.Type), Link: w.Link, Info: w.Info, Flags: uint64(w.Flags), Addr: w.Addr, Offset: w.Offset, Size: w.FileSize, Align: f.Sections[i].Align}) {
				t.Errorf("%s: got %+v, want %+v", name, f.Sections[i], w.SectionHeader)
			}
		}
		for i, w := range want.Progs {
			if f.Segments[i] != (Segment{Type: uint32(w.Type), Flags: uint32(w.Flags), Offset: w.Off, Addr: w.Vaddr, FileSize: w.Filesz, MemSize: w.Memsz, Align: w.Align}) {
				t.Errorf("%s: got %+v, want %+v", name, f.Segments[i], w.ProgHeader)
			}
		}
		symbols, _ := want.Symbols()
		expectSymbols(t, f, SectionSymbols, symbols)
	}
}

func expectSymbols(t *testing.T, f *File, kind uint32, want []elf.Symbol) {
	t.Helper()
	table, err := f.Symbols(kind)
	if err != nil || max(table.Len()-1, 0) != len(want) {
		t.Fatalf("got %v, or not %d symbols", err, len(want))
	}
	for i, w := range want {
		s := table.At(i + 1)
		if name, _ := table.Names.String(uint64(s.Name)); name != w.Name || s.Addr != w.Value || s.Size != w.Size || s.Bind<<4|s.Type != w.Info {
			t.Errorf("got %q %+v, want %+v", name, s, w)
		}
	}
}

func TestDynamicSymbolsNeedNoSectionHeaders(t *testing.T) {
	for _, name := range []string{"sizeless", "aliases"} { // with a GNU hash table, and with the old kind
		f, err := open(fixture.Read(t, name+"-bare.elf"))
		if err != nil {
			t.Fatal(err)
		}
		want, _ := fixture.ELF(t, name+".elf").DynamicSymbols()
		expectSymbols(t, f, SectionDynamicSymbols, want)
	}
}

func TestCountsInTheFirstSectionHeader(t *testing.T) {
	data, want := fixture.Read(t, "gcc5.elf"), fixture.ELF(t, "gcc5.elf")
	le := binary.LittleEndian
	first := data[le.Uint64(data[40:]):]
	le.PutUint32(first[44:], uint32(le.Uint16(data[56:])))
	le.PutUint64(first[32:], uint64(le.Uint16(data[60:])))
	le.PutUint32(first[40:], uint32(le.Uint16(data[62:])))
	copy(data[56:], "\xff\xff\x40\x00\x00\x00\xff\xff")
	f, err := open(data)
	if err != nil || len(f.Sections) != len(want.Sections) || len(f.Segments) != len(want.Progs) || f.Section(".text") == nil {
		t.Errorf("got %+v and %v", f, err)
	}
	le.PutUint64(first[32:], maxHeaders+1)
	if _, err := open(data); err == nil || !strings.Contains(err.Error(), "at most 4194304") {
		t.Errorf("got %v, want the limit", err)
	}
}
