package pclntab_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
)

// A position is a frame of testdata/oracle.
type position struct {
	function, file  string
	line, startLine int
}

// checkInlinedCalls looks in main.outer for the calls that calls.go has there.
func checkInlinedCalls(t *testing.T, table *pclntab.Table) {
	t.Helper()
	outer := must(table.ByName("main.outer"))
	wanted := [][]position{
		{{"main.leaf", "calls.go", 9, 7}, {"main.middle", "calls.go", 12, 12}, {"main.outer", "calls.go", 16, 15}},
		{{"main.directed", "calls.go", 21, 20}, {"main.outer", "calls.go", 17, 15}},
		{{"main.directed", "grammar.y", 700000, 20}, {"main.outer", "calls.go", 17, 15}},
	}
	for pc := outer.Addr; pc < outer.Addr+outer.Size; pc++ {
		var got []position
		for _, f := range must(table.Resolve(nil, pc)) {
			got = append(got, position{f.Function, f.File[strings.LastIndexByte(f.File, '/')+1:], f.Line, f.StartLine})
		}
		wanted = slices.DeleteFunc(wanted, func(want []position) bool { return slices.Equal(got, want) })
	}
	if len(wanted) > 0 {
		t.Errorf("no PC gives %v", wanted)
	}
}

func TestStrippedProgramKeepsInlinedFrames(t *testing.T) {
	checkInlinedCalls(t, open(t, stripped.build(t)))
}

func TestNoSectionHeaders(t *testing.T) {
	checkInlinedCalls(t, must(fromBytes(withoutSections(must(os.ReadFile(stripped.build(t)))))))
}

func TestByNameAgreesWithTheSymbolTable(t *testing.T) {
	path := unstripped.build(t)
	table := open(t, path)
	for _, name := range []string{"main.outer", "main.(*box[go.shape.int]).show", "runtime.main"} {
		want := symbolNamed(t, path, name)
		if got, err := table.ByName(name); err != nil || got.Name != name || got.Addr != want.Value || got.Size != want.Size {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
		}
	}
	for _, name := range []string{"main.leaf", "main.total", "main.oute", ""} {
		if got, err := table.ByName(name); !errors.Is(err, symbolize.ErrNotFound) {
			t.Errorf("%q: got %+v, %v; want a miss", name, got, err)
		}
	}
}

func TestByNamePassesOverWrappers(t *testing.T) {
	path := recipe{env: "GOARCH=amd64"}.build(t)
	table := open(t, path)
	for name, symbol := range map[string]string{
		"runtime.schedinit":   "runtime.schedinit",        // Go, called from assembly
		"runtime.systemstack": "runtime.systemstack.abi0", // the reverse
		"runtime.asmcgocall":  "runtime.asmcgocall.abi0",
	} {
		if got, err := table.ByName(name); err != nil || got.Addr != symbolNamed(t, path, symbol).Value {
			t.Errorf("%s: got %+v, %v; want the address of %s", name, got, err, symbol)
		}
	}
}

func TestReadsLittle(t *testing.T) {
	path := stripped.build(t)
	r := &watched{data: must(os.ReadFile(path))}
	table := must(pclntab.FromELF(r, int64(len(r.data))))
	if r.size > 8<<10 {
		t.Errorf("opening read %d bytes", r.size)
	}
	must(table.Resolve(nil, parseELF(path).Entry))
	if whole := parseELF(path).Section(".gopclntab").Size; uint64(r.size) > whole/2 {
		t.Errorf("one lookup read %d bytes of a table of %d", r.size, whole)
	}

	for _, name := range []string{".gopclntab", ".go.module", ".noptrdata"} {
		r.data = bytes.ReplaceAll(r.data, []byte(name+"\x00"), []byte(strings.ToUpper(name)+"\x00"))
	}
	r.size = 0
	if _, err := pclntab.FromELF(r, int64(len(r.data))); err != symbolize.ErrStripped || r.size > 8<<10 {
		t.Errorf("without Go's sections: got %v after %d bytes, want ErrStripped from the headers", err, r.size)
	}
}

// likeLLD wraps a model in a PIE without sections, whose module record is
// zero until its relocations are applied.
func likeLLD(m *model, packed bool) []byte {
	const dataAt = 4096
	data := bytes.Clone(m.data)
	put := func(to []byte, value any) []byte { return must(binary.Append(to, binary.LittleEndian, value)) }
	var relocations []elf.Rela64
	for at := tableAt - 8; at >= 0; at -= 8 {
		if value := binary.LittleEndian.Uint64(data[at:]); value >= dataAddr {
			clear(data[at : at+8])
			relocations = append(relocations, elf.Rela64{Off: dataAddr + uint64(at), Info: uint64(elf.R_X86_64_RELATIVE), Addend: int64(value)})
		}
	}
	tableTag, sizeTag := elf.DT_RELA, elf.DT_RELASZ
	if packed {
		data, tableTag, sizeTag = append(data, packForAndroid(relocations)...), 0x60000011, 0x60000012
	} else {
		data = put(data, relocations)
	}
	dynamicAt, relocationsAt := uint64(len(data)), uint64(len(m.data))
	data = put(data, []elf.Dyn64{{Tag: int64(tableTag), Val: dataAddr + relocationsAt}, {Tag: int64(sizeTag), Val: dynamicAt - relocationsAt}, {}})
	header := elf.Header64{Type: uint16(elf.ET_DYN), Machine: uint16(elf.EM_X86_64), Phoff: 64, Phentsize: 56, Phnum: 2}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	file := put(put(nil, header), []elf.Prog64{
		{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_W), Off: dataAt, Vaddr: dataAddr, Filesz: uint64(len(data))},
		{Type: uint32(elf.PT_DYNAMIC), Off: dataAt + dynamicAt, Filesz: 48},
	})
	return slices.Concat(file, make([]byte, dataAt-len(file)), data)
}

// packForAndroid makes one group of relocations that share their type.
func packForAndroid(relocations []elf.Rela64) []byte {
	const sharesInfo, hasAddends = 1, 8
	count := int64(len(relocations))
	numbers := []int64{count, 0, count, sharesInfo | hasAddends, int64(elf.R_X86_64_RELATIVE)}
	var last elf.Rela64
	for _, r := range relocations {
		numbers = append(numbers, int64(r.Off-last.Off), r.Addend-last.Addend)
		last = r
	}
	data := []byte("APS2")
	for _, n := range numbers {
		for ; n < -64 || n > 63; n >>= 7 {
			data = append(data, byte(n)|0x80)
		}
		data = append(data, byte(n)&0x7f)
	}
	return data
}

func TestRelocationsAreApplied(t *testing.T) {
	m := newModel(today, 1)
	for _, packed := range []bool{false, true} {
		checkOthers(t, m, must(fromBytes(likeLLD(m, packed))), -1)
	}
}

func FuzzELF(f *testing.F) {
	f.Add(likeLLD(newModel(today, 1), false))
	f.Add(likeLLD(newModel(today, 1), true))
	f.Fuzz(func(t *testing.T, data []byte) {
		if table, err := fromBytes(data); bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
			exercise(t, table, err, []uint64{textAddr, textAddr + 9, textAddr + 260})
		}
	})
}
