package objfile_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

// serving returns a finder that answers each request of one kind with a fixture,
// from memory, and notes those requests.
func serving(t *testing.T, kind debugfind.Kind, name string, asked *[]debugfind.Request) debugfind.Finder {
	return debugfind.FinderFunc(func(ctx context.Context, req debugfind.Request) (*debugfind.File, error) {
		if err := ctx.Err(); err != nil || req.Kind != kind {
			return nil, err
		}
		if asked != nil {
			*asked = append(*asked, req)
		}
		data := fixture.Read(t, name)
		return &debugfind.File{Reader: bytes.NewReader(data), Size: int64(len(data)), Path: "bucket/" + name}, nil
	})
}

func noteID(t *testing.T, name string) debugfind.Identity {
	note, err := fixture.ELF(t, name).Section(".note.gnu.build-id").Data()
	if err != nil {
		t.Fatal(err)
	}
	return debugfind.Identity{BuildID: note[16:]}
}

func TestFindersServeEveryCompanion(t *testing.T) {
	for _, c := range []struct {
		program, original, served, name string
		kind                            debugfind.Kind
	}{
		{"stripped.elf", "gcc5.elf", "gcc5.debug", "", debugfind.Debug},
		{"linked.elf", "gcc5.elf", "gcc5.debug", "gcc5.debug", debugfind.Debug},
		{"stripped.elf", "gcc5.elf", "llvm-gcc5.gsym", "", debugfind.Debug},
		{"dwz-gnu.elf", "dwz-gnu.elf", "dwz-gnu.shared", "dwz-gnu.shared", debugfind.Supplement},
		{"split-clang5.elf", "split-clang5.elf", "split-clang5.package", "", debugfind.Split},
	} {
		var asked []debugfind.Request
		f := openBytes(t, fixture.Read(t, c.program), objfile.DebugDirs(), objfile.Finders(serving(t, c.kind, c.served, &asked)))
		expect(t, f, fixture.Mark(t, c.original, "leaf"), inlinedChain...)
		if err := searched(t, f, "bucket/"+c.served); err != nil || len(asked) != 1 || asked[0].Name != c.name || f.Incomplete() || !f.Info().HasLines {
			t.Errorf("%s: got %v after %+v; incomplete: %t", c.served, err, asked, f.Incomplete())
		}
	}
}

func TestFinderOfAnotherBuildIsRefused(t *testing.T) {
	for _, served := range []string{"gcc4.debug", "llvm-clang5.gsym"} {
		f := open(t, "stripped.elf", objfile.DebugDirs(), objfile.Finders(serving(t, debugfind.Debug, served, nil)))
		expectMiss(t, f, fixture.Mark(t, "gcc5.elf", "leaf"), symbolize.ErrStripped)
		if err := searched(t, f, "bucket/"+served); !errors.Is(err, objfile.ErrMismatch) || !f.Incomplete() {
			t.Errorf("%s gave %v", served, err)
		}
	}
}

func TestSearchThatAContextEndedIsMadeAgain(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	slow := debugfind.FinderFunc(func(ctx context.Context, _ debugfind.Request) (*debugfind.File, error) {
		cancel()
		return nil, ctx.Err()
	})
	f := open(t, "stripped.elf", objfile.DebugDirs(), objfile.Finders(slow, serving(t, debugfind.Debug, "gcc5.debug", nil)))
	leaf := fixture.Mark(t, "gcc5.elf", "leaf")
	if _, err := f.WithContext(ctx).Resolve(nil, leaf); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expect(t, f, leaf, inlinedChain...)
}

func TestNoSearchOpensNothingElse(t *testing.T) {
	for _, name := range []string{"linked.elf", "dwz-gnu.elf", "split-gcc5.elf", "macho/arm64", "pe/linked.dll", "wasm/stripped.wasm"} {
		var asked []debugfind.Request
		all := debugfind.Chain(serving(t, debugfind.Debug, name, &asked), serving(t, debugfind.Supplement, name, &asked), serving(t, debugfind.Split, name, &asked))
		if len(open(t, name, objfile.Finders(all)).Info().Searches) == 0 {
			t.Errorf("%s searches for nothing anyway", name)
		}
		asked = nil
		if info := open(t, name, objfile.NoSearch(), objfile.Finders(all)).Info(); len(info.Searches) > 0 || asked != nil {
			t.Errorf("%s: looked at %v, and asked for %v", name, info.Searches, asked)
		}
	}
}

