package breakpad_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

// A model is a made-up program: the frames at each address, outermost first, and
// the records that describe them.
type model struct {
	*rand.Rand
	isOld  bool
	frames [][]symbolize.Frame
	text   *strings.Builder
}

const modelNames = 5

// An origin is defined in the file of the same number, and IDs are sparse.
func idOf(n int) int { return n * 1009 }

func newModel(seed uint64) (*model, string) {
	m := &model{Rand: rand.New(rand.NewPCG(seed, 0)), isOld: seed%3 == 0}
	var parts []string
	for n := range modelNames {
		parts = append(parts, fmt.Sprintf("FILE %d file %d.h\n", idOf(n), n))
		if m.isOld {
			parts = append(parts, fmt.Sprintf("INLINE_ORIGIN %d %[1]d origin %d\n", idOf(n), n))
		} else {
			parts = append(parts, fmt.Sprintf("INLINE_ORIGIN %d origin %d\n", idOf(n), n))
		}
	}
	for range m.IntN(8) {
		m.text = new(strings.Builder)
		if m.IntN(3) == 0 {
			m.addPublic()
		}
		m.addFunction()
		m.frames = append(m.frames, make([][]symbolize.Frame, m.IntN(3))...)
		parts = append(parts, m.text.String(), "STACK CFI 0 x\n")
	}
	m.frames = append(m.frames, nil)
	m.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	return m, module + strings.Join(parts, "")
}

func (m *model) addSymbol(name string) (addrs []int) {
	start := len(m.frames)
	for range 1 + m.IntN(24) {
		addrs = append(addrs, len(m.frames))
		m.frames = append(m.frames, []symbolize.Frame{{Function: name, Entry: uint64(start), Source: "breakpad"}})
	}
	return addrs
}

func (m *model) flag() string { return []string{"", "m "}[m.IntN(2)] }

func (m *model) addPublic() {
	name := fmt.Sprint("public ", m.Uint32())
	fmt.Fprintf(m.text, "PUBLIC %s%x 0 %s\n", m.flag(), m.addSymbol(name)[0], name)
}

func (m *model) addFunction() {
	name := fmt.Sprint("function ", m.Uint32())
	addrs := m.addSymbol(name)
	fmt.Fprintf(m.text, "FUNC %s%x %x 0 %s\n", m.flag(), addrs[0], len(addrs), name)
	m.addCalls(addrs, 0, "")
	for row := range slices.Chunk(addrs, 1+m.IntN(4)) {
		if m.IntN(5) > 0 {
			line, file := m.IntN(1000), m.IntN(modelNames)
			fmt.Fprintf(m.text, "%x %x %d %d\n", row[0], len(row), line, idOf(file))
			m.place(row, fmt.Sprintf("file %d.h", file), line)
		}
	}
}

// place sets the position of the innermost frame so far.
func (m *model) place(addrs []int, file string, line int) {
	for _, addr := range addrs {
		frame := &m.frames[addr][len(m.frames[addr])-1]
		frame.File, frame.Line = file, line
	}
}

// addCalls deals some of a caller's addresses out to two calls.
func (m *model) addCalls(addrs []int, depth int, callerFile string) {
	var shares [3][]int
	for run := range slices.Chunk(addrs, 1+m.IntN(4)) {
		i := m.IntN(len(shares))
		shares[i] = append(shares[i], run...)
	}
	for _, share := range shares[1:] {
		if len(share) == 0 {
			continue
		}
		line, file, origin := m.IntN(1000), m.IntN(modelNames), m.IntN(modelNames)
		if m.isOld {
			fmt.Fprintf(m.text, "INLINE %d %d %d", depth, line, idOf(origin))
			m.place(share, callerFile, line)
		} else {
			fmt.Fprintf(m.text, "INLINE %d %d %d %d", depth, line, idOf(file), idOf(origin))
			m.place(share, fmt.Sprintf("file %d.h", file), line)
		}
		for _, i := range m.Perm(len(share)) {
			addr := share[i]
			fmt.Fprintf(m.text, " %x 1", addr)
			m.frames[addr] = append(m.frames[addr], symbolize.Frame{
				Function: fmt.Sprint("origin ", origin), Entry: m.frames[addr][0].Entry, Inlined: true, Source: "breakpad",
			})
		}
		m.text.WriteString("\n")
		m.addCalls(share, depth+1, fmt.Sprintf("file %d.h", origin))
	}
}

func TestAgainstModel(t *testing.T) {
	for seed := range uint64(300) {
		m, text := newModel(seed)
		f := open(t, text)
		listed := make([][]symbolize.Frame, len(m.frames))
		for r := range symbolize.Ranges(f, 0, uint64(len(m.frames))) {
			for addr := r.Start; addr < r.End; addr++ {
				listed[addr] = slices.Clone(r.Frames)
			}
		}
		for addr, want := range m.frames {
			slices.Reverse(want)
			got, err := f.Resolve(nil, uint64(addr))
			if !slices.Equal(got, want) || !slices.Equal(listed[addr], want) {
				t.Fatalf("seed %d, at %#x:\ngot    %+v, %v\nlisted %+v\nwant   %+v\n%s", seed, addr, got, err, listed[addr], want, text)
			}
		}
		if problems := f.Problems(); problems != nil {
			t.Fatalf("seed %d: %v", seed, problems)
		}
	}
}
