package proc_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/proc"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/symbolize/store"
)

func TestTextMovedToHugePages(t *testing.T) {
	leaf := bias + fixture.Mark(t, "gcc5.elf", "leaf")
	loaded := load(t, "gcc5.elf", fixture.Path(t, "gcc5.elf"), bias)
	for _, path := range []string{"", "/anon_hugepage"} {
		moved := proc.Mapping{Start: leaf &^ (page - 1), End: leaf&^(page-1) + page, Path: path, Executable: true}
		jit := proc.Mapping{Start: bias - page, End: bias, Executable: true}
		s := record(t, append(slices.Clone(loaded), moved, jit))
		expectLeafAt(t, s, leaf)
		expectLeafAt(t, record(t, s.Mappings()), leaf)
		expectError(t, s, jit.Start, proc.ErrAnonymous)
		resolvertest.CheckNoAllocs(t, s, []uint64{leaf, jit.Start})

		// A library may have been unloaded without an event, and the program cannot.
		s = record(t, nil)
		check(t, s.Exec(1))
		mmap(t, s, 2, "gcc5.elf")
		check(t, s.Mmap(3, moved))
		expectLeafAt(t, s, leaf)
		mmap(t, s, 4, "gcc4.elf")
		check(t, s.Mmap(5, moved))
		expectError(t, s, leaf, proc.ErrAnonymous)
	}
}

func TestLibrariesInAnArchive(t *testing.T) {
	members := map[string]string{"lib/a.so": "gcc4.elf", "lib/b.so": "gcc5.elf"}
	archive := fixture.Zip(t, members)
	path := put(t, t.TempDir(), "base.apk", archive)
	whole := record(t, []proc.Mapping{{Start: bias2, End: bias2 + uint64(len(archive)), Path: path, Executable: true}})
	expectError(t, whole, bias2, symbolize.ErrNotFound)
	offline, modules := proc.NewOffline(), store.New()
	defer offline.Close()
	defer modules.Close()
	for member, name := range members {
		start, linked := uint64(bytes.Index(archive, fixture.Read(t, name))), fixture.Mark(t, name, "leaf")
		mappings := load(t, name, path, bias)
		for i := range mappings {
			mappings[i].Offset += start
		}
		s := record(t, mappings)
		expectLeafAt(t, s, bias+linked)
		expectLeafAt(t, record(t, s.Mappings()), bias+linked)
		resolvertest.CheckNoAllocs(t, s, []uint64{bias + linked})
		offset := offsetOf(fixture.ELF(t, name), linked)
		expectLeafAt(t, whole, bias2+start+offset)

		loc := must(s.Normalize(bias + linked))
		if want := (proc.Location{BuildID: buildID(t, fixture.ELF(t, name)), Path: path + "!/" + member, Offset: offset}); loc != want {
			t.Errorf("got %+v, want %+v", loc, want)
		}
		frames, err := offline.Resolve(nil, loc)
		expectLeaf(t, frames, err)

		f := must(objfile.Open(strings.Replace(loc.Path, "!/", "!", 1)))
		frames, err = f.Resolve(nil, linked)
		expectLeaf(t, frames, err)
		f.Close()
		frames, err = must(modules.Open(loc.Path)).Resolve(nil, linked)
		expectLeaf(t, frames, err)
	}
}

func TestMembersWithoutBuildIDsStayApart(t *testing.T) {
	members := map[string]string{"a.so": "gcc4.elf", "b.so": "clang5.elf"}
	archive := fixture.Zip(t, members)
	path := put(t, t.TempDir(), "base.apk", bytes.ReplaceAll(archive, []byte("\x03\x00\x00\x00GNU\x00"), []byte("\x7f\x00\x00\x00GNU\x00")))
	s, modules := record(t, []proc.Mapping{{Start: bias, End: bias + uint64(len(archive)), Path: path}}), store.New()
	defer modules.Close()
	for member, name := range members {
		linked := fixture.Mark(t, name, "leaf")
		addr := bias + uint64(bytes.Index(archive, fixture.Read(t, name))) + offsetOf(fixture.ELF(t, name), linked)
		expectLeafAt(t, s, addr)
		if id := must(s.Normalize(addr)).BuildID; id != "" {
			t.Fatalf("%s still has the ID %s", member, id)
		}
		frames, err := must(modules.Open(path+"!"+member)).Resolve(nil, linked)
		expectLeaf(t, frames, err)
	}
}
