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

func TestCampaign(t *testing.T) {
	byFormat := map[string][]*subject{}
	for _, s := range append(builtInSubjects(t), givenSubjects(t, *files)...) {
		byFormat[s.format] = append(byFormat[s.format], s)
	}
	formats := slices.Sorted(maps.Keys(byFormat))
	tallies, all := make([]tally, len(formats)), tally{}
	dir, c := filepath.Join(t.TempDir(), "case"), new(child)
	defer c.stop()
	for n := range max(*cases, *only+1) {
		if *only >= 0 && n != *only {
			continue
		}
		rng := rand.New(rand.NewPCG(*seed, uint64(n)))
		s := choose(rng, byFormat[formats[n%len(formats)]])
		s.study(t, dir)
		data, how := mutate(rng, bytes.Clone(s.files[s.target]), s.regions)
		if s.seal != nil && rng.IntN(4) > 0 {
			data, how = s.seal(data), how+", and then sealed"
		}
		s.lay(t, dir, data)
		o := c.run(s.job(dir, rng.Uint64()), timeCap*slowdown)
		name := fmt.Sprintf("-damage.seed=%d -damage.case=%d (%s with %s)", *seed, n, s.target, how)
		if o.Failure != "" {
			t.Errorf("%s, %s: %s", s.format, name, o.Failure)
			if *keep != "" {
				s.lay(t, filepath.Join(*keep, fmt.Sprint("case-", *seed, "-", n)), data)
			}
		}
		tallies[n%len(formats)].add(name, o, o.Digest != s.digest)
		all.add(name, o, o.Digest != s.digest)
	}

	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "format\tfiles\tcases\tchanged an answer\tCPU\tmost CPU\tmost wall time")
	for i, y := range tallies {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%.1fs\t%.2fs\t%.2fs\n", formats[i], len(byFormat[formats[i]]), y.cases, y.changed,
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
	uses["allocate"] = func(*user) { held = make([]byte, memoryCap) }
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
		got := c.run(job{Use: test.use, Dir: os.DevNull}, test.limit).Failure
		if !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", test.use, got, test.want)
		}
	}
}
