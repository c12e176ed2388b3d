package report_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/report"
	"github.com/symkit/symkit/symbolize/store"
)

// frameIn returns a tombstone's frame at the mark in helper, and what is added to it.
func frameIn(t testing.TB, rest string) (frame, answer string) {
	return expand(t, "#00 pc «%08x gcc5.elf helper»  "+rest), expand(t, " => helper at «at helper»")
}

func served(find debugfind.FinderFunc) *report.Symbolizer {
	return &report.Symbolizer{Options: []objfile.Option{objfile.DebugDirs(), objfile.NoSearch(), objfile.Finders(find)}}
}

func fileOf(data []byte) *debugfind.File {
	return &debugfind.File{Reader: bytes.NewReader(data), Size: int64(len(data))}
}

func TestPaths(t *testing.T) {
	root := t.TempDir()
	apk := fixture.Zip(t, map[string]string{"lib/x86_64/liba.so": "clang5.elf", "lib/x86_64/libb.so": "gcc5.elf"})
	for name, data := range map[string][]byte{"base.apk": apk, "libx.so": fixture.Read(t, "gcc5.elf")} {
		if err := os.WriteFile(filepath.Join(root, name), data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	offset := bytes.Index(apk, fixture.Read(t, "gcc5.elf"))
	for rest, want := range map[string]error{
		"/libx.so":                          nil,
		"/libx.so (BuildId: «id gcc5.elf»)": nil,
		"/libx.so (BuildId: 51aa07)":        debugfind.ErrMismatch,
		"/absent.so":                        symbolize.ErrNotFound,
		fixture.Path(t, "gcc5.elf"):         symbolize.ErrNotFound, // outside the root
		"/base.apk!/lib/x86_64/libb.so":     nil,
		"/base.apk (offset 0x10)":           symbolize.ErrNotFound,
		"/libx.so!liby.so (offset 0x1000)":  symbolize.ErrNotFound,
		fmt.Sprintf("/base.apk!soname.so (offset %#x) (BuildId: «id gcc5.elf»)", offset): nil,
		fmt.Sprintf("/base.apk (offset %#x)", offset+0x1000):                             nil,
	} {
		frame, answer := frameIn(t, rest)
		s := &report.Symbolizer{Root: root}
		if got, summary := rewrite(t, s, frame); got != frame || summary.Unnamed != 1 {
			t.Errorf("a path was opened unasked: %s", got)
		}
		s.OpenPaths = true
		got, summary := rewrite(t, s, frame)
		if want == nil {
			expect(t, rest, withoutColumns(got), frame+answer)
		} else if got != frame || len(summary.Missing) != 1 || !errors.Is(summary.Missing[0].Err, want) || summary.Missing[0].TryAgain {
			t.Errorf("%s: got %q and %v, want %v", rest, got, summary, want)
		}
	}
}

func TestPathThatComesLate(t *testing.T) {
	text := expand(t, "#0 <null> <null> (a+0x«%x gcc5.elf helper») (BuildId: «id gcc5.elf»)\n"+
		"SUMMARY: ThreadSanitizer: data race ("+fixture.Path(t, "gcc5.elf")+"+0x«%x gcc5.elf helper») (BuildId: «id gcc5.elf»)\n")
	if got, summary := rewrite(t, &report.Symbolizer{OpenPaths: true}, text); summary.Frames != 2 || summary.Unnamed != 0 {
		t.Errorf("got %v for\n%s", summary, got)
	}
}

// flaky fails its reads once it is told to.
type flaky struct {
	io.ReaderAt
	broken atomic.Bool
}

var errDisk = errors.New("the disk is away")

func (f *flaky) ReadAt(p []byte, off int64) (int, error) {
	if f.broken.Load() {
		return 0, errDisk
	}
	return f.ReaderAt.ReadAt(p, off)
}

func TestFailuresAreNoLackOfSymbols(t *testing.T) {
	data := fixture.Read(t, "gcc5.elf")
	frame, _ := frameIn(t, "/libx.so (BuildId: «id gcc5.elf»)")
	broken := &flaky{ReaderAt: bytes.NewReader(data)}
	broken.broken.Store(true)
	for name, test := range map[string]struct {
		file     *debugfind.File
		err      error
		tryAgain bool
	}{
		"not there":     {},
		"another build": {file: fileOf(fixture.Read(t, "clang5.elf"))},
		"no binary":     {file: fileOf([]byte("just some text, and long enough for a header of any of the formats"))},
		"timeout":       {err: errDisk, tryAgain: true},
		"failed read":   {file: &debugfind.File{Reader: broken, Size: int64(len(data)), Path: "bucket/libx"}, tryAgain: true},
	} {
		_, summary := rewrite(t, served(func(context.Context, debugfind.Request) (*debugfind.File, error) { return test.file, test.err }), frame)
		if len(summary.Missing) != 1 || summary.Missing[0].TryAgain != test.tryAgain || summary.Missing[0].Module.Name != "libx.so" {
			t.Errorf("%s: got %+v", name, summary)
		}
	}
}

func TestKindsOfAddress(t *testing.T) {
	const name = "thumbv7a.elf" // its addresses differ from its offsets
	addr, outer := fixture.Mark(t, name, "outer"), fixture.Symbol(t, name, "outer")
	text := fixture.ELF(t, name).Section(".text")
	base := fixture.ELF(t, name).Progs[1].Vaddr
	module := report.Module{Identity: known(t, name, "").Identity}
	frames := []report.Frame{
		{Module: module, Addr: addr},
		{Module: module, Addr: addr + 3, Return: true},
		{Module: module, Kind: report.Relative, Addr: addr - base},
		{Module: module, Kind: report.FileOffset, Addr: addr - text.Addr + text.Offset},
		{Module: module, Kind: report.FromSymbol, Symbol: "outer", Addr: addr - outer.Value&^1},
		{Module: module, Kind: 99},
		{Addr: addr},
	}
	_, line := fixture.Line(t, "outer")
	for _, indexed := range []bool{false, true} {
		s := served(func(context.Context, debugfind.Request) (*debugfind.File, error) {
			return fileOf(fixture.Read(t, name)), nil
		})
		s.Store, s.Indexed = store.New(store.Cache(t.TempDir(), 1<<20)), indexed
		defer s.Store.Close()
		for round := range 2 {
			results, summary, err := s.Resolve(t.Context(), frames)
			if err != nil || summary.Frames != 7 || summary.Unnamed != 2 || !errors.Is(results[6].Err, report.ErrNoID) {
				t.Fatalf("round %d: got %v, %v and %v", round, results, summary, err)
			}
			for i, result := range results[:5] {
				if len(result.Frames) != 1 || result.Frames[0].Line != line {
					t.Errorf("frame %d: got %v, want line %d", i, result, line)
				}
			}
		}
		if stats := s.Store.Stats(); indexed && stats.Indexed != 1 || !indexed && stats.Opens != 1 {
			t.Errorf("indexed is %v, with %+v", indexed, stats)
		}
	}
}

// A report need not say which processor it is from.
func TestThumbReturnAddressWithOnlyAnID(t *testing.T) {
	const name = "thumbv7a.elf"
	frame := report.Frame{Addr: fixture.Mark(t, name, "outer") + 1, Return: true}
	frame.Module.BuildID = known(t, name, "").BuildID
	_, line := fixture.Line(t, "middle") // whose mark comes just before
	for _, indexed := range []bool{false, true} {
		s := served(func(context.Context, debugfind.Request) (*debugfind.File, error) {
			return fileOf(fixture.Read(t, name)), nil
		})
		s.Store, s.Indexed = store.New(store.Cache(t.TempDir(), 1<<20)), indexed
		defer s.Store.Close()
		results, _, err := s.Resolve(t.Context(), []report.Frame{frame})
		if err != nil || results[0].Err != nil || results[0].Frames[0].Line != line {
			t.Errorf("indexed is %v: got %v and %v, want line %d", indexed, results, err, line)
		}
	}
}

func TestThumbReturnAddressInMarkup(t *testing.T) {
	const name = "thumbv7a.elf"
	module := known(t, name, "app")
	text := fmt.Sprintf("{{{module:0:app:elf:%x}}}\n{{{mmap:0x0:0x10000000:load:0:rx:0x0}}}\n{{{bt:1:%#x:ra}}}\n",
		module.BuildID, fixture.Mark(t, name, "outer")+1)
	_, line := fixture.Line(t, "middle") // whose mark comes just before
	got, _ := rewrite(t, &report.Symbolizer{Known: []report.Module{module}}, text)
	_, frames, _ := strings.Cut(got, "#1")
	innermost, _, _ := strings.Cut(frames, "\n")
	if !strings.Contains(innermost, fmt.Sprintf(".c:%d:", line)) {
		t.Errorf("got %q, want line %d first", got, line)
	}
}

// batches notes the size of each batch.
type batches struct {
	symbolize.Resolver
	sizes *[]int
}

func (b batches) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	*b.sizes = append(*b.sizes, len(addrs))
	return symbolize.Batch(ctx, b.Resolver, addrs)
}

func TestOneBatchForAModule(t *testing.T) {
	var sizes []int
	s := symbolizer(t)
	s.Options = append(s.Options, objfile.EditChain(func(links []objfile.Link) []objfile.Link {
		miss := symbolize.Chain()
		return append([]objfile.Link{{Name: "counter", Resolver: batches{miss, &sizes}}}, links...)
	}))
	var text string
	for i := range 12 {
		text += fmt.Sprintf("#00 pc %x  /app\n%s\n", 0x1020+i, strings.Repeat("-", 50_000))
	}
	rewrite(t, s, text)
	expect(t, "batches", fmt.Sprint(sizes), "[12]")
}

func TestStreamAnswersBeforeItWaits(t *testing.T) {
	s := symbolizer(t)
	s.Stream = true
	src, in := io.Pipe()
	out, dst := io.Pipe()
	go func() {
		_, err := s.Rewrite(t.Context(), dst, src)
		dst.CloseWithError(err)
	}()
	defer in.Close()
	frame, answer := frameIn(t, "/app")
	lines := bufio.NewReader(out)
	for _, exchange := range [][2]string{{`{"level":"info"}`, ""}, {frame, answer}, {"Thread 1:", ""}} {
		fmt.Fprintln(in, exchange[0])
		got, _ := lines.ReadString('\n')
		expect(t, "line", withoutColumns(got), exchange[0]+exchange[1]+"\n")
	}
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, errDisk }

func TestErrorsOfTheWhole(t *testing.T) {
	s := symbolizer(t)
	frame, answer := frameIn(t, "/app")
	var out strings.Builder
	if _, err := s.Rewrite(t.Context(), &out, io.MultiReader(strings.NewReader(frame+"\ncut"), iotest.ErrReader(errDisk))); err != errDisk {
		t.Errorf("after a failed read: %v", err)
	}
	expect(t, "what was read", withoutColumns(out.String()), frame+answer+"\ncut")
	if _, err := s.Rewrite(t.Context(), failingWriter{}, strings.NewReader(frame)); err != errDisk {
		t.Errorf("after a failed write: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Rewrite(ctx, io.Discard, strings.NewReader(frame)); err != context.Canceled {
		t.Errorf("Rewrite after its context: %v", err)
	}
	if _, _, err := s.Resolve(ctx, make([]report.Frame, 1)); err != context.Canceled {
		t.Errorf("Resolve after its context: %v", err)
	}
}

func TestNamesStayText(t *testing.T) {
	s := symbolizer(t)
	s.Demangle = func(string) string { return "a\"\n\x1b[2J" }
	for name, sample := range samples {
		text, want := split(t, sample.text)
		got, _ := rewrite(t, s, text)
		if strings.Count(got, "\n") != strings.Count(want, "\n") || strings.Contains(got, "\x1b") {
			t.Errorf("%s: a name took over:\n%s", name, got)
		}
		if name == "ips" && !isJSON(got) {
			t.Errorf("no JSON:\n%s", got)
		}
	}
}

func isJSON(text string) bool {
	for d := json.NewDecoder(strings.NewReader(text)); ; {
		if err := d.Decode(new(json.RawMessage)); err != nil {
			return err == io.EOF
		}
	}
}

// A gauge is both ends of a rewrite, and notes the most that was held between them.
type gauge struct {
	src        io.Reader
	held, most int
}

func (g *gauge) Read(p []byte) (int, error) {
	n, err := g.src.Read(p)
	g.held += n
	g.most = max(g.most, g.held)
	return n, err
}

func (g *gauge) Write(p []byte) (int, error) {
	g.held -= len(p)
	return len(p), nil
}

func TestReportsThatNeverEnd(t *testing.T) {
	filler := strings.Repeat(strings.Repeat(" ", 4095)+"\n", 5000)
	for _, start := range []string{"{\n", "Thread 0:\n0 App 0x1000 0x0 + 4096\n"} {
		g := &gauge{src: strings.NewReader(start + filler)}
		if _, err := new(report.Symbolizer).Rewrite(t.Context(), g, g); err != nil || g.held != 0 || g.most > 17<<20 {
			t.Errorf("%q: %d bytes were held and %d lost, with error %v", start, g.most, g.held, err)
		}
	}
}

func TestLimitOfModules(t *testing.T) {
	var searches atomic.Int32
	s := served(func(_ context.Context, req debugfind.Request) (*debugfind.File, error) {
		if req.Kind == debugfind.Binary {
			searches.Add(1)
		}
		return nil, nil
	})
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, "#00 pc 10  /a.so (BuildId: %08x)\n", i+1)
	}
	_, summary := rewrite(t, s, text.String())
	if last := summary.Missing[len(summary.Missing)-1]; searches.Load() != 4096 || last.Frames != 5000-4096 || last.TryAgain {
		t.Errorf("%d searches, and at last %+v", searches.Load(), last)
	}
}

