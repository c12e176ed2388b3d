//go:build integration

package v8log

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/jit/etw"
)

func profile(t *testing.T, script string, flags ...string) (path, log string) {
	path = filepath.Join(t.TempDir(), "v8.log")
	fixture.Run(t, "node", append(flags, "--prof", "--no-logfile-per-isolate", "--logfile="+path, fixture.Path(t, "src/"+script))...)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return path, string(text)
}

func each(t *testing.T, log string, use func(*Reader, *Event)) {
	r := NewReader(strings.NewReader(log))
	for {
		e, err := r.Next()
		if err != nil {
			if err != io.EOF || len(r.Problems()) > 0 {
				t.Fatal(err, r.Problems())
			}
			return
		}
		use(r, e)
	}
}

func TestNodeInlining(t *testing.T) {
	_, log := profile(t, "v8-run.js", "--no-concurrent-recompilation", "--log-deopt", "--log-maps", "--log-ic")
	checkInlining(t, log)
}

func TestNodeMoves(t *testing.T) {
	path, log := profile(t, "v8-move.js", "--expose-gc", "--compact-on-every-full-gc", "--no-turbofan", "--no-short-builtin-calls")

	t.Run("survivors", func(t *testing.T) {
		moved, hits, total := map[uint64]bool{}, map[string]int{}, 0
		each(t, log, func(r *Reader, e *Event) {
			switch e.Kind {
			case KindAdd:
				delete(moved, e.Code.Start)
			case KindMove:
				moved[e.To] = true
			case KindTick:
				if f := e.Frames[0]; moved[f.Entry] && f.File == "" && !r.originAt(f.Entry).bytecode {
					hits[f.Function]++
					total++
				}
			}
		})
		t.Logf("%d ticks in moved machine code: %v", total, hits)
		for name := range hits {
			if !slices.Contains([]string{"f0", "f10", "f20", "f30", "f40", "f50"}, name) {
				t.Errorf("%s did not survive, yet has ticks after a move", name)
			}
		}
		if total == 0 {
			t.Error("no tick is in moved machine code")
		}
	})

	t.Run("prof-process", func(t *testing.T) {
		report := fixture.Run(t, "node", "--prof-process", path)
		flat, _, _ := strings.Cut(report, "[Summary]")
		want, got := map[string]int{}, map[string]int{}
		for _, m := range regexp.MustCompile(`(?m)^ +(\d+) .*% +(?:JS|Eval|Script): [~^*+]?(.*):\d+$`).FindAllStringSubmatch(flat, -1) {
			n, _ := strconv.Atoi(m[1])
			want[strings.Replace(m[2], "<anonymous>", "(anonymous)", 1)] += n
		}
		ticks := 0
		each(t, log, func(_ *Reader, e *Event) {
			if e.Kind != KindTick {
				return
			}
			ticks++
			// Only JavaScript is compared: Node leaves ticks in builtins unaccounted.
			if f := e.Frames[0]; f.StartLine > 0 {
				got[f.Function+" "+f.File+":"+strconv.Itoa(f.StartLine)]++
			}
		})
		if len(want) < 3 || !maps.Equal(got, want) || !strings.Contains(report, "("+strconv.Itoa(ticks)+" ticks") {
			t.Errorf("got %v of %d ticks\nwant %v\n%.200s", got, ticks, want, report)
		}
		t.Logf("%d ticks, %d functions", ticks, len(want))
	})

	t.Run("etw", func(t *testing.T) {
		encoder, tracker, compared := etw.Encoder{PID: 1}, etw.NewTracker(), 0
		each(t, log, func(r *Reader, e *Event) {
			switch e.Kind {
			case KindAdd:
				// Only JavaScript has a line, and Node's events leave out the rest.
				if e.Code.StartLine == 0 {
					return
				}
				record, ok := encoder.Add(e.Code.Start, e.Code.Size, "LazyCompile:*"+e.Code.Name)
				if !ok {
					t.Fatalf("%s was dropped", e.Code.Name)
				}
				tracker.ApplyRecord(record)
			case KindMove:
				tracker.ApplyRecord(encoder.Move(e.From, e.To))
			case KindRemove:
				tracker.ApplyRecord(encoder.Remove(e.From))
			case KindTick:
				for _, addr := range e.Stack {
					want, _ := r.Map().Find(addr)
					if want.StartLine == 0 {
						continue
					}
					compared++
					if got, _ := tracker.Map(1).Find(addr); got.Name != want.Name || got.Start != want.Start {
						t.Fatalf("%#x: ETW gives %s at %#x, the log %s at %#x", addr, got.Name, got.Start, want.Name, want.Start)
					}
				}
			}
		})
		if t.Logf("%d addresses", compared); compared == 0 || len(tracker.Problems()) > 0 {
			t.Error(compared, tracker.Problems())
		}
	})
}
