package breakpad_test

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

var symFile = flag.String("sym", "", "a .sym file for the benchmarks, in place of a generated one")

// largeFile returns about size bytes in the manner of a C++ program's symbols, and
// an address in its last function.
func largeFile(size int) (text string, addr uint64) {
	random := rand.New(rand.NewPCG(1, 2))
	name := func(i int) string {
		return fmt.Sprintf("shop::%sCart%d::total(int) const", strings.Repeat("detail::", random.IntN(12)), i)
	}
	files, origins := 1+size/20_000, 1+size/2000
	var out, stack strings.Builder
	out.WriteString(module)
	for i := range files {
		fmt.Fprintf(&out, "FILE %d /src/shop/part%d/cart%[1]d.cc\n", i, i/20)
	}
	for i := range origins {
		fmt.Fprintf(&out, "INLINE_ORIGIN %d %s\n", i, name(i))
	}
	for start := 0x100000; out.Len()+stack.Len() < size; {
		rows := 1 + random.IntN(80)
		fmt.Fprintf(&out, "FUNC %x %x 0 %s\n", start, 8*rows, name(start))
		fmt.Fprintf(&stack, "STACK CFI INIT %x %x .cfa: $rsp 8 + .ra: .cfa -8 + ^\n", start, 8*rows)
		for row := 0; row+4 <= rows; row += 8 {
			for depth := range 1 + random.IntN(3) {
				fmt.Fprintf(&out, "INLINE %d %d %d %d %x %x\n", depth, random.IntN(2000), random.IntN(files), random.IntN(origins), start+8*row, 8*(4-depth))
			}
			fmt.Fprintf(&stack, "STACK CFI %x .cfa: $rsp %d +\n", start+8*row+1, 16+row)
		}
		for row := range rows {
			fmt.Fprintf(&out, "%x 8 %d %d\n", start+8*row, random.IntN(2000), random.IntN(files))
		}
		addr = uint64(start)
		start += 8*rows + 8
	}
	return out.String() + stack.String(), addr
}

// benchmarkFile returns a file of 100 MB, and some addresses all over it.
func benchmarkFile(b *testing.B) (file *os.File, size int64, addrs []uint64) {
	path := *symFile
	if path == "" {
		path = filepath.Join(b.TempDir(), "large.sym")
		text, _ := largeFile(100e6)
		must(b, os.WriteFile(path, []byte(text), 0o666))
	}
	file, err := os.Open(path)
	must(b, err)
	b.Cleanup(func() { file.Close() })
	info, err := file.Stat()
	must(b, err)
	f, err := breakpad.OpenReader(file, info.Size())
	must(b, err)
	random := rand.New(rand.NewPCG(1, 2))
	for r := range symbolize.Ranges(f, 0, math.MaxUint64) {
		if r.Err == nil && r.Frames[0].Line > 0 && random.IntN(100) == 0 {
			addrs = append(addrs, r.Start)
		}
	}
	random.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	return file, info.Size(), addrs
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// BenchmarkFirstAnswer opens a file and looks one address up.
func BenchmarkFirstAnswer(b *testing.B) {
	file, size, addrs := benchmarkFile(b)
	first := func() symbolize.Frame {
		f, err := breakpad.OpenReader(file, size)
		must(b, err)
		frames, err := f.Resolve(nil, addrs[0])
		must(b, err)
		return symbolize.Frame{Function: frames[len(frames)-1].Function, File: frames[0].File, Line: frames[0].Line}
	}
	baseline := func() symbolize.Frame { return scanAndSort(b, file.Name(), addrs[0]) }
	if got, want := first(), baseline(); got != want {
		b.Fatalf("got %+v, and the baseline %+v", got, want)
	}
	run := func(name string, answer func() symbolize.Frame) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				answer()
			}
		})
	}
	run("breakpad", first)
	run("scanner-and-sort", baseline)
}

// scanAndSort is the reader that one would write first. It does less than ours:
// it passes over inlined calls and PUBLIC records.
func scanAndSort(b *testing.B, path string, addr uint64) symbolize.Frame {
	type row struct {
		start      uint64
		line, file int
	}
	type function struct {
		start uint64
		name  string
		rows  []row
	}
	var functions []function
	files := map[int]string{}

	file, err := os.Open(path)
	must(b, err)
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 128<<10), 16<<20)
	for lines.Scan() {
		keyword, rest, _ := strings.Cut(lines.Text(), " ")
		switch keyword {
		case "MODULE", "INFO", "INLINE", "INLINE_ORIGIN", "PUBLIC", "STACK":
		case "FILE":
			id, name, _ := strings.Cut(rest, " ")
			n, _ := strconv.Atoi(id)
			files[n] = name
		case "FUNC":
			fields := strings.SplitN(strings.TrimPrefix(rest, "m "), " ", 4)
			start, _ := strconv.ParseUint(fields[0], 16, 64)
			functions = append(functions, function{start: start, name: fields[3]})
		default:
			fields := strings.Fields(rest)
			var r row
			r.start, _ = strconv.ParseUint(keyword, 16, 64)
			r.line, _ = strconv.Atoi(fields[1])
			r.file, _ = strconv.Atoi(fields[2])
			last := &functions[len(functions)-1]
			last.rows = append(last.rows, r)
		}
	}
	must(b, lines.Err())
	slices.SortFunc(functions, func(a, b function) int { return cmp.Compare(a.start, b.start) })
	fn := functions[sort.Search(len(functions), func(i int) bool { return functions[i].start > addr })-1]
	slices.SortFunc(fn.rows, func(a, b row) int { return cmp.Compare(a.start, b.start) })
	r := fn.rows[sort.Search(len(fn.rows), func(i int) bool { return fn.rows[i].start > addr })-1]
	return symbolize.Frame{Function: fn.name, File: files[r.file], Line: r.line}
}

func BenchmarkPhases(b *testing.B) {
	file, size, addrs := benchmarkFile(b)
	resolvertest.Benchmark(b, func() (symbolize.Resolver, error) { return breakpad.OpenReader(file, size) }, addrs)
}
