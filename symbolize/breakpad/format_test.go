package breakpad_test

import (
	"context"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/proc"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/symbolize/store"
)

var withFormat = objfile.Formats(breakpad.Format)

func unhex(digits string) []byte {
	data, _ := hex.DecodeString(digits)
	return data
}

func TestIdentity(t *testing.T) {
	const guid = "34060D222DBB44E5AA72243CE8326C2F"
	for text, want := range map[string]debugfind.Identity{
		sample: {
			Format: "ELF", Arch: "x86_64", Name: "app", BreakpadID: "42A63D98DFFE10DD6E829E05F3B94A930",
			BuildID: unhex("983da642fedfdd106e829e05f3b94a93317765d2"), CodeID: "983da642fedfdd106e829e05f3b94a93317765d2",
		},
		module: {Format: "ELF", Arch: "x86_64", Name: "app", BreakpadID: "42A63D98DFFE10DD6E829E05F3B94A930"},
		"MODULE mac arm64 " + strings.ToLower(guid) + " App\n": {
			Format: "Mach-O", Arch: "arm64", Name: "App", BreakpadID: guid + "0", BuildID: unhex(guid), CodeID: strings.ToLower(guid),
		},
		"MODULE windows x86_64 " + guid + "1A app.pdb\nINFO CODE_ID 5DDC1E9A6c000 app.exe\n": {
			Format: "PE", Arch: "x86_64", Name: "app.exe", DebugName: "app.pdb",
			BreakpadID: guid + "1a", BuildID: unhex(guid + "0000001a"), CodeID: "5DDC1E9A6c000",
		},
		"MODULE windows x86 3B7DFE172 old.pdb\n": {Format: "PE", Arch: "i386", DebugName: "old.pdb", BreakpadID: "3B7DFE172"},
	} {
		ids, err := objfile.IdentifyReader(strings.NewReader(text), int64(len(text)), withFormat)
		must(t, err)
		if diff := cmp.Diff([]debugfind.Identity{want}, ids); diff != "" {
			t.Errorf("%.50q: %s", text, diff)
		}
	}
}

func write(t *testing.T, text string, elements ...string) string {
	t.Helper()
	path := filepath.Join(elements...)
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(text), 0o666))
	return path
}

// symbolStore returns a folder with these files, each where Breakpad would put it.
func symbolStore(t *testing.T, texts ...string) string {
	dir := t.TempDir()
	for _, text := range texts {
		fields := strings.Fields(text[:strings.Index(text, "\n")])
		write(t, text, dir, fields[4], fields[3], strings.TrimSuffix(fields[4], ".pdb")+".sym")
	}
	return dir
}

func TestOpensLikeAnyOtherFile(t *testing.T) {
	path := write(t, sample+"FUNC bad\n", t.TempDir(), "app.sym")
	f, err := objfile.Open(path, withFormat)
	must(t, err)
	checkAnswers(t, f, map[uint64]string{0x113: sampleAnswers[0x113], 0x140: ""})
	resolvertest.Check(t, f, []uint64{0x80, 0x113, 0x180}, []uint64{0, 0x140})
	resolvertest.CheckNoAllocs(t, f, []uint64{0x113, 0x140})
	info := f.Info()
	if info.Format != "Breakpad" || !info.HasLines || len(info.Problems) != 1 ||
		len(info.Sources) != 1 || info.Sources[0].Name != "breakpad" || info.Sources[0].Path != path {
		t.Errorf("got %+v", info)
	}
	must(t, f.Close())
	if _, err := f.Resolve(nil, 0x113); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after Close: got error %v", err)
	}

	other, err := objfile.Open(fixture.Path(t, "gcc5.elf"), withFormat)
	must(t, err)
	defer other.Close()
	if other.Format() != "ELF" {
		t.Errorf("an ELF file opened as %s", other.Format())
	}
}

// chainAtLeaf is what chain.c has at the mark "leaf".
func chainAtLeaf(t *testing.T) string {
	var frames []symbolize.Frame
	for _, mark := range []string{"leaf", "middle-calls", "outer-calls"} {
		file, line := fixture.Line(t, mark)
		frames = append(frames, symbolize.Frame{Function: strings.TrimSuffix(mark, "-calls"), File: "/src/" + file, Line: line})
	}
	return describe(frames)
}

func TestServesAsDebugFile(t *testing.T) {
	dir := fixture.Path(t, "breakpad")
	f, err := objfile.Open(fixture.Path(t, "stripped.elf"), withFormat, objfile.Finders(breakpad.Dir(dir)))
	must(t, err)
	defer f.Close()
	checkAnswers(t, f, map[uint64]string{fixture.Mark(t, "gcc5.elf", "leaf"): chainAtLeaf(t)})
	if info := f.Info(); len(info.Sources) == 0 || info.Sources[0].Name != "breakpad" || !strings.HasSuffix(info.Sources[0].Path, "gcc5.elf.sym") {
		t.Errorf("got %+v", info)
	}
}