func TestLongLineOfJSON(t *testing.T) {
	text, want := split(t, samples["ips"].text)
	pad := strings.NewReplacer(`"asi"`, `"pad":"`+strings.Repeat("x", 2<<20)+`","asi"`)
	if got, _ := rewrite(t, symbolizer(t), pad.Replace(text)); got != pad.Replace(want) {
		t.Error("the output differs")
	}
}

// checkAnyText has what holds for every input.
func checkAnyText(t *testing.T, s *report.Symbolizer, text string) {
	got, summary := rewrite(t, s, text)
	if isJSON(text) && strings.HasPrefix(text, "{") && !isJSON(got) && !strings.Contains(text, "{{{") {
		t.Errorf("%q became %q, which is no JSON", text, got)
	}
	if summary.Frames == summary.Unnamed && got != text && !strings.Contains(strings.ReplaceAll(text, "\x00", ""), "{{{symbol") {
		t.Errorf("%q became %q, though nothing was named", text, got)
	}
	if _, err := s.FilterMarkup(t.Context(), io.Discard, strings.NewReader(text), nil); err != nil {
		t.Error(err)
	}
}

func sharing(t testing.TB) *report.Symbolizer {
	s := symbolizer(t)
	s.Store = store.New()
	t.Cleanup(func() { s.Store.Close() })
	return s
}

