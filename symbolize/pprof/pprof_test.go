package pprof_test

import (
	"context"
	"debug/elf"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pprof"
	"github.com/symkit/symkit/symbolize/store"
)

func buildID(t testing.TB, name string) string {
	note, err := fixture.ELF(t, name).Section(".note.gnu.build-id").Data()
	if err != nil {
		t.Fatal(err)
	}
	return hex.EncodeToString(note[16:])
}

// load maps the code of a fixture as a loader would, and adds a location at addr.
func load(t testing.TB, p *profile.Profile, name string, addr uint64) *profile.Location {
	const page = 0xfff
	id := uint64(len(p.Location) + 1)
	bias := 0x7f0000000000 + id<<32
	for _, s := range fixture.ELF(t, name).Progs {
		if s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 {
			m := &profile.Mapping{
				ID: id, File: fixture.Path(t, name), BuildID: buildID(t, name),
				Start: bias + s.Vaddr&^page, Limit: bias + (s.Vaddr+s.Memsz+page)&^page, Offset: s.Off &^ page,
			}
			l := &profile.Location{ID: id, Mapping: m, Address: bias + addr}
			p.Mapping, p.Location = append(p.Mapping, m), append(p.Location, l)
			return l
		}
	}
	t.Fatalf("%s has no code", name)
	return nil
}

func loadLeaf(t testing.TB, p *profile.Profile, name string) *profile.Location {
	return load(t, p, name, fixture.Mark(t, name, "leaf"))
}

func checkLeaf(t *testing.T, l *profile.Location) {
	t.Helper()
	want := [][2]string{{"leaf", "leaf"}, {"middle", "middle-calls"}, {"outer", "outer-calls"}}
	if len(l.Line) != len(want) {
		t.Fatalf("got%s\nwant %v", describe(l), want)
	}
	for i, got := range l.Line {
		name, f := want[i][0], got.Function
		file, line := fixture.Line(t, want[i][1])
		_, start := fixture.Line(t, name+"-start")
		if f.Name != name || f.SystemName != name || filepath.Base(f.Filename) != file || f.StartLine != int64(start) || got.Line != int64(line) || got.Column == 0 {
			t.Errorf("got%s\nwant %s from line %d at %s:%d", describe(l), name, start, file, line)
		}
	}
	if m := l.Mapping; m != nil && !(m.HasFunctions && m.HasFilenames && m.HasLineNumbers && m.HasInlineFrames) {
		t.Errorf("flags are missing from %+v", m)
	}
}

func symbolizeAll(t *testing.T, p *profile.Profile, opts ...pprof.Option) {
	t.Helper()
	if err := errors.Join(pprof.Symbolize(t.Context(), p, opts...), p.CheckValid()); err != nil {
		t.Fatal(err)
	}
}

