package proc_test

import (
	"debug/elf"
	"encoding/hex"
	"errors"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/proc"
)

const (
	bias  = 0x7f0000000000
	bias2 = 0x550000000000
	page  = 0x1000
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// put writes data to a file below dir, and returns its path.
func put(t testing.TB, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, data, 0o755))
	return path
}

// load maps a fixture as the loader does, by whole pages.
func load(t testing.TB, name, path string, bias uint64) (mappings []proc.Mapping) {
	for _, p := range fixture.ELF(t, name).Progs {
		if p.Type == elf.PT_LOAD && p.Filesz > 0 {
			mappings = append(mappings, proc.Mapping{
				Start: bias + p.Vaddr&^(page-1), End: bias + (p.Vaddr+p.Filesz+page-1)&^(page-1),
				Offset: p.Off &^ (page - 1), Path: path, Executable: p.Flags&elf.PF_X != 0,
			})
		}
	}
	return mappings
}

func buildID(t testing.TB, f *elf.File) string {
	t.Helper()
	const noteHeader = 16
	return hex.EncodeToString(must(f.Section(".note.gnu.build-id").Data())[noteHeader:])
}

func offsetOf(f *elf.File, addr uint64) uint64 {
	text := f.Section(".text")
	return addr - text.Addr + text.Offset
}

func record(t testing.TB, mappings []proc.Mapping, opts ...proc.Option) *proc.Space {
	s := proc.New(mappings, opts...)
	t.Cleanup(func() { s.Close() })
	return s
}

func open(t testing.TB, pid int, opts ...proc.Option) *proc.Space {
	t.Helper()
	s, err := proc.Open(pid, opts...)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// expectLeaf checks for the inlined frames at the mark "leaf" of chain.c.
func expectLeaf(t testing.TB, frames []symbolize.Frame, err error) {
	t.Helper()
	file, line := fixture.Line(t, "leaf")
	if err != nil || len(frames) != 3 || frames[0].Function != "leaf" || frames[2].Function != "outer" ||
		path.Base(frames[0].File) != file || frames[0].Line != line {
		t.Fatalf("got %+v and error %v, want leaf at %s:%d within outer", frames, err, file, line)
	}
}

func expectLeafAt(t testing.TB, s *proc.Space, addr uint64) []symbolize.Frame {
	t.Helper()
	frames, err := s.Resolve(nil, addr)
	expectLeaf(t, frames, err)
	return frames
}

// expectName checks the physical function at addr, and returns its frame.
func expectName(t testing.TB, s *proc.Space, addr uint64, want string) symbolize.Frame {
	t.Helper()
	frames, err := s.Resolve(nil, addr)
	if err != nil || frames[len(frames)-1].Function != want {
		t.Fatalf("at %#x: got %+v and error %v, want %s", addr, frames, err, want)
	}
	return frames[len(frames)-1]
}

func expectError(t testing.TB, s *proc.Space, addr uint64, want error) *proc.AddrError {
	t.Helper()
	frames, err := s.Resolve(nil, addr)
	typed, ok := errors.AsType[*proc.AddrError](err)
	if !ok || !errors.Is(err, want) || typed.Addr != addr {
		t.Fatalf("at %#x: got %+v and error %v, want %v", addr, frames, err, want)
	}
	return typed
}
