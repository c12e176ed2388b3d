package extract_test

import (
	"bytes"
	"context"
	"debug/dwarf"
	"debug/elf"
	"debug/gosym"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/extract"
	"github.com/symkit/symkit/symbolize/objfile"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func extractOf(data []byte, opts ...extract.Option) ([]byte, error) {
	var out bytes.Buffer
	err := extract.Write(context.Background(), &out, bytes.NewReader(data), int64(len(data)), opts...)
	return out.Bytes(), err
}

func open(t testing.TB, path string, opts ...objfile.Option) *objfile.File {
	t.Helper()
	f, err := objfile.Open(path, append([]objfile.Option{objfile.DebugDirs()}, opts...)...)
	check(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

// expectSame compares the answers at every address, and returns how many ranges they make.
func expectSame(t *testing.T, got, want *objfile.File) (ranges int) {
	t.Helper()
	next, stop := iter.Pull(symbolize.Ranges(got, 0, math.MaxUint64))
	defer stop()
	for w := range symbolize.Ranges(want, 0, math.MaxUint64) {
		if g, _ := next(); g.Start != w.Start || g.End != w.End || !slices.Equal(g.Frames, w.Frames) || (g.Err == nil) != (w.Err == nil) {
			t.Fatalf("got %+v, want %+v", g, w)
		}
		ranges++
	}
	if g, more := next(); more {
		t.Errorf("got %+v as well", g)
	}
	if !bytes.Equal(got.BuildID(), want.BuildID()) {
		t.Errorf("got the build ID %x, want %x", got.BuildID(), want.BuildID())
	}
	return ranges
}

func expectSameOffsets(t *testing.T, got, want *objfile.File) {
	t.Helper()
	if g, w := got.Layout(), want.Layout(); !slices.Equal(g.Segments, w.Segments) || g.Base != w.Base {
		t.Errorf("got the layout %+v, want %+v", g, w)
	}
}

func TestFixturesKeepTheirAnswers(t *testing.T) {
	dir, originals := t.TempDir(), t.TempDir()
	var names []string
	for _, pattern := range []string{"*.elf", "*.debug", "*.rel", "*.dwo", "*.shared", "rare/*.so", "rare/*.elf", "machines/*", "symbols/labels.so", "symbols/oddities*"} {
		for _, name := range fixture.Glob(t, pattern) {
			data := fixture.Read(t, filepath.Join(filepath.Dir(pattern), name))
			if raw, err := elf.NewFile(bytes.NewReader(data)); err == nil && len(raw.Sections) > 0 {
				names = append(names, name)
				check(t, os.WriteFile(filepath.Join(originals, name), data, 0o666))
			}
		}
	}
	for _, method := range []extract.Method{extract.None, extract.Zlib} {
		for _, name := range names { // all of them first, since they refer to each other
			data := must(extractOf(must(os.ReadFile(filepath.Join(originals, name))), extract.Compress(method)))
			check(t, os.WriteFile(filepath.Join(dir, name), data, 0o666))
		}
		for _, name := range names {
			t.Run(fmt.Sprint(name, "/", method), func(t *testing.T) {
				var opts []objfile.Option
				raw := must(elf.Open(filepath.Join(originals, name)))
				defer raw.Close()
				if raw.Section(".symtab") == nil {
					opts = append(opts, objfile.FunctionBounds())
				}
				if name == "linked-no-id.elf" { // its debug file is known by a checksum of all its bytes
					opts = append(opts, objfile.NoSearch())
				}
				got, want := open(t, filepath.Join(dir, name), opts...), open(t, filepath.Join(originals, name), opts...)
				if expectSame(t, got, want) == 0 && !strings.HasSuffix(name, ".dwo") && !strings.HasSuffix(name, ".shared") {
					t.Error("there were no answers to compare")
				}
				if raw.Type != elf.ET_REL {
					expectSameOffsets(t, got, want)
				}
				if g, w := got.Info(), want.Info(); len(g.Problems) != len(w.Problems) || len(g.Sources) != len(w.Sources) {
					t.Errorf("got %+v, want %+v", g, w)
				}
			})
		}
	}
}

func TestServesAsDebugFile(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out")
	check(t, extract.WriteFile(t.Context(), out, fixture.Path(t, "gcc5.elf")))
	stripped := open(t, fixture.Path(t, "stripped.elf"), objfile.Finders(debugfind.ByBuildID(func([]byte) (string, error) { return out, nil })))
	expectSame(t, stripped, open(t, fixture.Path(t, "gcc5.elf")))
}

// Each method is converted to each, and debug/elf finds the bytes that it finds in the original.
func TestStandardLibraryReadsIt(t *testing.T) {
	for _, name := range []string{"gcc5.elf", "zlib.elf", "zstd.elf", "zdebug.elf", "powerpc.elf", "probes/x86_64.elf"} {
		for _, method := range []extract.Method{extract.None, extract.Zlib, extract.Zstd} {
			path := filepath.Join(t.TempDir(), "out")
			check(t, extract.WriteFile(t.Context(), path, fixture.Path(t, name), extract.Compress(method)))
			data := must(os.ReadFile(path))
			if !bytes.Equal(data, must(extractOf(fixture.Read(t, name), extract.Compress(method)))) {
				t.Errorf("%s, method %d: Write and WriteFile differ", name, method)
			}
			got, want := must(elf.NewFile(bytes.NewReader(data))), fixture.ELF(t, name)
			for i, s := range want.Sections {
				g := got.Sections[i]
				switch {
				case strings.Contains(s.Name, "debug_loc") || s.Name == ".text" || s.Name == ".data":
					if g.Type != elf.SHT_NULL && g.Type != elf.SHT_NOBITS {
						t.Errorf("%s: %s was kept", name, s.Name)
					}
				case strings.HasSuffix(s.Name, "debug_info") || s.Type == elf.SHT_SYMTAB || s.Type == elf.SHT_NOTE:
					compressed := strings.HasSuffix(s.Name, "debug_info") && method != extract.None
					if !bytes.Equal(must(g.Data()), must(s.Data())) || compressed != (g.Flags&elf.SHF_COMPRESSED != 0) || g.Entsize != s.Entsize {
						t.Errorf("%s, method %d: %s differs", name, method, s.Name)
					}
				}
			}
			for i, p := range want.Progs {
				if p.Type == elf.PT_NOTE && !bytes.Equal(must(io.ReadAll(got.Progs[i].Open())), must(io.ReadAll(p.Open()))) {
					t.Errorf("%s: the notes of segment %d differ", name, i)
				}
			}
			// debug/dwarf cannot read the big-endian original either.
			if want.Section(".debug_info") != nil && name != "powerpc.elf" && must(must(got.DWARF()).Reader().Next()).Tag != dwarf.TagCompileUnit {
				t.Errorf("%s: there is no unit", name)
			}
		}
	}
}

const goProgram = `package main

import "strings"

func main() { println(strings.Repeat("a secret of the program", 2)) }
`

// buildGo runs a go command, with settings and then flags.
func buildGo(t *testing.T, command string, env []string, flags ...string) (program string) {
	fixture.NeedGo(t)
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(goProgram), 0o666))
	build := exec.Command(command, slices.Concat([]string{"build", "-o", "program"}, flags, []string{"main.go"})...)
	build.Dir, build.Env = dir, slices.Concat(os.Environ(), []string{"GOOS=linux", "CGO_ENABLED=0"}, env)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return filepath.Join(dir, "program")
}

func checkGo(t *testing.T, program string) {
	t.Helper()
	out, again := program+".debug", program+".again"
	check(t, extract.WriteFile(t.Context(), out, program))
	check(t, extract.WriteFile(t.Context(), again, out, extract.Compress(extract.None)))
	for _, path := range []string{out, again} {
		got, want := open(t, path), open(t, program)
		if n := expectSame(t, got, want); n < 10000 || len(got.Info().Problems) > 0 {
			t.Errorf("compared %d ranges, with the problems %v", n, got.Info().Problems)
		}
		expectSameOffsets(t, got, want)
	}
	if bytes.Contains(must(os.ReadFile(again)), []byte("a secret")) {
		t.Error("the program's data is in the extract")
	}
}

func TestGoPrograms(t *testing.T) {
	checkGo(t, buildGo(t, "go", nil))
	stripped := buildGo(t, "go", nil, "-ldflags=-s -w")
	checkGo(t, stripped)

	raw := must(elf.Open(stripped + ".debug"))
	defer raw.Close()
	table := must(gosym.NewTable(nil, gosym.NewLineTable(must(raw.Section(".gopclntab").Data()), raw.Section(".text").Addr)))
	if _, line, _ := table.PCToLine(table.LookupFunc("main.main").Entry); line != 5 {
		t.Errorf("debug/gosym finds main in line %d", line)
	}
}

func TestProbesStay(t *testing.T) {
	original := fixture.Read(t, "probes/x86_64.elf")
	data := must(extractOf(original))
	got, want := must(elfnote.Probes(bytes.NewReader(data), int64(len(data)))), must(elfnote.Probes(bytes.NewReader(original), int64(len(original))))
	if len(want) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// withSections returns gcc5.elf with more copies of the header of one section.
func withSections(t *testing.T, name string, copies int) []byte {
	data, raw, order := fixture.Read(t, "gcc5.elf"), fixture.ELF(t, "gcc5.elf"), binary.LittleEndian
	headers := bytes.Clone(data[order.Uint64(data[40:]):][:64*len(raw.Sections)])
	headers = append(headers, bytes.Repeat(headers[64*slices.Index(raw.Sections, raw.Section(name)):][:64], copies)...)
	order.PutUint64(headers[32:], uint64(len(headers)/64))
	order.PutUint16(data[60:], 0)
	order.PutUint64(data[40:], uint64(len(data)))
	return append(data, headers...)
}

func TestManySections(t *testing.T) {
	data := fixture.Read(t, "gcc5.elf")
	many := must(extractOf(withSections(t, ".eh_frame", 70000)))
	expectSame(t, must(objfile.OpenBytes(many)), must(objfile.OpenBytes(data)))
	if raw := must(elf.NewFile(bytes.NewReader(many))); len(raw.Sections) < 70000 || raw.Section(".symtab") == nil {
		t.Errorf("debug/elf finds %d sections", len(raw.Sections))
	}
}

func TestBadInput(t *testing.T) {
	cut := fixture.Read(t, "gcc5.elf")
	for cause, data := range map[string][]byte{
		"not an ELF file":         fixture.Read(t, "macho/x86_64"),
		"without section headers": fixture.Read(t, "aliases-bare.elf"),
		"section header table":    cut[:len(cut)/2],
		"overlaps":                withSections(t, ".debug_info", 1000),
		"checksum":                fixture.WithWrongChecksum(t, ".debug_info", 100),
	} {
		dir := t.TempDir()
		in := filepath.Join(dir, "in")
		check(t, os.WriteFile(in, data, 0o666))
		err := extract.WriteFile(t.Context(), filepath.Join(dir, "out"), in, extract.Compress(extract.None))
		if files := must(os.ReadDir(dir)); err == nil || !strings.Contains(err.Error(), cause) || len(files) != 1 {
			t.Errorf("got %v and the files %v, want %q", err, files, cause)
		}
		if extract.WriteFile(t.Context(), in, in) == nil || !bytes.Equal(must(os.ReadFile(in)), data) {
			t.Error("the input was overwritten")
		}
	}
}

// large has 64 MiB of DWARF.
func large(t *testing.T) []byte {
	return fixture.Repack(t, "gcc5.elf", func(name string, data []byte) (plain, stream []byte) {
		if name == ".debug_info" {
			data = fixture.Padded(data, 64<<20)
		}
		return data, nil
	})
}

func TestStreams(t *testing.T) {
	data := large(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	check(t, extract.Write(t.Context(), io.Discard, bytes.NewReader(data), int64(len(data))))
	runtime.ReadMemStats(&after)
	if got := after.TotalAlloc - before.TotalAlloc; got > 8<<20 {
		t.Errorf("it allocated %d bytes", got)
	}

	ctx, cancel := context.WithCancel(t.Context())
	err := extract.Write(ctx, io.Discard, bytes.NewReader(data), int64(len(data)), extract.Compress(extract.None), extract.Progress(func(int64) { cancel() }))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after the context had ended", err)
	}
}

func TestKilledWriterLeavesNoPartialFile(t *testing.T) {
	if dir := fixture.ChildTask(); dir != "" {
		extract.WriteFile(t.Context(), filepath.Join(dir, "out"), filepath.Join(dir, "in"), extract.Compress(extract.None), extract.Progress(func(written int64) {
			if written > 1<<20 {
				fmt.Println("writing")
				time.Sleep(time.Hour)
			}
		}))
	}
	dir := t.TempDir()
	out := filepath.Join(dir, "out")
	check(t, os.WriteFile(filepath.Join(dir, "in"), large(t), 0o666))
	for _, old := range []string{"", "old"} {
		files := 1
		if old != "" {
			check(t, os.WriteFile(out, []byte(old), 0o666))
			files++
		}
		child := fixture.StartChild(t, dir)
		check(t, child.Process.Kill())
		child.Wait()
		if got, err := os.ReadFile(out); string(got) != old || (err == nil) != (old != "") {
			t.Errorf("got %d bytes and %v, want %q", len(got), err, old)
		}
		if left := must(os.ReadDir(dir)); hasUnnamedFiles(dir) && len(left) != files {
			t.Errorf("the kill left %v", left)
		}
	}
	check(t, extract.WriteFile(t.Context(), out, fixture.Path(t, "gcc5.elf")))
	expectSame(t, open(t, out), open(t, fixture.Path(t, "gcc5.elf")))
}

// useExtract checks that whatever is written is an ELF file.
func useExtract(t *testing.T, data []byte) {
	for _, method := range []extract.Method{extract.None, extract.Zlib} {
		if out, err := extractOf(data, extract.Compress(method)); err == nil {
			f, err := objfile.OpenBytes(out, objfile.NoSearch())
			check(t, err)
			f.Info()
			f.Close()
		}
	}
}

var seeds = []string{"zlib.elf", "zstd.elf", "stubs-lld.elf", "powerpc.elf", "i386.rel"}

func TestRandomDamage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range seeds {
		sound := fixture.Read(t, name)
		for range 150 {
			data := bytes.Clone(sound)
			for range 2 { // the headers are at both ends
				data[random.IntN(400)] = byte(random.Uint32())
				data[len(data)-1-random.IntN(1200)] = byte(random.Uint32())
			}
			useExtract(t, data)
		}
	}
}

func FuzzWrite(f *testing.F) {
	for _, name := range seeds {
		f.Add(fixture.Read(f, name))
	}
	f.Fuzz(useExtract)
}

// The fixture is from main.go beside it, built by Go 1.26 with -s -w. The
// addresses are those that go tool objdump shows.
func TestReleasedExtractStaysReadable(t *testing.T) {
	f := open(t, fixture.Path(t, "released-extract/go.debug"))
	want := []symbolize.Frame{
		{Function: "main.leaf", File: "tiny/main.go", Line: 5, StartLine: 5, Entry: 0x47a740, Inlined: true, Source: "pclntab"},
		{Function: "main.outer", File: "tiny/main.go", Line: 8, StartLine: 8, Entry: 0x47a740, Source: "pclntab"},
	}
	if got, err := f.Resolve(nil, must(f.AddrOfOffset(0x7a748))); !slices.Equal(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}

// The values are those of llvm-symbolizer and objdump for the originals as they were then.
func TestReleasedExtractsOfCStayReadable(t *testing.T) {
	for _, c := range []struct {
		name   string
		offset uint64
		want   string
	}{
		{"zstd.debug", 0x102a, "leaf /src/chain.h:11"},
		{"stubs.debug", 0x1030, "first@plt :0"},
	} {
		f := open(t, fixture.Path(t, "released-2/"+c.name))
		frame := must(f.Resolve(nil, must(f.AddrOfOffset(c.offset))))[0]
		if got := fmt.Sprintf("%s %s:%d", frame.Function, frame.File, frame.Line); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
