package proc_test

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/proc"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/symbolize/store"
)

func TestOneFileAtTwoBiases(t *testing.T) {
	for _, name := range []string{"gcc5.elf", "clang5.elf"} { // by GNU ld and by lld
		t.Run(name, func(t *testing.T) {
			path, leaf := fixture.Path(t, name), fixture.Mark(t, name, "leaf")
			s := record(t, slices.Concat(load(t, name, path, bias), load(t, name, path, bias2)))
			hits, misses := []uint64{bias + leaf, bias2 + leaf}, []uint64{0, bias + 1, bias - 1, 1<<64 - 1}
			resolvertest.Check(t, s, hits, misses)
			resolvertest.CheckNoAllocs(t, s, slices.Concat(hits, misses))
			for _, bias := range []uint64{bias, bias2} {
				if got, want := expectLeafAt(t, s, bias+leaf)[2].Entry, bias+fixture.Symbol(t, name, "outer").Value; got != want {
					t.Errorf("entry is %#x, want %#x", got, want)
				}
			}
		})
	}
}

func TestCodeAfterLargeBSS(t *testing.T) {
	const name = "bss-first.elf"
	for _, file := range []string{name, "bss-first.debug"} {
		s := record(t, load(t, name, fixture.Path(t, file), 0))
		expectName(t, s, fixture.Symbol(t, name, "_start").Value, "_start")
	}
}

func TestLaterMappingCoversEarlier(t *testing.T) {
	leaf := bias + fixture.Mark(t, "gcc5.elf", "leaf")
	s := record(t, append(load(t, "gcc5.elf", fixture.Path(t, "gcc5.elf"), bias), proc.Mapping{Start: bias, End: leaf}))
	expectError(t, s, leaf-1, proc.ErrAnonymous)
	expectLeafAt(t, s, leaf)
}

func TestMissTellsModuleAndOffset(t *testing.T) {
	original, leaf := fixture.ELF(t, "gcc5.elf"), fixture.Mark(t, "gcc5.elf", "leaf")
	path := fixture.Path(t, "stripped.elf")
	got := expectError(t, record(t, load(t, "gcc5.elf", path, bias)), bias+leaf, symbolize.ErrStripped)
	want := proc.Location{BuildID: buildID(t, original), Path: path, Offset: offsetOf(original, leaf)}
	if got.Location != want || !errors.Is(got, symbolize.ErrNotFound) || !strings.Contains(got.Error(), "stripped.elf+0x") {
		t.Errorf("got %v at %+v, want a miss at %+v", got, got.Location, want)
	}
}

func TestRecordedFileIsChecked(t *testing.T) {
	leaf := bias + fixture.Mark(t, "gcc5.elf", "leaf")
	for name, change := range map[string]func(*proc.Mapping){
		"other build": func(m *proc.Mapping) { m.BuildID = buildID(t, fixture.ELF(t, "gcc4.elf")) },
		"other inode": func(m *proc.Mapping) { m.Inode = 1 },
		"deleted":     func(m *proc.Mapping) { m.Deleted = true },
		"missing":     func(m *proc.Mapping) { m.Path += ".gone" },
	} {
		t.Run(name, func(t *testing.T) {
			mappings := load(t, "gcc5.elf", fixture.Path(t, "gcc5.elf"), bias)
			for i := range mappings {
				change(&mappings[i])
			}
			s := record(t, mappings)
			expectError(t, s, leaf, proc.ErrNoFile)
			resolvertest.Check(t, s, nil, []uint64{leaf})
		})
	}
}