func TestSplicedReports(t *testing.T) {
	s, random := sharing(t), rand.New(rand.NewPCG(1, 2))
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(samples)) {
		text, _ := split(t, samples[name].text)
		texts = append(texts, text)
	}
	for range 500 {
		a, b := texts[random.IntN(len(texts))], texts[random.IntN(len(texts))]
		cut := random.IntN(len(a))
		checkAnyText(t, s, a[:cut]+b[random.IntN(len(b)):])
		checkAnyText(t, s, a[:cut]+a[cut+1:])
	}
}

func FuzzRewrite(f *testing.F) {
	for _, sample := range samples {
		text, _ := split(f, sample.text)
		f.Add(text)
	}
	s := sharing(f)
	f.Fuzz(func(t *testing.T, text string) { checkAnyText(t, s, text) })
}

func BenchmarkRewrite(b *testing.B) {
	texts := map[string]string{"other text": strings.Repeat("Jan 12 10:04:05 host app[42]: served /cart?id=17 in 12 ms\n", 1000)}
	for _, name := range []string{"tombstone", "sanitizer", "ips"} {
		texts[name], _ = split(b, samples[name].text)
	}
	for name, text := range texts {
		b.Run(name, func(b *testing.B) {
			s := sharing(b)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				rewrite(b, s, text)
			}
		})
	}
}

func TestKernelIDThatComesLate(t *testing.T) {
	text := expand(t, "WARNING: CPU: 0 PID: 1 at a.c:1 fail+0x0/0x3\nCPU: 0 PID: 1 Comm: init Not tainted 6.1.0 #2 «id gcc5.elf»\n")
	got, _ := rewrite(t, symbolizer(t), text)
	expect(t, "output", withoutColumns(got), strings.Replace(text, "\n", expand(t, " => fail at «at fail»\n"), 1))
}
