package wasmdebug

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// longSourceMap puts middleCall on line 7 of a.c, and has n more mappings and names.
func longSourceMap(n int) []byte {
	return fmt.Appendf(nil, `{"version":3,"sources":["a.c"],"names":["x"%s],"mappings":"%s%s"}`,
		strings.Repeat(`,"a name of some length"`, n), segment(middleCall, 0, 6, 0), strings.Repeat(","+segment(1000, 0, 0, 0), n))
}

// longSymbolMap names each of the three functions many times over.
func longSymbolMap(n int) (text []byte) {
	for i := range n {
		text = fmt.Appendf(text, "%d:f%d\n", i%3, i)
	}
	return text
}

func symbols(data []byte) Option { return SymbolMap(wasmmap.SymbolMapFromBytes(data)) }

func TestEachFileIsGrantedOnceAsStored(t *testing.T) {
	module, debug := read(t, "stripped.wasm"), read(t, "debug-only.wasm")
	sourceMap, symbolMap := gzipped(longSourceMap(1000)), gzipped(longSymbolMap(1000))
	shared := symbols(symbolMap)
	for range 2 { // the second module finds the symbol map parsed
		m := open(t, module, DebugFile(given(debug)), SourceMap(given(sourceMap)), shared)
		wantProblems(t, m)
		wantProblems(t, m)
		stored := len(module) + len(debug) + len(sourceMap) + len(symbolMap)
		equal(t, budget.Of(m).MemoryLimit(), budget.New(int64(stored), 0).MemoryLimit())
		equal(t, budget.Of(m).Borrowed(), 0)
	}
}

func TestSourcesShareTheBudget(t *testing.T) {
	const limit = 16 << 20
	module := read(t, "stripped.wasm")
	sourceMap := SourceMap(given(longSourceMap(60_000)))                                                                // keeps over 3 MB
	text := gzipped(append([]byte("0:f0\n2:run\n"), bytes.Repeat([]byte("1:"+strings.Repeat("f", 997)+"\n"), 7000)...)) // 7 MB, and as much for strings
	wantProblems(t, open(t, module, Budget(2*limit), sourceMap, symbols(text)))
	wantProblems(t, open(t, module, Budget(limit), sourceMap))
	wantProblems(t, open(t, module, Budget(limit), symbols(text)))

	shared := wasmmap.SymbolMapFromBytes(text)
	m := open(t, module, Budget(limit), sourceMap, SymbolMap(shared))
	wantProblems(t, m, symbolize.ErrBudget)
	equal(t, resolve(t, m, middleCall)[0].Line, 7)
	equal(t, resolve(t, shared, 0)[0].Function, "f0") // one module's refusal is not the map's
}

func TestBudgetCanBeRaised(t *testing.T) {
	text := slices.Concat(gzipped([]byte("0:f0\n2:run\n")), bytes.Repeat(gzipped(bytes.Repeat([]byte("1:"+strings.Repeat("f", 1021)+"\n"), 1024)), 60))
	wantProblems(t, open(t, read(t, "stripped.wasm"), symbols(text)), symbolize.ErrBudget)
	wantProblems(t, open(t, read(t, "stripped.wasm"), symbols(text), Budget(256<<20)))
}

func TestDenseMapsAreRefused(t *testing.T) {
	dense := func(before, item, after string) []byte { // 15 MiB of text in about 30 KB
		member := gzipped(bytes.Repeat([]byte(item), 1<<20/len(item)))
		return slices.Concat(gzipped([]byte(before)), bytes.Repeat(member, 15), gzipped([]byte(after)))
	}
	for name, opt := range map[string]Option{
		"mappings": SourceMap(given(dense(`{"mappings":"C`, ",C", `"}`))),
		"sources":  SourceMap(given(dense(`{"mappings":"","sources":[""`, `,""`, `]}`))),
		"fields":   SourceMap(given(dense(`{"mappings":""`, `,"":0`, `}`))),
		"lines":    symbols(dense("", "2:a\n1:b\n", "")),
		"object":   symbols(dense(`{"0":"f",`, `2:"a",1:"b",`, "}")),
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, read(t, "names.wasm"), opt)
			wantProblems(t, m, symbolize.ErrBudget)
			equal(t, resolve(t, m, middleCall)[0].Function, middleName)
			equal(t, m.Memory() < 100_000, true)
		})
	}
}