func TestNormalizeNowResolveLater(t *testing.T) {
	for _, name := range []string{"gcc5", "clang5"} {
		original, leaf := fixture.ELF(t, name+".elf"), fixture.Mark(t, name+".elf", "leaf")
		client, modules := t.TempDir(), store.New()
		put(t, client, "opt/app", fixture.Read(t, name+".elf"))
		s := record(t, load(t, name+".elf", "/opt/app", bias), proc.Root(client), proc.Store(modules))
		id := buildID(t, original)
		var loc proc.Location
		check(t, json.Unmarshal(must(json.Marshal(must(s.Normalize(bias+leaf)))), &loc))
		if want := (proc.Location{BuildID: id, Path: "/opt/app", Offset: offsetOf(original, leaf)}); loc != want {
			t.Fatalf("got %+v, want %+v", loc, want)
		}
		mappings := s.Mappings()
		if opens := modules.Stats().Opens; opens != 0 {
			t.Errorf("normalizing opened %d modules", opens)
		}

		// Each server has another build at the same path.
		plain, filed := t.TempDir(), t.TempDir()
		put(t, plain, "opt/app", fixture.Read(t, "gcc4.elf"))
		put(t, filed, "opt/app", fixture.Read(t, "gcc4.elf"))
		put(t, filed, "symbols/.build-id/"+id[:2]+"/"+id[2:]+".debug", fixture.Read(t, name+".debug"))
		finder := proc.Finder(func(asked []byte) (string, error) {
			if hex.EncodeToString(asked) != id {
				return "", fs.ErrNotExist
			}
			return fixture.Path(t, name+".debug"), nil
		})
		for _, opts := range [][]proc.Option{{proc.Root(plain), finder}, {proc.Root(filed), proc.DebugDirs("/symbols")}} {
			offline := proc.NewOffline(opts...)
			frames, err := offline.Resolve(nil, loc)
			expectLeaf(t, frames, err)
			results := must(offline.Batch(t.Context(), []proc.Location{loc, {BuildID: "abcd"}, {BuildID: "../x"}, {}, loc}))
			expectLeaf(t, results[0].Frames, results[0].Err)
			expectLeaf(t, results[4].Frames, results[4].Err)
			if !errors.Is(results[1].Err, proc.ErrNoFile) || !errors.Is(results[3].Err, proc.ErrNoFile) ||
				!strings.Contains(results[2].Err.Error(), "hexadecimal") {
				t.Errorf("bad locations gave %v", results[1:4])
			}
			check(t, offline.Close())
			expectLeafAt(t, record(t, mappings, opts...), bias+leaf)
		}
		wrong := proc.Finder(func([]byte) (string, error) { return fixture.Path(t, "gcc4.debug"), nil })
		expectError(t, record(t, mappings, proc.Root(plain), wrong), bias+leaf, objfile.ErrMismatch)
	}
}

func TestSharedStoreAndClose(t *testing.T) {
	modules := store.New()
	defer modules.Close()
	leaf := fixture.Mark(t, "gcc5.elf", "leaf")
	copied := put(t, t.TempDir(), "copy", fixture.Read(t, "gcc5.elf"))
	first := record(t, load(t, "gcc5.elf", fixture.Path(t, "gcc5.elf"), bias), proc.Store(modules))
	expectLeafAt(t, first, bias+leaf)
	check(t, first.Close())
	expectError(t, first, bias+leaf, fs.ErrClosed)
	expectLeafAt(t, record(t, load(t, "gcc5.elf", copied, bias2), proc.Store(modules)), bias2+leaf)
	if opens := modules.Stats().Opens; opens != 1 {
		t.Errorf("one build was opened %d times", opens)
	}
}

func TestOptions(t *testing.T) {
	code := must(perfmap.Read(strings.NewReader("1000 10 compiled\n")))
	s := record(t, load(t, "gcc5.elf", fixture.Path(t, "gcc5.elf"), bias), proc.JIT(code), proc.FileOptions(objfile.NamesOnly()))
	expectName(t, s, 0x1008, "compiled")
	if f := expectName(t, s, bias+fixture.Mark(t, "gcc5.elf", "leaf"), "outer"); f.Source != "symtab" {
		t.Errorf("names only came from %s", f.Source)
	}
}

func BenchmarkWarm(b *testing.B) {
	path, leaf := fixture.Path(b, "gcc5.elf"), fixture.Mark(b, "gcc5.elf", "leaf")
	file := must(objfile.Open(path))
	defer file.Close()
	run := func(name string, r symbolize.Resolver) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var frames []symbolize.Frame
			for b.Loop() {
				frames = must(r.Resolve(frames[:0], bias+leaf))
			}
		})
	}
	run("file", symbolize.Shift(file, bias))
	run("recorded", record(b, load(b, "gcc5.elf", path, bias)))
}

// Users save mappings as JSON, to resolve their samples later.
func TestSavedMappingStaysReadable(t *testing.T) {
	const saved = `{"start":1,"end":2,"offset":3,"path":"/a","build_id":"ab","device":4,"inode":5,"executable":true,"deleted":true}`
	want := proc.Mapping{Start: 1, End: 2, Offset: 3, Path: "/a", BuildID: "ab", Device: 4, Inode: 5, Executable: true, Deleted: true}
	var got proc.Mapping
	if err := json.Unmarshal([]byte(saved), &got); err != nil || got != want {
		t.Errorf("got %+v and error %v", got, err)
	}
}

func TestReleasedJSONStaysReadable(t *testing.T) {
	var location proc.Location
	var mapping proc.Mapping
	if err := json.Unmarshal(fixture.Read(t, "released-2/places.json"), &[]any{&location, &mapping}); err != nil {
		t.Fatal(err)
	}
	if location != (proc.Location{BuildID: "aa11", Path: "/bin/app", Offset: 1, Device: 2, Inode: 3, Addr: 4, Relative: 5}) {
		t.Errorf("got %#v", location)
	}
	want := proc.Mapping{Start: 1, End: 2, Offset: 3, Path: "/bin/app", BuildID: "aa11", Device: 4, Inode: 5, Executable: true, Deleted: true, ImageStart: 6}
	if mapping != want {
		t.Errorf("got %#v", mapping)
	}
}
