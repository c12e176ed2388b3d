package pprof_test

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pprof"
)

func oneLocation(m profile.Mapping, addr uint64) *profile.Profile {
	m.ID = 1
	return &profile.Profile{Mapping: []*profile.Mapping{&m}, Location: []*profile.Location{{ID: 1, Mapping: &m, Address: addr}}}
}

func expectName(t *testing.T, p *profile.Profile, want string, opts ...pprof.Option) {
	t.Helper()
	symbolizeAll(t, p, opts...)
	if lines := p.Location[0].Line; len(lines) == 0 || lines[len(lines)-1].Function.Name != want {
		t.Errorf("got%s, want %s", describe(p.Location[0]), want)
	}
}

func TestKernelMappings(t *testing.T) {
	const moved, powerPC = 0x2000000, 0xc000000000000000
	for _, name := range []string{"kernel/near.elf", "kernel/paged.elf"} {
		text, stext := fixture.Symbol(t, name, "_text").Value, fixture.Symbol(t, name, "_stext").Value
		wanted := fixture.Symbol(t, name, "wanted").Value
		type shape struct {
			start, offset, slide uint64
			symbol               string
		}
		shapes := map[string]shape{
			"at _stext":           {stext + moved, 0, moved, ""},
			"offset is the start": {stext + moved, stext + moved, moved, ""},
			"PowerPC's offset":    {stext + moved, powerPC, moved, ""},
			"offset is the slide": {text + moved, moved, moved, ""},
			"not moved":           {text, 0, 0, ""},
			"ChromeOS":            {0, 0, -stext, ""},
			"named _text":         {text + moved, text + moved, moved, "_text"},
			"named _stext":        {stext + moved, stext, moved, "_stext"},
		}
		if stext%4096 != 0 {
			shapes["at the segment"] = shape{text + moved, 0, moved, ""}
			shapes["named, but at the segment"] = shape{text + moved, 0, moved, "_stext"}
			shapes["ChromeOS, within the page"] = shape{stext - text, 0, -text, ""}
		}
		for label, s := range shapes {
			t.Run(name+"/"+label, func(t *testing.T) {
				for _, file := range []string{"[kernel.kallsyms]" + s.symbol, filepath.Base(name)} {
					m := profile.Mapping{File: file, Start: s.start, Limit: s.start + 1<<24, Offset: s.offset, KernelRelocationSymbol: s.symbol}
					expectName(t, oneLocation(m, wanted+s.slide), "wanted", pprof.Files(fixture.Path(t, name)))
					expectName(t, oneLocation(m, wanted+s.slide-1), "before", pprof.Files(fixture.Path(t, name)), pprof.Store(newStore(t)))
				}
			})
		}
	}
}

func TestKernelModuleStartsAtItsCode(t *testing.T) {
	const name, start = "x86_64.rel", 0xffffffffc0a00000
	outer := fixture.Symbol(t, name, "outer")
	if section := fixture.ELF(t, name).Sections[outer.Section].Name; section != ".text" {
		t.Fatalf("the function is in %s", section)
	}
	m := profile.Mapping{File: fixture.Path(t, name), Start: start, Limit: start + 1<<20}
	expectName(t, oneLocation(m, start+outer.Value), "outer")
}

func TestNamedBinaryServesTheFirstMapping(t *testing.T) {
	program, library := fixture.Path(t, "gcc5.elf"), fixture.Path(t, "clang5.elf")
	for _, file := range []string{"", "/gone/app", fixture.Path(t, "stripped.elf")} {
		p := new(profile.Profile)
		first, second, nameless := loadLeaf(t, p, "gcc5.elf"), loadLeaf(t, p, "clang5.elf"), loadLeaf(t, p, "gcc5.elf")
		first.Mapping.File, first.Mapping.BuildID = file, ""
		second.Mapping.File = "/gone/library"
		nameless.Mapping.File, nameless.Mapping.BuildID = "", ""
		err := pprof.Symbolize(t.Context(), p, pprof.Files(library, program))
		checkLeaf(t, first)
		checkLeaf(t, second)
		if failure, ok := errors.AsType[*pprof.MappingError](err); !ok || failure.Mapping != nameless.Mapping || nameless.Line != nil {
			t.Errorf("%q: the last mapping got %v and%s", file, err, describe(nameless))
		}
	}
}

