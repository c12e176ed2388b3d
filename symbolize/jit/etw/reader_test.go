package etw

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/quick"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

func load(time u64) []byte { return eventBytes(nodeLoad(time, time*16, fmt.Sprint("f", time))) }

// drain returns the times of r's records, and what ended them.
func drain(r *Reader) (times []u64, err error) {
	for {
		record, err := r.Next()
		if err != nil {
			return times, err
		}
		times = append(times, record.Time)
	}
}

func wantTimes(t *testing.T, r *Reader, end error, want ...u64) {
	t.Helper()
	if got, err := drain(r); !slices.Equal(got, want) || !errors.Is(err, end) {
		t.Errorf("got %v and %v, want %v and %v", got, err, want, end)
	}
}

func mixedFile(f form) []byte {
	narrow, _ := Encoder{WordSize: 4, PID: 8}.Add(0x500, 4, "Script:narrow")
	return f.file(
		f.buffer(eventBytes(at(20, Encoder{PID: 7}.Move(0x100, 0x200))), eventBytes(at(21, narrow))),
		f.buffer(
			kernelBytes(5, 36, 9, make([]byte, 21)),
			pad(pack(0, u16(12), u16(0x9013), u64(0))), // WPP
			eventBytes(rec(GUID{Data1: 1}, 9, 8, "other")),
			eventBytes(nodeLoad(10, 0x100, "f"), []byte("schema"), make([]byte, 24)),
			kernelBytes(3, 1, 30, pack(8, ptr(1), u32(8), u32(4))), // process 8 starts anew
		),
	)
}

func TestReadETL(t *testing.T) {
	for _, f := range forms {
		tr := NewTracker(jit.History(10))
		if err := tr.ReadETL(iotest.HalfReader(bytes.NewReader(mixedFile(f)))); err != nil {
			t.Fatal(err)
		}
		wantProblems(t, tr.Problems())
		wantName(t, tr.At(7, 19), 0x100, "f")
		wantName(t, tr.Map(7), 0x200, "f")
		wantName(t, tr.At(8, 29), 0x503, "narrow")
		wantName(t, tr.Map(8), 0x503, miss)
	}
}

func TestDetectAndRefuse(t *testing.T) {
	for _, f := range forms {
		if file := mixedFile(f); !Detect(file[:min(len(file), 4096)]) {
			t.Errorf("a %s file is not detected", f)
		}
	}
	for _, other := range []string{"", "DTiJ", strings.Repeat("1000 20 f\n", 50), string(make([]byte, 4096))} {
		err := NewTracker().ReadETL(strings.NewReader(other))
		if Detect([]byte(other)) || !errors.As(err, new(*symbolize.DamageError)) {
			t.Errorf("%.20q is taken for a trace: %v", other, err)
		}
	}
}

func TestReadErrorLosesNothing(t *testing.T) {
	broken, tr := errors.New("broken"), NewTracker()
	if err := tr.ReadETL(io.MultiReader(bytes.NewReader(mixedFile(fixed)), iotest.ErrReader(broken))); err != broken {
		t.Errorf("got %v", err)
	}
	wantName(t, tr.Map(7), 0x200, "f")
}

func TestCutBufferWaitsForItsRest(t *testing.T) {
	for _, f := range forms {
		whole, last := f.file(f.buffer(load(1), load(2))), f.buffer(load(3))
		for cut := 1; cut < len(last); cut += 1 + cut/100*cut {
			file := bytes.NewBuffer(slices.Concat(whole, last[:cut]))
			tr := NewTracker()
			if err := tr.ReadETL(bytes.NewReader(file.Bytes())); err != nil {
				t.Fatal(err)
			}
			wantName(t, tr.Map(7), 32, "f2")
			wantProblems(t, tr.Problems(), fmt.Sprintf("ends %d bytes into a buffer", cut))

			r := NewReader(file)
			wantTimes(t, r, io.ErrUnexpectedEOF, 1, 2)
			wantTimes(t, r, io.ErrUnexpectedEOF)
			file.Write(last[cut:])
			wantTimes(t, r, io.EOF, 3)
			wantProblems(t, r.Problems())
		}
	}
}

func patch(b []byte, offset int, value any) []byte {
	copy(b[offset:], pack(0, value))
	return b
}