// The image of a DLL starts far from 0, so its relative addresses must be moved.
func TestServesAtLinkTimeAddresses(t *testing.T) {
	path := fixture.Path(t, "pe/msvc.dll")
	ids, err := objfile.Identify(path)
	must(t, err)
	dir := symbolStore(t, fmt.Sprintf("MODULE windows x86_64 %s %s\nFILE 0 a.c\nFUNC 1000 4 0 f\n1000 4 7 0\n", ids[0].DebugID(), ids[0].DebugName))
	f, err := objfile.Open(path, withFormat, objfile.Finders(breakpad.Dir(dir)))
	must(t, err)
	defer f.Close()
	entry := f.ImageBase() + 0x1000
	frames, err := f.Resolve(nil, entry+2)
	if want := []symbolize.Frame{{Function: "f", File: "a.c", Line: 7, Entry: entry, Source: "breakpad"}}; entry == 0x1000 || !slices.Equal(frames, want) {
		t.Errorf("got %+v and error %v, want %+v", frames, err, want)
	}
}

type closeCounter struct {
	*strings.Reader
	closes *atomic.Int32
}

func (c closeCounter) Close() error {
	c.closes.Add(1)
	return nil
}

func TestCountsInTheStoreAndIsClosedOnEviction(t *testing.T) {
	text, _ := largeFile(1 << 20)
	alone := open(t, text)
	readAll(alone)

	s := store.New(store.Budget(2 * alone.Memory()))
	defer s.Close()
	var closes atomic.Int32
	use := func() {
		readAll(s.ModuleOf(store.Build{Key: store.Key{}, Open: func(context.Context) (*objfile.File, error) {
			found := &debugfind.File{Reader: closeCounter{strings.NewReader(text), &closes}, Size: int64(len(text))}
			return objfile.OpenFound(found, debugfind.Identity{}, withFormat)
		}}))
	}
	use()
	if got := s.Stats().Memory; got < alone.Memory() || closes.Load() != 0 {
		t.Errorf("the store counts %d bytes of %d, and closed %d files", got, alone.Memory(), closes.Load())
	}
	use()
	use()
	if stats := s.Stats(); stats.Evictions == 0 || uint64(closes.Load()) != stats.Evictions {
		t.Errorf("closed %d files, with %+v", closes.Load(), stats)
	}
}

func TestIndexedInTheStore(t *testing.T) {
	cache := store.Cache(t.TempDir(), 1<<20)
	id := unhex(open(t, sample).Module().CodeID)
	first := store.New(cache)
	defer first.Close()
	index := first.IndexOf(store.Build{Key: store.BuildIDKey(id), Open: func(context.Context) (*objfile.File, error) { return objfile.OpenBytes([]byte(sample), withFormat) }})
	checkAnswers(t, index.Relative(), sampleAnswers)
	if stats := first.Stats(); stats.Indexed != 1 {
		t.Errorf("got %+v", stats)
	}

	second := store.New(cache)
	defer second.Close()
	checkAnswers(t, second.IndexOf(store.Build{Key: store.BuildIDKey(id)}).Relative(), sampleAnswers)
}

func TestAnswersInProc(t *testing.T) {
	text := dumped(t, "gcc5.elf")
	buildID := strings.ToLower(open(t, text).Module().CodeID)
	leaf := fixture.Mark(t, "gcc5.elf", "leaf")
	opts := []proc.Option{proc.FileOptions(withFormat), proc.Finders(breakpad.Dir(symbolStore(t, text)))}

	offline := proc.NewOffline(opts...)
	defer offline.Close()
	frames, err := offline.Resolve(nil, proc.Location{BuildID: buildID, Relative: leaf})
	if describe(frames) != chainAtLeaf(t) {
		t.Errorf("offline: got %+v and error %v", frames, err)
	}

	const base = 0x7f0000000000
	segments := fixture.ELF(t, "gcc5.elf").Progs
	code := segments[slices.IndexFunc(segments, func(p *elf.Prog) bool { return p.Flags&elf.PF_X != 0 })]
	for name, mapping := range map[string]proc.Mapping{
		"with a stripped binary": {Path: fixture.Path(t, "stripped.elf")},
		"with no binary":         {Path: filepath.Join(t.TempDir(), "gone"), ImageStart: base},
	} {
		mapping.Start, mapping.End, mapping.Offset = base+code.Vaddr, base+code.Vaddr+code.Memsz, code.Off
		mapping.BuildID, mapping.Executable = buildID, true
		space := proc.New([]proc.Mapping{mapping}, opts...)
		defer space.Close()
		frames, err := space.Resolve(nil, base+leaf)
		if describe(frames) != chainAtLeaf(t) || frames[0].Entry != base+fixture.Symbol(t, "gcc5.elf", "outer").Value {
			t.Errorf("%s: got %+v and error %v", name, frames, err)
		}
	}
}
