package damage

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/symkit/symkit/internal/recovered"
)

var (
	cases = flag.Int("damage.cases", 400, "how many damaged copies to try")
	seed  = flag.Uint64("damage.seed", 1, "the seed of the campaign")
	only  = flag.Int("damage.case", -1, "run only the case with this number")
	files = flag.String("damage.files", "", "more files to damage: patterns, separated as in PATH")
	match = flag.String("damage.format", "", "try only the formats whose names hold this text")
	keep  = flag.String("damage.keep", "", "a folder for the files of cases that fail")
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tally sums up the cases of one format.
type tally struct {
	cases, changed        int
	total, cpu, wall      time.Duration
	memory                uint64
	slowest, mostConsumed string
}

func (y *tally) add(name string, o outcome, changed bool) {
	y.cases, y.total, y.wall = y.cases+1, y.total+o.CPU, max(y.wall, o.Wall)
	if changed {
		y.changed++
	}
	if o.CPU > y.cpu {
		y.cpu, y.slowest = o.CPU, name
	}
	if o.Memory > y.memory {
		y.memory, y.mostConsumed = o.Memory, name
	}
}

// choose favours small files, which try more damage in the same time.
func choose(rng *rand.Rand, from []*subject) (chosen *subject) {
	var total float64
	for _, s := range from {
		weight := math.Pow(float64(len(s.files[s.target])+50_000), -0.3)
		if total += weight; rng.Float64()*total <= weight {
			chosen = s
		}
	}
	return chosen
}

func damaged(rng *rand.Rand, s *subject) (data []byte, how string) {
	data, how = mutate(rng, bytes.Clone(s.files[s.target]), s.regions)
	if s.seal != nil && rng.IntN(4) > 0 {
		return s.seal(data), how + ", and then sealed"
	}
	return data, how
}

// amplified makes a new input. It is never studied, since only a child may use it.
func amplified(rng *rand.Rand, a amplifier) (s *subject, data []byte, how string) {
	const inside, outside = 0, 1
	damage := rng.IntN(4)
	s = a.generate(rng.Uint64(), generator{scale: 1, full: rng.IntN(8) == 0, damaging: damage == inside})
	data = s.files[s.target]
	switch damage {
	case inside:
		return s, data, a.name + ", damaged before packing"
	case outside:
		s.regions = regionsOf(data)
		data, how = damaged(rng, s)
		return s, data, a.name + ", " + how
	}
	return s, data, a.name
}

func TestCampaign(t *testing.T) {
	byFormat := map[string][]*subject{}
	for _, s := range append(builtInSubjects(t), givenSubjects(t, *files)...) {
		byFormat[s.format] = append(byFormat[s.format], s)
	}
	generated := map[string][]amplifier{}
	for _, a := range amplifiers {
		generated[a.format] = append(generated[a.format], a)
	}
	formats := append(slices.Sorted(maps.Keys(byFormat)), slices.Sorted(maps.Keys(generated))...)
	formats = slices.DeleteFunc(formats, func(format string) bool { return !strings.Contains(format, *match) })
	if len(formats) == 0 {
		t.Fatalf("no format has %q in its name", *match)
	}
	tallies, all := make([]tally, len(formats)), tally{}
	dir, c := filepath.Join(t.TempDir(), "case"), new(child)
	defer c.stop()
	for n := range max(*cases, *only+1) {
		if *only >= 0 && n != *only {
			continue
		}
		rng := rand.New(rand.NewPCG(*seed, uint64(n)))
		format := formats[n%len(formats)]
		var s *subject
		var data []byte
		var how string
		if from := generated[format]; from != nil {
			s, data, how = amplified(rng, from[n/len(formats)%len(from)])
		} else {
			s = choose(rng, byFormat[format])
			s.study(t, dir)
			data, how = damaged(rng, s)
		}
		s.lay(t, dir, data)
		o := c.run(s.job(dir, rng.Uint64()), s.caps(data))
		name := fmt.Sprintf("-damage.seed=%d -damage.case=%d (%s with %s)", *seed, n, s.target, how)
		if o.Failure != "" {
			t.Errorf("%s, %s: %s", s.format, name, o.Failure)
			s.keep(t, fmt.Sprint("case-", *seed, "-", n), data)
		}
		changed := generated[format] == nil && o.Digest != s.digest
		tallies[n%len(formats)].add(name, o, changed)
		all.add(name, o, changed)
	}

	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "format\tfiles\tcases\tchanged an answer\tCPU\tmost CPU\tmost wall time")
	for i, y := range tallies {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%.1fs\t%.2fs\t%.2fs\n", formats[i], len(byFormat[formats[i]])+len(generated[formats[i]]), y.cases, y.changed,
			y.total.Seconds(), y.cpu.Seconds(), y.wall.Seconds())
	}
	w.Flush()
	t.Logf("%d cases in %v of CPU, of which %d changed an answer\n%sslowest: %v, %s\nmost memory: %d MB, %s",
		all.cases, all.total, all.changed, &table, all.cpu, all.slowest, all.memory/1e6, all.mostConsumed)
}

var held []byte

// The faults that the campaign is there to find.
func init() {
	uses["panic"] = func(*user) { go panic("on purpose"); select {} }
	uses["recover"] = func(*user) { recovered.Note("on purpose") }
	uses["hang"] = func(*user) { time.Sleep(time.Hour) }
	uses["allocate"] = func(*user) { held = make([]byte, smallCaps.memory) }
	uses["nothing"] = func(*user) {}
}

func TestCampaignNoticesFaults(t *testing.T) {
	c := new(child)
	defer c.stop()
	for _, test := range []struct {
		use, want string
		limit     time.Duration
	}{
		{"panic", "panic: on purpose", time.Minute},
		{"recover", "on purpose", time.Minute},
		{"hang", "overrun", 20 * time.Millisecond},
		{"allocate", "overrun", time.Minute},
		{"nothing", "", time.Minute},
	} {
		got := c.run(job{Use: test.use, Dir: os.DevNull}, caps{time: test.limit, memory: smallCaps.memory}).Failure
		if !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", test.use, got, test.want)
		}
	}
}