func TestDamageSpoilsOnlyItsPart(t *testing.T) {
	first := u32(len(load(2)))
	for _, c := range []struct {
		form    form
		buffer  []byte
		kept    int // of the damaged buffer's loads
		problem string
	}{
		{fixed, fixed.buffer(eventBytes(at(2, rec(NodeProvider, 9, 8))), load(3)), 1, "too short"},
		{fixed, fixed.buffer(patch(eventBytes(nodeLoad(2, 1, "f"), []byte{1}), 86, u16(999)), load(3)), 1, "extended data"},
		{fixed, fixed.buffer(load(2), patch(load(3), 0, u16(0))), 1, "a record's size is 0"},
		{fixed, fixed.buffer(load(2), patch(load(3), 0, u16(9999))), 1, "a record's size is 9999"},
		{fixed, patch(fixed.buffer(load(2)), 0, u32(5)), 1, "a buffer's size is 5"},
		{fixed, patch(fixed.buffer(load(2)), 0x30, u32(1<<20)), 0, "claims to hold"},
		{fixed, patch(fixed.buffer(load(2)), 0x34, u16(0x60)), 0, "before the start"},
		{compressed, patch(compressed.buffer(load(2)), 0x30, u32(1<<25)), 0, "claims to hold"},
		{compressed, patch(compressed.buffer(load(2)), 0x30, 72+2*first), 1, "ends early"},
	} {
		f, tr := c.form, NewTracker()
		file := f.file(f.buffer(load(1)), c.buffer, f.buffer(load(9)))
		if f == fixed {
			file = append(file, make([]byte, testBufferSize)...) // set aside and never used
		}
		if err := tr.ReadETL(bytes.NewReader(file)); err != nil {
			t.Fatal(err)
		}
		wantProblems(t, tr.Problems(), c.problem)
		if got := tr.Map(7).Len(); got != 2+c.kept {
			t.Errorf("%s: %d methods, want %d", c.problem, got, 2+c.kept)
		}
	}
}

func TestLostBufferBoundary(t *testing.T) {
	f := compressed
	r := NewReader(bytes.NewReader(f.file(f.buffer(load(1)), patch(f.buffer(load(2)), 0, u32(1<<31)))))
	times, err := drain(r)
	d, ok := errors.AsType[*symbolize.DamageError](err)
	if want := u64(len(f.file()) + 72 + len(load(1))); !ok || d.Offset != want || !slices.Equal(times, []u64{1}) {
		t.Errorf("got %v and %v, want one record and damage at %#x", times, err, want)
	}
}

func TestRecordsComeInOrder(t *testing.T) {
	if err := quick.Check(func(processors [][]uint8) bool {
		var buffers [][]byte
		var want []u64
		for _, times := range processors {
			var records [][]byte
			for _, time := range times[:len(times)/4] {
				records, want = append(records, load(u64(time))), append(want, u64(time))
			}
			buffers = append(buffers, compressed.buffer(records...))
		}
		slices.Sort(want)
		r := NewReader(bytes.NewReader(compressed.file(buffers...)))
		got, err := drain(r)
		return slices.Equal(got, want) && err == io.EOF && len(r.Problems()) == 0
	}, quickConfig(30)); err != nil {
		t.Error(err)
	}
}

func TestWindowBoundsWhatWaits(t *testing.T) {
	f := compressed
	var buffers [][]byte
	for i := range u64(200) {
		buffers = append(buffers, f.buffer(load(10+i^1))) // neighbours are swapped
	}
	r := NewReader(bytes.NewReader(f.file(append(buffers, f.buffer(load(1)))...)))
	r.Window = 1000
	var times []u64
	for record, err := r.Next(); err == nil; record, err = r.Next() {
		if times = append(times, record.Time); len(r.waiting) > 10 {
			t.Fatalf("%d records wait", len(r.waiting))
		}
	}
	wantProblems(t, r.Problems(), "too late")
	if len(times) != 201 || !slices.IsSorted(slices.DeleteFunc(times, func(time u64) bool { return time == 1 })[:200]) {
		t.Errorf("got %v", times)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(mixedFile(compressed))
	body := slices.Concat(load(2), eventBytes(clrMethod(CLRProvider, 143, 1, 2, "A", "b"), []byte{1}))
	f.Add(compressed.file(withHeader(body, u32(72+len(body)), 0)))
	f.Fuzz(func(t *testing.T, file []byte) {
		r := NewReader(bytes.NewReader(file))
		times, _ := drain(r)
		if len(r.Problems()) == 0 && !slices.IsSorted(times) {
			t.Errorf("out of order: %v", times)
		}
		tr := NewTracker(jit.History(4))
		if err := tr.ReadETL(bytes.NewReader(file)); (err == nil) != Detect(file) {
			t.Errorf("Detect says %v, and reading gives %v", Detect(file), err)
		}
		for _, pid := range tr.PIDs() {
			for code := range tr.Map(pid).All() {
				wantName(t, tr.Map(pid), code.Start+code.Size-1, code.Name)
				for _, time := range times[:min(len(times), 8)] {
					tr.At(pid, time).Resolve(nil, code.Start)
				}
			}
		}
	})
}

// BenchmarkReadETL reads 100,000 loads, with the buffers of four processors.
func BenchmarkReadETL(b *testing.B) {
	for _, f := range forms {
		var buffers [][]byte
		for i := range u64(400) {
			var records [][]byte
			for j := range u64(250) {
				time := i/4*1000 + j*4 + i%4
				records = append(records, eventBytes(at(time, clrMethod(CLRProvider, 143, time*64, 64, "System.Collections.List", fmt.Sprint("Method", time)))))
			}
			buffers = append(buffers, f.buffer(records...))
		}
		file := f.file(buffers...)
		b.Run(string(f), func(b *testing.B) {
			b.SetBytes(int64(len(file)))
			b.ReportAllocs()
			for b.Loop() {
				tr := NewTracker()
				if err := tr.ReadETL(bytes.NewReader(file)); err != nil || tr.Map(7).Len() != 100000 {
					b.Fatal(err, tr.Problems())
				}
			}
			b.ReportMetric(100000*float64(b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
