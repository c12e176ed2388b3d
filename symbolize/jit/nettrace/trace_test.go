package nettrace_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/nettrace"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// echo gives the module's path as the file, the method's row as the line, and the IL offset as the column.
var echo = nettrace.Lines(func(path string, _ [16]byte) (symbolize.Resolver, error) {
	return symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		return append(dst, symbolize.Frame{File: path, Line: int(addr >> 32 & 0xffffff), Column: int(addr & 0xffffff)}), nil
	}), nil
})

func read(t testing.TB, data []byte, opts ...nettrace.Option) *nettrace.Trace {
	t.Helper()
	trace, err := nettrace.Read(bytes.NewReader(data), append(opts, echo)...)
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

func describe(frames ...symbolize.Frame) string {
	var parts []string
	for _, f := range frames {
		if f.File != "" {
			f.Function += fmt.Sprintf(" %s:%d+%d", f.File, f.Line, f.Column)
		}
		parts = append(parts, f.Function)
	}
	return strings.Join(parts, " < ")
}

func samples(trace *nettrace.Trace) (all []string) {
	for s := range trace.Samples() {
		all = append(all, fmt.Sprintf("%d: %s", s.Count, describe(s.Stack...)))
	}
	return all
}

func wantSamples(t *testing.T, trace *nettrace.Trace, want ...string) {
	t.Helper()
	if got := samples(trace); !slices.Equal(got, want) {
		t.Errorf("got the samples %q, want %q", got, want)
	}
}

func wantProblems(t *testing.T, trace *nettrace.Trace, want ...string) {
	t.Helper()
	if !slices.EqualFunc(trace.Problems(), want, func(err error, part string) bool { return strings.Contains(err.Error(), part) }) {
		t.Errorf("got the problems %v, want %q", trace.Problems(), want)
	}
}

func wantFrames(t *testing.T, r symbolize.Resolver, want map[uint64]string) {
	t.Helper()
	for addr, want := range want {
		if frames, err := r.Resolve(nil, addr); describe(frames...) != want {
			t.Errorf("at %#x: got %q, %v; want %q", addr, describe(frames...), err, want)
		}
	}
}

func eachForm(t *testing.T, test func(*testing.T, form)) {
	for _, f := range forms {
		t.Run(fmt.Sprint(f), func(t *testing.T) { test(t, f) })
	}
}

// In story, New takes the place of Old, and only the rundown knows Main. The samples
// stand before the loads, as those of another thread may.
func story(f form) []byte {
	stack := []uint64{0x1010, 0x2010}
	b := newTrace(f).stacks(stack).events(sample(5, 1), sample(20, 1), sample(21, 1), sample(50, 1))
	b.events(
		event{kind: other, time: 1, thread: 1, payload: []byte{1}, sorted: true},
		module(moduleLoaded, 2, "a.dll"),
		method(loaded, 10, 1, 0x1000, "Old"), ilMap(mapped, 10, 1, []int32{0, 7}, []uint32{0, 0x10}),
		method(unloaded, 30, 1, 0x1000, "Old"),
		method(loaded, 40, 2, 0x1000, "New"))
	b.sequencePoint(1).stacks([]uint64{0x2010}, stack).events(sample(60, 2), sample(61, 1))
	return b.events(
		method(listed, 70, 2, 0x1000, "New"),
		ilMap(mapListed, 71, 3, []int32{3, 9}, []uint32{0, 0x10}), method(listed, 71, 3, 0x2000, "Main"),
		module(moduleListed, 72, "a.dll")).end()
}

func TestCodeAndSamples(t *testing.T) {
	eachForm(t, func(t *testing.T, f form) {
		trace := read(t, story(f), nettrace.History(10))
		wantProblems(t, trace)
		wantSamples(t, trace, "1:  < C.Main a.dll:3+3", "2: C.Old a.dll:1+7 < C.Main a.dll:3+3", "2: C.New < C.Main a.dll:3+3", "1: C.Main a.dll:3+9")
		wantFrames(t, trace.At(pid, 5), map[uint64]string{0x1000: "", 0x2000: "C.Main a.dll:3+3"})
		wantFrames(t, trace.At(pid, 29), map[uint64]string{0x1000: "C.Old a.dll:1+0"})
		wantFrames(t, trace.At(pid, 45), map[uint64]string{0x1000: "C.New"})
		wantFrames(t, trace.At(pid+1, 45), map[uint64]string{0x1000: ""})
		hits, misses := []uint64{0x1000, 0x20ff}, []uint64{0xfff, 0x2100}
		resolvertest.Check(t, trace.At(pid, 45), hits, misses)
		resolvertest.CheckNoAllocs(t, trace.Map(pid), append(hits, misses...))
	})
}

func TestILMaps(t *testing.T) {
	const none, prolog, epilog = -1, -2, -3
	rewritten := ilMap(mapped, 5, 2, []int32{1}, []uint32{0})
	rewritten.payload = append(rewritten.payload, pack(uint64(1))...)
	trace := read(t, newTrace(forms[0]).events(
		module(moduleLoaded, 1, "a.dll"),
		method(loaded, 2, 1, 0x1000, "F"),
		ilMap(mapped, 3, 1, []int32{prolog, prolog, 4, 5, 6, epilog, epilog, none}, []uint32{0, 0x60, 0x10, 0x10, 0x30, 0x30, 0x40, 0x20}),
		method(loaded, 4, 2, 0x2000, "Rewritten"), rewritten,
		method(loaded, 6, 3, 0x3000, "Unmapped"), ilMap(mapped, 7, 4, []int32{1}, []uint32{0}),
		module(moduleUnloaded, 8, "a.dll"), module(moduleLoaded, 9, "b.dll"),
		method(loaded, 10, 1, 0x4000, "G"), ilMap(mapped, 11, 1, []int32{2}, []uint32{0}),
		method(loaded, 12, 5, 0x5000, "Huge"), ilMap(mapped, 13, 5, make([]int32, 7000), make([]uint32, 7000)),
	).end())
	wantFrames(t, trace.Map(pid), map[uint64]string{
		0x1000: "C.F a.dll:1+0", 0x101f: "C.F a.dll:1+5", 0x1020: "C.F", 0x1030: "C.F a.dll:1+6", 0x1040: "C.F", 0x1060: "C.F",
		0x2000: "C.Rewritten", 0x3000: "C.Unmapped", 0x4000: "C.G b.dll:1+2", 0x5000: "C.Huge",
	})
}

func TestDroppedEvents(t *testing.T) {
	eachForm(t, func(t *testing.T, f form) {
		dropped := event{thread: 1, dropped: true}
		// The map is that of a second tier, whose load was dropped.
		trace := read(t, newTrace(f).events(
			module(moduleLoaded, 1, "a.dll"), method(loaded, 2, 1, 0x1000, "F"), dropped, dropped,
			ilMap(mapped, 5, 1, []int32{1}, []uint32{0}), dropped,
		).sequencePoint(1).end())
		wantProblems(t, trace, "3 events are missing")
		wantFrames(t, trace.Map(pid), map[uint64]string{0x1000: "C.F"})
	})
}

func TestSeveralProcesses(t *testing.T) {
	row := pack(varint(5), byte(1), utf8("worker"), byte(4), utf8("k"), utf8("v"), byte(3), varint(900), byte(2), varint(777))
	theirs := method(loaded, 2, 1, 0x1000, "Theirs")
	theirs.thread = 5
	b := newTrace(form{6, 8, true}).block(6, "", pack(uint16(len(row)), row)).events(method(loaded, 1, 1, 0x1000, "Ours"), theirs)
	trace := read(t, b.block(7, "", pack(varint(5), varint(1))).end())
	wantProblems(t, trace)
	wantFrames(t, trace.Map(pid), map[uint64]string{0x1000: "C.Ours"})
	wantFrames(t, trace.Map(777), map[uint64]string{0x1000: "C.Theirs"})
	if got := trace.PIDs(); !slices.Equal(got, []uint32{pid, 777}) {
		t.Errorf("got the processes %v", got)
	}
}

func TestEveryCutAnswersForWhatCameBefore(t *testing.T) {
	eachForm(t, func(t *testing.T, f form) {
		first := method(loaded, 1, 1, 0x1000, "F")
		data := newTrace(f).events(first, method(loaded, 2, 2, 0x2000, "G")).end()
		whole := bytes.Index(data, first.payload) + len(first.payload)
		for size := range data {
			trace, err := nettrace.Read(bytes.NewReader(data[:size]))
			if err == nil && len(trace.Problems()) == 1 {
				err = trace.Problems()[0]
			}
			if d, ok := errors.AsType[*symbolize.DamageError](err); !ok || d.Offset != uint64(size) || !strings.Contains(d.Cause, "cut short") {
				t.Fatalf("cut at %#x: got %v", size, err)
			}
			if size >= whole {
				wantFrames(t, trace.At(pid, 9), map[uint64]string{0x1000: "C.F"})
			}
		}
	})
}

func TestDamageSpoilsOneBlock(t *testing.T) {
	eachForm(t, func(t *testing.T, f form) {
		short := func(kind int) func(*builder) {
			return func(b *builder) { b.events(event{kind: kind, thread: 1, payload: []byte{1}}) }
		}
		for cause, spoil := range map[string]func(*builder){
			"passes the end of its block": func(b *builder) { b.block(2, "EventBlock", append(b.encode(nil), 0x80, 0, 9)) },
			"has a header of 2":           func(b *builder) { b.block(2, "EventBlock", pack(uint16(2), [30]byte{})) },
			"stack 1 is not whole":        func(b *builder) { b.block(5, "StackBlock", pack([]uint32{1, 1 << 31, 1 << 31})) },
			"stack 8, which":              func(b *builder) { b.events(sample(1, 8)) },
			"list of threads":             func(b *builder) { b.block(4, "SPBlock", bytes.Repeat([]byte{0xfc}, 20)) },
			"no metadata":                 short(77),
			"1 bytes is too short":        short(loaded),
			"an IL map":                   short(mapped),
			"of a module":                 short(moduleLoaded),
			"a sample of":                 short(sampled),
		} {
			b := newTrace(f)
			spoil(b)
			trace := read(t, b.events(method(loaded, 5, 1, 0x1000, "F")).end())
			wantProblems(t, trace, cause)
			wantFrames(t, trace.Map(pid), map[uint64]string{0x1000: "C.F"})
		}
	})
}

func TestZerosAreNotTheEnd(t *testing.T) {
	wantProblems(t, read(t, append(newTrace(form{6, 8, true}).data, make([]byte, 100)...)), "mark of the end")
	wantProblems(t, read(t, append(newTrace(form{4, 8, true}).data, make([]byte, 100)...)), "the tag 0")
}

func TestRefusals(t *testing.T) {
	broken := errors.New("the disk fails")
	for cause, r := range map[string]io.Reader{
		"in place of":     strings.NewReader("something else entirely"),
		"version 7":       bytes.NewReader(pack([]byte("Nettrace"), []uint32{0, 7, 0})),
		"version 3":       bytes.NewReader(newTrace(form{3, 8, true}).end()),
		"pointer size is": bytes.NewReader(newTrace(form{6, 0, true}).end()),
		broken.Error():    io.MultiReader(bytes.NewReader(newTrace(forms[0]).data), iotest.ErrReader(broken)),
	} {
		if _, err := nettrace.Read(r); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
}

func longTrace(periods int) []byte {
	b := newTrace(forms[0]).events(method(loaded, 1, 1, 0x1000, "F"))
	for period := range periods {
		events := make([]event, 1000)
		for i := range events {
			events[i] = sample(2+period*len(events)+i, 1)
		}
		b.stacks([]uint64{0x1010}).events(events...).sequencePoint(2)
	}
	return b.end()
}

func TestMemoryDoesNotGrowWithSamples(t *testing.T) {
	data := longTrace(100)
	trace, held := costtest.Held(func() *nettrace.Trace { return read(t, data) })
	wantSamples(t, trace, "100000: C.F")
	if held > 100_000 {
		t.Errorf("100,000 samples of one stack hold %d bytes", held)
	}
}

// Each load makes the next sample of a long stack a new one.
func TestBudget(t *testing.T) {
	b := newTrace(forms[0]).stacks(slices.Repeat([]uint64{0x1010}, 20_000))
	var events []event
	for i := range 2000 {
		events = append(events, method(loaded, 2*i, 1, 0x1000, "F"), sample(2*i+1, 1))
	}
	if problems := read(t, b.events(events...).end()).Problems(); len(problems) != 1 || !errors.Is(problems[0], symbolize.ErrBudget) {
		t.Errorf("got the problems %v", problems)
	}
}

// However the bytes arrive, the result is the same.
func checkAny(t *testing.T, data []byte) {
	whole, err := nettrace.Read(bytes.NewReader(data), echo)
	if err != nil {
		if !symbolize.IsPermanent(err) {
			t.Fatalf("%v does not blame the input", err)
		}
		return
	}
	piecemeal, err := nettrace.Read(iotest.OneByteReader(bytes.NewReader(data)), echo)
	if err != nil || !slices.Equal(samples(whole), samples(piecemeal)) {
		t.Fatalf("read byte by byte, it differs, with the error %v", err)
	}
}

func TestDamagedAtRandom(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, f := range forms {
		sound := story(f)
		for range 300 {
			data := slices.Clone(sound)
			for range 1 + random.IntN(3) {
				data[random.IntN(len(data))] = byte(random.Uint32())
			}
			checkAny(t, data)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, each := range forms {
		f.Add(story(each))
	}
	f.Fuzz(checkAny)
}

func BenchmarkSamples(b *testing.B) {
	data := longTrace(100)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		read(b, data)
	}
}
