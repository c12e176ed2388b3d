//go:build integration && linux

package pdb_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
)

// A dumped site or procedure is what llvm-pdbutil printed of it.
type dumped struct {
	name       string
	start, end uint64
	lines      map[uint64]int
	inside     []*dumped
}

// at returns the calls that cover addr, innermost first. Of two that overlap it takes the later.
func (d *dumped) at(addr uint64) []*dumped {
	for _, site := range slices.Backward(d.inside) {
		if inner := site.at(addr); len(inner) > 0 {
			return append(inner, d)
		}
	}
	if _, ok := d.lines[addr]; ok {
		return []*dumped{d}
	}
	return nil
}

func number(text string, base int) uint64 {
	n, _ := strconv.ParseUint(text, base, 64)
	return n
}

var (
	procedureRE = regexp.MustCompile("PROC32 .*?`(.*)`\n.* addr = 0001:(\\d+), code size = (\\d+)")
	inlineeRE   = regexp.MustCompile(`inlinee = (0x\w+)(?: \((.*?)(?:\.\.\.)?\))?, parent`)
	stepRE      = regexp.MustCompile(`(code end|code|line) \S+ \(\+?(\S+)\)`)
	originRE    = regexp.MustCompile(`(?m)^ *(0x\w+) \| +(\d+) \|`)
	blockRE     = regexp.MustCompile(`(?m)^  0001:(\w+)-(\w+), line.*\n((?: +.*\n)*)`)
	rowRE       = regexp.MustCompile(`(\d+|NSI|ASI)(?::\d+(?:-\d+)?)? +([0-9A-F]{8})`)
	recordRE    = regexp.MustCompile(`(?m)^ *\d+ \| S_`)
	moduleRE    = regexp.MustCompile(`(?m)^ *Mod \d+ \|`)
)

// dumpedSite adds up the steps that llvm-pdbutil decoded. Its own sums are off
// after a step that has both an offset and a length.
func dumpedSite(text string, addr uint64, line int) *dumped {
	site := &dumped{name: inlineeRE.FindStringSubmatch(text)[2], lines: map[uint64]int{}}
	openLine, isOpen := 0, false
	fill := func(size uint64) {
		for i := uint64(0); isOpen && i < size; i++ {
			site.lines[addr+i] = openLine
		}
		isOpen = false
	}
	for step := range strings.Lines(text) {
		by := map[string]int64{}
		for _, m := range stepRE.FindAllStringSubmatch(step, -1) {
			by[m[1]], _ = strconv.ParseInt(m[2], 0, 64)
		}
		line += int(by["line"])
		distance, moves := by["code"]
		if moves {
			fill(uint64(distance))
			addr, openLine, isOpen = addr+uint64(distance), line, true
		}
		if size, ends := by["code end"]; ends {
			fill(uint64(size))
			if !moves {
				addr += uint64(size)
			}
		}
	}
	return site
}

// dumpedProcedures returns those of the first section, by their offsets in it.
func dumpedProcedures(t *testing.T, path string) map[uint64][]*dumped {
	dump := func(what string) []string {
		return moduleRE.Split(fixture.Run(t, "llvm-pdbutil-19", "dump", what, path), -1)
	}
	all, inlinees, tables := map[uint64][]*dumped{}, dump("--il"), dump("-l")
	for i, symbols := range dump("--symbols") {
		origins, rows := map[string]int{}, map[uint64]int{}
		for _, m := range originRE.FindAllStringSubmatch(inlinees[i], -1) {
			origins[m[1]] = int(number(m[2], 10))
		}
		for _, block := range blockRE.FindAllStringSubmatch(tables[i], -1) {
			for _, m := range rowRE.FindAllStringSubmatch(block[3], -1) {
				rows[number(m[2], 16)] = int(number(m[1], 10))
			}
		}
		var stack []*dumped
		for _, text := range recordRE.Split(symbols, -1) {
			if m := procedureRE.FindStringSubmatch(text); m != nil {
				p := &dumped{name: m[1], start: number(m[2], 10), lines: map[uint64]int{}}
				p.end = p.start + number(m[3], 10)
				for addr, line := p.start, 0; addr < p.end; addr++ {
					if next, ok := rows[addr]; ok {
						line = next
					}
					p.lines[addr] = line
				}
				stack, all[p.start] = []*dumped{p}, append(all[p.start], p)
			} else if strings.Contains(text, "PROC32 ") {
				stack = nil
			} else if m := inlineeRE.FindStringSubmatch(text); m != nil && stack != nil {
				site, parent := dumpedSite(text, stack[0].start, origins[m[1]]), stack[len(stack)-1]
				parent.inside, stack = append(parent.inside, site), append(stack, site)
			} else if strings.HasPrefix(text, "INLINESITE_END") && len(stack) > 1 {
				stack = stack[:len(stack)-1]
			}
		}
	}
	return all
}

// TestAgreesWithPdbutil compares names and lines at every byte of the procedures
// that were not folded. SYMKIT_PDBS may list more files, such as Microsoft's.
func TestAgreesWithPdbutil(t *testing.T) {
	for _, path := range append(filepath.SplitList(os.Getenv("SYMKIT_PDBS")), fixture.Path(t, "pdb/x86_64.pdb")) {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		headers := fixture.Run(t, "llvm-pdbutil-19", "dump", "--section-headers", path)
		base := number(regexp.MustCompile(`(\w+) virtual address`).FindStringSubmatch(headers)[1], 16)
		f, compared, inlined, differing := open(t, data), 0, 0, 0
		for _, copies := range dumpedProcedures(t, path) {
			for p, addr := copies[0], copies[0].start; addr < p.end && len(copies) == 1; addr++ {
				want := p.at(addr)
				got, err := f.Resolve(nil, base+addr)
				compared, inlined = compared+1, inlined+min(len(want)-1, 1)
				if slices.EqualFunc(got, want, func(frame symbolize.Frame, d *dumped) bool {
					// The tool prints the bare name of an inlinee, cut short.
					return frame.Line == d.lines[addr] && frame.Function != "" &&
						(frame.Function == d.name || frame.Inlined && (strings.HasPrefix(d.name, "{") || strings.Contains(frame.Function, d.name)))
				}) {
					continue
				}
				if differing++; differing <= 2 {
					t.Logf("at %#x: got %+v and %v, want %d frames from %s:%d", base+addr, got, err, len(want), want[0].name, want[0].lines[addr])
				}
			}
		}
		t.Logf("%s: %d of %d addresses differ; %d are inlined; problems: %v", path, differing, compared, inlined, f.Problems())
		if inlined == 0 || differing*1000 > compared {
			t.Fail()
		}
	}
}