func TestHolesEarnNoBudget(t *testing.T) {
	const size = 200 << 20
	file, err := os.Create(filepath.Join(t.TempDir(), "symbols"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if file.Truncate(size) != nil || regular.Stored(file, size) != 0 {
		t.Skip("this file system has no holes")
	}
	taken := allocated(func() { _, err = wasmmap.SymbolMapFromPath(file.Name()).Resolve(nil, 0) })
	if !errors.Is(err, symbolize.ErrBudget) || taken > 1<<20 {
		t.Errorf("got %v after allocating %d bytes", err, taken)
	}
}

func TestListingIsLimitedByTheBudget(t *testing.T) {
	var last symbolize.Range
	for last = range symbolize.Ranges(open(t, read(t, "names.wasm"), Budget(4)), 0, math.MaxUint64) {
	}
	if !errors.Is(last.Err, symbolize.ErrBudget) || last.End != math.MaxUint64 {
		t.Errorf("the last range is %+v", last)
	}
}

func TestUnsupportedIsNoDamage(t *testing.T) {
	problem := func(module []byte, opts ...Option) error {
		m, err := New(module, opts...)
		if err != nil {
			return err
		}
		return errors.Join(m.Problems()...)
	}
	names, component := read(t, "names.wasm"), []byte("\x00asm\x0d\x00\x01\x00")
	for name, err := range map[string]error{
		"component":          problem(component),
		"later version":      problem([]byte("\x00asm\x02\x00\x00\x00")),
		"compact imports":    problem(append([]byte(header), wasmSection(2, []byte("\x01\x01m\x00\x7f\x00"))...)),
		"component as DWARF": problem(names, DebugFile(given(component))),
		"source map 4":       problem(names, SourceMap(given([]byte(`{"version":4,"mappings":[]}`)))),
		"index map":          problem(names, SourceMap(given([]byte(`{"version":3,"sections":[]}`)))),
	} {
		_, damaged := errors.AsType[*symbolize.DamageError](err)
		if damaged || !errors.Is(err, errors.ErrUnsupported) || !symbolize.IsPermanent(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// A countdown is a context that ends once it has been asked so many times.
type countdown struct {
	context.Context
	cancel func()
	left   atomic.Int64
}

func newCountdown(n int) *countdown {
	c := new(countdown)
	c.Context, c.cancel = context.WithCancel(context.Background())
	c.left.Store(int64(n))
	return c
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

// Wherever a context ends, the batch fails or is right, and nothing is spoiled.
func TestContextEndsAnywhere(t *testing.T) {
	stripped, program := read(t, "stripped.wasm"), buildGo(t, "wasip1")
	var reads int
	counted := func(data []byte) func() ([]byte, error) {
		return func() ([]byte, error) { reads++; return data, nil }
	}
	sourceMap, symbolMap := gzipped(longSourceMap(50_000)), gzipped(longSymbolMap(200_000))
	for name, c := range map[string]struct {
		open        func() *Module
		leastChecks int
	}{
		"debug file": {func() *Module { return open(t, stripped, DebugFile(counted(read(t, "debug-only.wasm")))) }, 2},
		"source map": {func() *Module { return open(t, stripped, SourceMap(counted(sourceMap))) }, 30},
		"symbol map": {func() *Module { return open(t, stripped, symbols(symbolMap)) }, 30},
		"Go":         {func() *Module { return open(t, program) }, 10},
	} {
		t.Run(name, func(t *testing.T) {
			fresh := c.open()
			offsets := callsOf(t, fresh.wasm)[:2]
			want, _ := symbolize.Batch(t.Context(), fresh, offsets)
			m, checks := c.open(), 0
			reads = 0
			for ; ; checks += 1 + checks/4 {
				got, err := symbolize.Batch(newCountdown(checks), m, offsets)
				if err == nil {
					equal(t, fmt.Sprint(got), fmt.Sprint(want))
					break
				}
				if !errors.Is(err, context.Canceled) {
					t.Fatal(err)
				}
			}
			if checks < c.leastChecks || reads > 1 {
				t.Errorf("%d looks at the context, and %d reads", checks, reads)
			}
			equal(t, budget.Of(m).MemoryLimit(), budget.Of(fresh).MemoryLimit())
			wantProblems(t, m)
		})
	}
}

func TestEndedContextGivesNoLesserAnswer(t *testing.T) {
	m := open(t, read(t, "names.wasm"), SourceMap(given(longSourceMap(1))))
	ended := symbolize.WithContext(newCountdown(0), m)
	if _, err := ended.Resolve(nil, middleCall); !errors.Is(err, context.Canceled) {
		t.Errorf("a lookup gave %v", err)
	}
	var errs []error
	for r := range symbolize.Ranges(ended, 0, math.MaxUint64) {
		errs = append(errs, r.Err)
	}
	if len(errs) != 1 || !errors.Is(errs[0], context.Canceled) {
		t.Errorf("a listing gave %v", errs)
	}
	equal(t, resolve(t, m, middleCall)[0].Line, 7)
}

func TestMemoryIsNearTheHeap(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	stripped, program := read(t, "stripped.wasm"), buildGo(t, "wasip1")
	longNames := gzipped([]byte(`{"mappings":"","sources":["a"` + strings.Repeat(`,"`+strings.Repeat("n", 1000)+`"`, 3000) + "]}"))
	sourceMap, symbolMap := gzipped(longSourceMap(50_000)), gzipped(longSymbolMap(200_000))
	for name, open := range map[string]func() *Module{
		"source map": func() *Module { return open(t, stripped, SourceMap(given(sourceMap))) },
		"long names": func() *Module { return open(t, stripped, SourceMap(given(longNames))) },
		"symbol map": func() *Module { return open(t, stripped, symbols(symbolMap)) },
		"Go":         func() *Module { return open(t, program) },
	} {
		before := heap()
		m := open()
		m.Problems()
		for _, offset := range callsOf(t, m.wasm) {
			m.Resolve(nil, offset)
		}
		taken := heap() - before
		if got := m.Memory(); got < taken*3/4 || got > taken*5/4 {
			t.Errorf("%s: Memory is %d, and the heap grew by %d", name, got, taken)
		}
	}
	runtime.KeepAlive([][]byte{stripped, program, longNames, sourceMap, symbolMap})
}
