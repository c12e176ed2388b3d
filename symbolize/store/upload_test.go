package store_test

import (
	"bytes"
	"debug/macho"
	"errors"
	"io/fs"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

func TestIndexIgnoresTheBitsThatItsFileDoes(t *testing.T) {
	apple, err := macho.NewFile(bytes.NewReader(fixture.Read(t, "macho/arm64")))
	must(t, err)
	frameless := apple.Symtab.Syms[slices.IndexFunc(apple.Symtab.Syms, func(s macho.Symbol) bool { return s.Name == "_frameless" })].Value
	for _, c := range []struct {
		file     string
		pointer  uint64
		function string // or "" for a miss
	}{
		{"aarch64.elf", fixture.Mark(t, "aarch64.elf", "leaf") | 0xb4<<56, "leaf"},
		{"gcc5.elf", fixture.Mark(t, "gcc5.elf", "leaf") | 0x15<<57, "leaf"},
		{"thumbv7a.elf", fixture.Mark(t, "thumbv7a.elf", "leaf") | 1, "leaf"},
		{"macho/arm64.dwarf", frameless | 0x2b5d<<48, "frameless"},
		{"powerpc.elf", fixture.Mark(t, "powerpc.elf", "leaf") | 0xb4<<56, ""},
	} {
		b := newBucket()
		writer := b.replica(t)
		id := mustAdd(t, writer, c.file)[0]
		for _, s := range []*store.Store{writer, b.replica(t)} {
			frames, err := indexOf(s, id).Resolve(nil, c.pointer)
			if (err != nil) != (c.function == "") || err == nil && frames[0].Function != c.function {
				t.Errorf("%s, %#x: got %v and %v, want %q", c.file, c.pointer, frames, err, c.function)
			}
		}
	}
}

func TestBreakpadGivesWayOnlyToWholeDWARF(t *testing.T) {
	const symbols = "breakpad/gcc5.elf/95DB9A98045E39ACDD4B55E9CF9C1B4A0/gcc5.elf.sym"
	p := newProgram(t, "gcc5.elf")
	for _, c := range []struct {
		uploads   []string
		hasLayout bool
	}{
		{[]string{symbols, "gcc5.debug"}, true},
		{[]string{"gcc5.debug", symbols}, true},
		{[]string{symbols, "stripped.elf"}, false},
		{[]string{symbols, "dwz-gnu.elf"}, false}, // which lacks its shared part
		{[]string{"dwz-gnu.elf", symbols}, false},
	} {
		b := newBucket()
		writer := b.replica(t)
		for _, name := range c.uploads {
			data := fixture.Read(t, name)
			_, err := writer.Add(t.Context(), bytes.NewReader(data), int64(len(data)), objfile.Formats(breakpad.Format))
			must(t, err)
		}
		for _, s := range []*store.Store{writer, b.replica(t)} {
			x := s.Index(p.id, nil)
			if _, err := x.AddrOfOffset(p.leaf); (err == nil) != c.hasLayout || !hasLines(x, p.leaf) {
				t.Errorf("%v: the layout gives %v, and lines are %v", c.uploads, err, hasLines(x, p.leaf))
			}
		}
	}
}

// Two programs from one Go release have the same first page of code.
func TestHashOfCodeIsNoKey(t *testing.T) {
	const name = "linked-no-id.elf"
	own, err := objfile.Identify(fixture.Path(t, name))
	must(t, err)
	s := newBucket().replica(t)
	added := mustAdd(t, s, name)[0]
	_, err = indexOf(s, debugfind.Identity{BreakpadID: own[0].DebugID()}).Resolve(nil, 0)
	if own[0].DebugID() == "" || added.DebugID() != "" || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%+v was added as %+v, and its debug ID gives %v", own[0], added, err)
	}
}