func TestOpenBuild(t *testing.T) {
	want, leaf := noteID(t, "gcc5.elf"), fixture.Mark(t, "gcc5.elf", "leaf")
	dir := tempDir(t)
	put(t, dir, buildIDPath(t, "gcc5.elf"), fixture.Read(t, "gcc5.debug"))
	stale := debugfind.Path("", fixture.Path(t, "gcc4.elf"))
	for name, opt := range map[string]objfile.Option{
		"a folder":     objfile.DebugDirs(dir),
		"a binary":     objfile.Finders(serving(t, debugfind.Binary, "gcc5.elf", nil)),
		"a debug file": objfile.Finders(serving(t, debugfind.Debug, "gcc5.debug", nil)),
		"an index":     objfile.Finders(serving(t, debugfind.Debug, "llvm-gcc5.gsym", nil)),
	} {
		f, err := objfile.OpenBuild(t.Context(), want, stale, objfile.DebugDirs(), opt)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		expect(t, f, leaf, inlinedChain...)
		f.Close()
	}
	for cause, first := range map[error]debugfind.Finder{objfile.ErrMismatch: stale, fs.ErrNotExist: nil} {
		if _, err := objfile.OpenBuild(t.Context(), want, first, objfile.DebugDirs()); !errors.Is(err, cause) {
			t.Errorf("got %v, want %v", err, cause)
		}
	}
	if _, err := objfile.OpenBuild(t.Context(), debugfind.Identity{Name: "gcc4.elf"}, stale); !errors.Is(err, fs.ErrInvalid) {
		t.Errorf("a name alone gave %v", err)
	}
}

func TestUUIDChoosesTheSlice(t *testing.T) {
	path := fixture.Path(t, "macho/universal.dwarf")
	ids, err := objfile.Identify(path)
	if err != nil || len(ids) < 2 {
		t.Fatalf("got %v and %v", ids, err)
	}
	for _, arch := range []string{"arm64", "x86_64"} {
		const uuidCommand = 0x1b
		want := debugfind.Identity{BuildID: command(t, fixture.Read(t, "macho/"+arch), uuidCommand)[8:24]}
		if !slices.ContainsFunc(ids, func(id debugfind.Identity) bool { return id.Arch == arch && bytes.Equal(id.BuildID, want.BuildID) }) {
			t.Errorf("%s is not among %+v", arch, ids)
		}
		opened, err := objfile.OpenBuild(t.Context(), want, debugfind.Path("", path))
		if err != nil {
			t.Fatal(err)
		}
		defer opened.Close()
		selected, err := openPath(t, path, objfile.Arch("x86_64")).Select(want)
		if err != nil {
			t.Fatal(err)
		}
		expectAnswers(t, opened, recorded(t, "macho/"+arch))
		expectAnswers(t, selected, recorded(t, "macho/"+arch))
	}
}

func TestGSYMKnowsNoLayout(t *testing.T) {
	f := open(t, "llvm-gcc5.gsym")
	expect(t, f, fixture.Mark(t, "gcc5.elf", "leaf"), inlinedChain...)
	_, offsetErr := f.AddrOfOffset(0x1000)
	_, relativeErr := f.AddrOfRelative(0x1000)
	if offsetErr != objfile.ErrNoLayout || relativeErr != objfile.ErrNoLayout || f.Format() != "GSYM" {
		t.Errorf("got %v and %v from %s", offsetErr, relativeErr, f.Format())
	}
}

func TestStrippedWasmFindsItsDebugFile(t *testing.T) {
	whole := open(t, "wasm/dwarf4.wasm")
	for served, fits := range map[string]bool{"wasm/debug-only.wasm": true, "wasm/other-build-debug-only.wasm": false} {
		f := open(t, "wasm/stripped.wasm", objfile.Finders(serving(t, debugfind.Debug, served, nil)))
		lines := 0
		for r := range whole.ResolveRanges(0, math.MaxUint64) {
			if got, _ := f.Resolve(nil, r.Start); len(got) > 0 && got[0].Line > 0 {
				lines++
				if got[0].Line != r.Frames[0].Line {
					t.Errorf("at %#x: got %v, and with the DWARF inside %v", r.Start, got, r.Frames)
				}
			}
		}
		if (lines > 0) != fits || f.Incomplete() == fits || f.Info().HasLines != fits {
			t.Errorf("%s: %d lines; incomplete: %t", served, lines, f.Incomplete())
		}
	}
}

func TestUnreadableBuildIDIsDamageAndNoMismatch(t *testing.T) {
	path := put(t, tempDir(t), "app", fixture.Read(t, "gcc5.elf"))
	f := openPath(t, path)
	if err := os.Truncate(path, 64); err != nil {
		t.Fatal(err)
	}
	if _, err := f.Select(noteID(t, "gcc5.elf")); !symbolize.IsPermanent(err) || errors.Is(err, objfile.ErrMismatch) {
		t.Errorf("got %v", err)
	}
}
