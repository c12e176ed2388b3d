package mlpd

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

var (
	hitsLine   = regexp.MustCompile(`(?m)^\t(Managed|Unmanaged) hits: +(\d+)`)
	methodLine = regexp.MustCompile(`(?m)^\t +(\d+) +\d+\.\d\d (.*:.* \(.*\))$`)
	typeLine   = regexp.MustCompile(`(?m)^\t? +(\d+) +(\d+) +\d+ (.*?)(?: \(bytes: .*)?$`)
)

func number(s string) uint64 {
	n, _ := strconv.ParseUint(s, 10, 64)
	return n
}

// checkReport compares a profile with the output of mprof-report --verbose.
func checkReport(t *testing.T, p *Profile, report string) {
	t.Helper()
	report, heap, _ := strings.Cut(report, "Heap shot summary")
	samples, allocations, _ := strings.Cut(report, "Allocation summary")

	// Mono logs the code of a native call both with and without this prefix.
	unwrapped := strings.NewReplacer("(wrapper managed-to-native) ", "").Replace
	var all, managed uint64
	hits := map[string]uint64{}
	for _, s := range p.Samples() {
		all += s.Count
		if !s.Native && s.Stack[0].Entry != 0 && strings.Contains(s.Stack[0].Function, ":") { // not a trampoline
			managed += s.Count
			hits[unwrapped(s.Stack[0].Function)] += s.Count
		}
	}
	want := map[string]uint64{}
	for _, m := range hitsLine.FindAllStringSubmatch(samples, -1) {
		want[m[1]] = number(m[2])
	}
	if managed != want["Managed"] || all-managed != want["Unmanaged"] {
		t.Errorf("%d managed of %d samples, want %v", managed, all, want)
	}
	wantHits := map[string]uint64{}
	for _, m := range methodLine.FindAllStringSubmatch(samples, -1) {
		wantHits[unwrapped(m[2])] += number(m[1])
	}
	for method, want := range wantHits {
		if hits[method] != want {
			t.Errorf("%s has %d samples, want %d", method, hits[method], want)
		}
	}

	var totals []Total
	for _, a := range p.Allocations() {
		totals = append(totals, a.Total)
	}
	checkTypes(t, totals, allocations)

	shots, wantShots := p.HeapShots(), strings.Split(heap, "\tHeap shot ")[1:]
	if len(shots) != len(wantShots) {
		t.Fatalf("%d heap shots, want %d", len(shots), len(wantShots))
	}
	for i, s := range shots {
		if checkTypes(t, s.Types, wantShots[i]); !s.Complete {
			t.Errorf("heap shot %d is not complete", i)
		}
	}
	t.Logf("%d samples, %d allocation stacks, %d heap shots", all, len(totals), len(shots))
}

// checkTypes compares totals with a table of mprof-report. That has one row,
// "unresolved class", for all the types that are used before they are named.
func checkTypes(t *testing.T, totals []Total, table string) {
	t.Helper()
	const unresolved = "unresolved class"
	got, want := map[string][2]uint64{}, map[string][2]uint64{}
	add := func(to map[string][2]uint64, name string, bytes, count uint64) {
		to[name] = [2]uint64{to[name][0] + bytes, to[name][1] + count}
	}
	for _, m := range typeLine.FindAllStringSubmatch(table, -1) {
		if strings.HasPrefix(m[3], unresolved) {
			m[3] = unresolved
		}
		add(want, m[3], number(m[1]), number(m[2]))
	}
	for _, total := range totals {
		if total.Type == "" {
			t.Errorf("%v has no type", total)
		}
		if _, listed := want[total.Type]; !listed {
			total.Type = unresolved
		}
		add(got, total.Type, total.Bytes, total.Count)
	}
	for name := range got {
		add(want, name, 0, 0)
	}
	for name := range want {
		if got[name] != want[name] {
			t.Errorf("%s: bytes and count %v, want %v", name, got[name], want[name])
		}
	}
}

// checkProgram checks what follows from the source of Profiled.cs.
func checkProgram(t *testing.T, p *Profile) {
	t.Helper()
	got := map[string]uint64{}
	for _, a := range p.Allocations() {
		stack := slices.DeleteFunc(names(a.Stack), func(name string) bool { return !strings.HasPrefix(name, "Demo.") })
		if strings.HasPrefix(a.Type, "Demo.") {
			got[a.Type+" "+strings.Join(stack, ";")] += a.Count
		}
	}
	want := map[string]uint64{
		"Demo.Node Demo.Work:Keep (int);Demo.Work:Main ()":     200,
		"Demo.Scrap Demo.Work:Waste (int);Demo.Work:Main ()":   300,
		"Demo.Scrap Demo.Work:Waste (int);Demo.Work:Second ()": 300,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRecordedProfile(t *testing.T) {
	p := mustRead(t, fixture.Read(t, "mono/work.mlpd"))
	checkReport(t, p, string(fixture.Read(t, "mono/work.report")))
	checkProgram(t, p)
	if !slices.ContainsFunc(p.Samples(), func(s Sample) bool {
		return len(s.Stack) > 1 && slices.Equal(names(s.Stack[:2]), []string{"Demo.Work:Spin (int)", "Demo.Work:Main ()"})
	}) {
		t.Error("no sample has Spin called by Main")
	}
}