// copyTo returns dir, with a fixture at path below it.
func copyTo(t *testing.T, dir, path, name string) string {
	path = filepath.Join(dir, path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, fixture.Read(t, name), 0o666)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestWhereFilesComeFrom(t *testing.T) {
	for _, build := range []string{"gcc5", "clang5"} { // linked by bfd and by lld
		binary, debug, id := build+".elf", build+".debug", buildID(t, build+".elf")
		path, other := fixture.Path(t, binary), fixture.Path(t, "gcc4.elf")
		finder := pprof.Finder(func(asked []byte) (string, error) {
			if hex.EncodeToString(asked) != id {
				return "", fs.ErrNotExist
			}
			return fixture.Path(t, debug), nil
		})
		type opts = []pprof.Option
		for name, c := range map[string]struct {
			file, id string
			opts     opts
		}{
			"path":           {path, id, nil},
			"upper case":     {path, strings.ToUpper(id), nil},
			"padded by perf": {path, (id + strings.Repeat("0", 40))[:40], nil},
			"no build ID":    {path, "", nil},
			"debug folder":   {"/gone", id, opts{pprof.DebugDirs(copyTo(t, t.TempDir(), ".build-id/"+id[:2]+"/"+id[2:]+".debug", debug))}},
			"finder":         {"/gone", id, opts{finder}},
			"no path":        {"", id, opts{finder}},
			"replaced":       {other, id, opts{finder}},
			"listed":         {"/gone", id, opts{pprof.Files(other, path)}},
			"listed by name": {"/gone/" + binary, "", opts{pprof.Files(other, path)}},
			"root":           {"/../bin/app", id, opts{pprof.Root(copyTo(t, t.TempDir(), "bin/app", binary))}},
		} {
			t.Run(build+"/"+name, func(t *testing.T) {
				for _, opts := range []opts{c.opts, append(c.opts, pprof.Store(newStore(t)))} {
					p := new(profile.Profile)
					first, second := loadLeaf(t, p, binary), loadLeaf(t, p, binary)
					for _, m := range p.Mapping {
						m.File, m.BuildID = c.file, c.id
					}
					symbolizeAll(t, p, opts...)
					checkLeaf(t, first)
					checkLeaf(t, second)
					if len(p.Function) != 3 {
						t.Errorf("got %d functions, want 3", len(p.Function))
					}
				}
			})
		}
	}
}

func newStore(t testing.TB) *store.Store {
	s := store.New()
	t.Cleanup(func() { s.Close() })
	return s
}

func TestAFailureSpoilsOnlyItsMapping(t *testing.T) {
	wrongFinder := pprof.Finder(func([]byte) (string, error) { return fixture.Path(t, "gcc4.debug"), nil })
	for name, c := range map[string]struct {
		file string
		opts []pprof.Option
		want error
	}{
		"missing":       {"/gone", nil, fs.ErrNotExist},
		"another build": {fixture.Path(t, "gcc4.elf"), nil, objfile.ErrMismatch},
		"no build ID":   {fixture.Path(t, "linked-no-id.elf"), nil, objfile.ErrMismatch},
		"wrong find":    {"/gone", []pprof.Option{wrongFinder}, objfile.ErrMismatch},
		"not ELF":       {fixture.Path(t, "v8.log"), nil, objfile.ErrFormat},
		"stripped":      {fixture.Path(t, "stripped.elf"), nil, symbolize.ErrNotFound},
		"not a file":    {"[vdso]", nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			for _, opts := range [][]pprof.Option{c.opts, append(c.opts, pprof.Store(newStore(t)))} {
				p := new(profile.Profile)
				bad, good := loadLeaf(t, p, "gcc5.elf"), loadLeaf(t, p, "clang5.elf")
				bad.Mapping.File = c.file
				err := pprof.Symbolize(t.Context(), p, opts...)
				if failure, ok := errors.AsType[*pprof.MappingError](err); !errors.Is(err, c.want) || err != nil && (!ok || failure.Mapping != bad.Mapping) {
					t.Errorf("got %v, want %v for the first mapping", err, c.want)
				}
				if bad.Line != nil || bad.Mapping.HasFunctions {
					t.Errorf("the bad mapping got%s", describe(bad))
				}
				checkLeaf(t, good)
			}
		})
	}
}

func TestSymbolizedLocationsStay(t *testing.T) {
	own, nameless := &profile.Function{ID: 2, Name: "theirs"}, &profile.Function{ID: 1<<64 - 1}
	p := &profile.Profile{Function: []*profile.Function{own, nameless}}
	done, blank := loadLeaf(t, p, "gcc5.elf"), loadLeaf(t, p, "gcc5.elf")
	done.Line, done.Mapping.File = []profile.Line{{Function: own, Line: 7}}, "/never opened"
	blank.Line = []profile.Line{{Function: nameless}} // as Go writes for C code
	symbolizeAll(t, p)
	if len(done.Line) != 1 || done.Line[0] != (profile.Line{Function: own, Line: 7}) {
		t.Errorf("got%s", describe(done))
	}
	checkLeaf(t, blank)
}