func TestNamedBinaryIsNoGuess(t *testing.T) {
	one, another := fixture.Path(t, "gcc4.elf"), fixture.Path(t, "clang4.elf")
	for name, c := range map[string]struct {
		id    string
		files []string
		want  error
	}{
		"another build":     {buildID(t, "gcc5.elf"), []string{one}, objfile.ErrMismatch},
		"two candidates":    {"", []string{one, another}, fs.ErrNotExist},
		"the second's file": {"", []string{fixture.Path(t, "clang5.elf")}, fs.ErrNotExist},
	} {
		p := new(profile.Profile)
		first := loadLeaf(t, p, "gcc5.elf")
		loadLeaf(t, p, "clang5.elf")
		first.Mapping.File, first.Mapping.BuildID = "/gone", c.id
		if err := pprof.Symbolize(t.Context(), p, pprof.Files(c.files...)); !errors.Is(err, c.want) || first.Line != nil {
			t.Errorf("%s: got %v and%s", name, err, describe(first))
		}
	}
}

func TestProfileWithoutMappings(t *testing.T) {
	l := &profile.Location{ID: 1, Address: fixture.Mark(t, "clang5.elf", "leaf")}
	p := &profile.Profile{Location: []*profile.Location{l}}
	if err := pprof.Symbolize(t.Context(), p); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("without a file, got %v", err)
	}
	symbolizeAll(t, p, pprof.Files(fixture.Path(t, "clang5.elf")))
	checkLeaf(t, l)
}

func TestIDsThatAreNotHexadecimal(t *testing.T) {
	id := buildID(t, "clang5.elf")
	for _, c := range []struct {
		file, id string
		want     error
	}{
		{"kernel/near.elf", "release 1.2", nil}, // which has no ID
		{"kernel/near.elf", "abc", nil},
		{"clang5.elf", id[:8] + "-" + id[8:], nil},
		{"clang5.elf", "release 1.2", objfile.ErrMismatch},
		{"clang5.elf", "0000-" + id[4:], objfile.ErrMismatch},
	} {
		function := map[string]string{"kernel/near.elf": "wanted", "clang5.elf": "outer"}[c.file]
		p := oneLocation(profile.Mapping{File: fixture.Path(t, c.file), BuildID: c.id}, fixture.Symbol(t, c.file, function).Value)
		if c.want == nil {
			expectName(t, p, function)
		} else if err := pprof.Symbolize(t.Context(), p); !errors.Is(err, c.want) || len(p.Function) > 0 {
			t.Errorf("%+v: got %v and%s", c, err, describe(p.Location[0]))
		}
	}
}

func TestNothingNamedIsAnError(t *testing.T) {
	path, wanted := fixture.Path(t, "kernel/near.elf"), fixture.Symbol(t, "kernel/near.elf", "wanted")
	padding := wanted.Value + wanted.Size
	for name, m := range map[string]profile.Mapping{
		"between symbols": {File: path},
		"no path":         {},
		"the kernel":      {File: "[kernel.kallsyms]_text", Start: 1 << 63, Limit: math.MaxUint64},
		"a module":        {File: "[ext4]", BuildID: "abcd"},
	} {
		err := pprof.Symbolize(t.Context(), oneLocation(m, padding))
		if _, ok := errors.AsType[*pprof.MappingError](err); !ok || !errors.Is(err, symbolize.ErrNotFound) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if err := pprof.Fill(t.Context(), oneLocation(profile.Mapping{}, 1), symbolize.Chain()); !errors.Is(err, symbolize.ErrNotFound) {
		t.Errorf("Fill gave %v", err)
	}

	// One miss among names is normal, also when the names are from an earlier pass.
	p := oneLocation(profile.Mapping{File: path}, wanted.Value)
	p.Location = append(p.Location, &profile.Location{ID: 2, Mapping: p.Mapping[0], Address: padding})
	symbolizeAll(t, p)
	symbolizeAll(t, p)
	if p.Location[1].Line != nil {
		t.Errorf("the padding got%s", describe(p.Location[1]))
	}
}
