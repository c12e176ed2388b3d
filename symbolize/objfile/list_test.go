package objfile_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

func listed(t *testing.T, f *objfile.File) (all []objfile.Symbol) {
	t.Helper()
	for s, err := range f.Symbols() {
		if err != nil || len(all) > 0 && s.Addr < all[len(all)-1].Addr || slices.Contains(all, s) {
			t.Fatalf("got %+v and %v after %+v", s, err, all)
		}
		all = append(all, s)
	}
	return all
}

func TestSymbolsAgreeWithTheStandardLibrary(t *testing.T) {
	for name, source := range map[string]string{
		"gcc5.elf": "gcc5.elf", "aliases.elf": "aliases.elf", "names-gcc.elf": "names-gcc.elf", "powerpc.elf": "powerpc.elf",
		"module.rel": "module.rel", "linked.elf": "gcc5.elf",
	} {
		f, raw := open(t, name), fixture.ELF(t, source)
		all := listed(t, f)
		symbols, _ := raw.Symbols()
		for _, s := range symbols {
			if s.Size == 0 {
				continue
			}
			in, addr := raw.Sections[s.Section].Name, s.Value
			if raw.Type == elf.ET_REL {
				start, _ := f.SectionAddr(in)
				addr += start
			}
			plain, _, _ := strings.Cut(s.Name, "@")
			is := func(g objfile.Symbol) bool {
				return g.Name == plain && g.Addr == addr && g.Size == s.Size && g.Section == in
			}
			if found, err := f.AllByName(plain); !slices.ContainsFunc(all, is) || !slices.ContainsFunc(found, is) {
				t.Errorf("%s: %+v in %s is not among %+v (%v)", name, s, in, found, err)
			}
		}
		if len(all) == 0 || len(all) > len(symbols) {
			t.Errorf("%s: got %d of %d symbols", name, len(all), len(symbols))
		}
	}
}

func TestAllByName(t *testing.T) {
	want := []uint64{fixture.Symbol(t, "aliases.elf", "api@V1").Value, fixture.Symbol(t, "aliases.elf", "api@@V2").Value}
	slices.Sort(want)
	for _, name := range []string{"aliases.elf", "aliases-stripped.elf", "aliases-bare.elf"} {
		f := open(t, name)
		if got, err := f.AllByName("api"); err != nil || len(got) != 2 || got[0].Addr != want[0] || got[1].Addr != want[1] {
			t.Errorf("%s: got %+v and %v, want those at %#x", name, got, err, want)
		}
		if got, err := f.AllByName("ap"); got != nil || !errors.Is(err, symbolize.ErrNotFound) {
			t.Errorf("%s: got %+v and %v", name, got, err)
		}
		f.Close()
		if _, err := f.AllByName("api"); err != fs.ErrClosed {
			t.Errorf("%s: got %v after Close", name, err)
		}
	}
}

func TestSectionsOfMachOAndPE(t *testing.T) {
	for _, c := range [][3]string{
		{"macho/x86_64", "unexported", "__TEXT,__text"}, {"macho/x86_64", "counter", "__DATA,__data"},
		{"pe/gcc-x86_64.dll", "unexported", ".text"}, {"pe/exports-x86_64.dll", "frameless", ".text"},
	} {
		f := open(t, c[0])
		got, err := f.AllByName(c[1])
		if start, ok := f.SectionAddr(c[2]); len(got) != 1 || got[0].Section != c[2] || !ok || got[0].Addr < start {
			t.Errorf("%v: got %+v and %v", c, got, err)
		}
	}
}

func TestDamagedTableLeavesTheExportsListed(t *testing.T) {
	data, raw := fixture.Read(t, "aliases.elf"), fixture.ELF(t, "aliases.elf")
	s := raw.Section(".symtab")
	data = bytes.Replace(data, packed(s.Offset, s.Size), packed(uint64(1<<40), s.Size), 1)
	if got, err := openBytes(t, data).AllByName("api"); len(got) != 2 || !symbolize.IsPermanent(err) {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestStrippedGoProgramListsItsFunctions(t *testing.T) {
	program, addrs := buildGo(t)
	stripped := program + "-stripped"
	run(t, []string{"GOOS=linux", "CGO_ENABLED=0"}, "go", "build", "-ldflags=-s", "-o", stripped, filepath.Join(filepath.Dir(program), "main.go"))
	f := openPath(t, stripped)
	got, err := f.AllByName("main.outer")
	if len(got) != 1 || got[0].Addr != addrs[0] || got[0].Size != uint64(len(addrs)) || got[0].Section != ".text" || len(listed(t, f)) < 500 {
		t.Errorf("got %+v and %v, want %d bytes at %#x", got, err, len(addrs), addrs[0])
	}
}