func TestNamesAreDemangled(t *testing.T) {
	p := new(profile.Profile)
	symbol := fixture.Symbol(t, "names-gcc.elf", "_ZN4shop4CartC*")
	l := load(t, p, "names-gcc.elf", symbol.Value)
	symbolizeAll(t, p)
	if f := l.Line[len(l.Line)-1].Function; f.Name != "shop::Cart::Cart" || !strings.HasPrefix(f.SystemName, "_ZN4shop4CartC") {
		t.Errorf("got%s", describe(l))
	}
}

func TestMappingsWithoutOffsets(t *testing.T) {
	const moved = 0xffffffff81000000
	leaf, outer := fixture.Mark(t, "clang5.elf", "leaf"), fixture.Symbol(t, "clang5.elf", "outer").Value
	path := fixture.Path(t, "clang5.elf")
	kernel := &profile.Mapping{
		ID: 2, File: "[kernel.kallsyms]outer", KernelRelocationSymbol: "outer", BuildID: buildID(t, "clang5.elf"),
		Start: moved + outer, Limit: 1<<64 - 1, Offset: moved,
	}
	p := &profile.Profile{Mapping: []*profile.Mapping{{ID: 1, File: path}, kernel}}
	p.Location = []*profile.Location{{ID: 1, Mapping: p.Mapping[0], Address: leaf}, {ID: 2, Mapping: kernel, Address: moved + leaf}}
	symbolizeAll(t, p, pprof.Files(path))
	checkLeaf(t, p.Location[0])
	checkLeaf(t, p.Location[1])
}

func TestAnEndedContextChangesNothing(t *testing.T) {
	p := new(profile.Profile)
	loadLeaf(t, p, "gcc5.elf")
	loadLeaf(t, p, "clang5.elf").Mapping.File = "/gone"
	before := p.String()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := pprof.Symbolize(ctx, p, pprof.Finder(func([]byte) (string, error) { cancel(); return "", fs.ErrNotExist }))
	if err != context.Canceled || p.String() != before {
		t.Errorf("got %v and\n%s", err, p)
	}
}

// Unlike the Go runtime, perf has no second location for the outer frames.
func TestRecursionStaysWholeWithoutASecondLocation(t *testing.T) {
	r := symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		if addr == 1 {
			dst = append(dst, symbolize.Frame{Function: "main.f", File: "f.go", Line: 3, Inlined: true})
		}
		return append(dst, symbolize.Frame{Function: "main.f", File: "f.go", Line: int(addr)}), nil
	})
	p := &profile.Profile{Location: []*profile.Location{{ID: 1, Address: 1}, {ID: 2, Address: 2}}}
	p.Sample = []*profile.Sample{{Location: p.Location}}
	if err := pprof.Fill(t.Context(), p, r); err != nil || len(p.Location[0].Line) != 2 {
		t.Errorf("got %v and%s", err, describe(p.Location[0]))
	}
}

func FuzzMapping(f *testing.F) {
	l := loadLeaf(f, new(profile.Profile), "clang5.elf")
	m := l.Mapping
	f.Add(m.Start, m.Limit, m.Offset, l.Address, m.BuildID, "")
	f.Add(m.Limit, m.Start, ^m.Offset, l.Address, "a", "")
	f.Add(m.Start, m.Limit, m.Offset, l.Address, "ab", "_stext")
	f.Fuzz(func(t *testing.T, start, limit, offset, addr uint64, id, symbol string) {
		m := &profile.Mapping{ID: 1, File: m.File, Start: start, Limit: limit, Offset: offset, BuildID: id, KernelRelocationSymbol: symbol}
		p := &profile.Profile{Mapping: []*profile.Mapping{m}, Location: []*profile.Location{{ID: 1, Mapping: m, Address: addr}}}
		err := pprof.Symbolize(t.Context(), p)
		if invalid := p.CheckValid(); invalid != nil || err != nil && len(p.Function) > 0 {
			t.Errorf("got %v, %v and\n%s", err, invalid, p)
		}
	})
}
