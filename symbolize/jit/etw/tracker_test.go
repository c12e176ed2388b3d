package etw

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

const miss = "(miss)"

func wantName(t *testing.T, r symbolize.Resolver, addr u64, want string) {
	t.Helper()
	got := miss
	if frames, err := r.Resolve(nil, addr); err == nil {
		got = frames[0].Function
	} else if !errors.Is(err, symbolize.ErrNotFound) {
		t.Fatal(err)
	}
	if got != want {
		t.Errorf("%#x is %q, want %q", addr, got, want)
	}
}

func wantProblems(t *testing.T, got []error, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(err error, cause string) bool {
		return errors.As(err, new(*symbolize.DamageError)) && strings.Contains(err.Error(), cause)
	}) {
		t.Errorf("the problems are %q, want %q", got, want)
	}
}

func TestTrackerFollowsNode(t *testing.T) {
	tr, e := NewTracker(jit.History(10)), Encoder{PID: 7}
	for _, r := range []Record{
		nodeLoad(1, 0x100, "f"), nodeLoad(1, 0x300, "g"),
		at(2, e.Move(0x100, 0x200)), at(2, e.Move(0x900, 0xa00)), at(2, Encoder{PID: 8}.Move(0x300, 0x400)),
		rec(NodeProvider, 22, 8), at(3, e.Remove(0x300)), at(4, e.Reset()),
	} {
		tr.ApplyRecord(r)
	}
	for time, want := range [][3]string{{miss, miss, miss}, {"f", miss, "g"}, {miss, "f", "g"}, {miss, "f", miss}, {miss, miss, miss}} {
		for i, name := range want {
			wantName(t, tr.At(7, u64(time)), u64(i+1)*0x100+0xf, name)
		}
	}
	wantName(t, tr.At(8, 2), 0x400, miss)
	wantProblems(t, tr.Problems(), "too short")
	if got := tr.PIDs(); !slices.Equal(got, []u32{7}) {
		t.Errorf("the processes are %v", got)
	}
	resolvertest.Check(t, tr.At(7, 2), []u64{0x200, 0x30f}, []u64{0x100, 0x310})
	resolvertest.CheckNoAllocs(t, tr.At(7, 2), []u64{0x200, 0x100})
}

func TestSourcesBelongToProcessAndContext(t *testing.T) {
	tr := NewTracker()
	check := func(pid u32, context u64, file string) {
		t.Helper()
		tr.Apply(Event{Kind: KindAdd, PID: pid, Context: context, SourceID: 5, Start: 16, Size: 1, Name: "f", Line: 3})
		want := symbolize.Frame{Function: "f", File: file, StartLine: 3, Entry: 16, Source: Source}
		if got, err := tr.Map(pid).Resolve(nil, 16); err != nil || got[0] != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	tr.Apply(Event{Kind: KindSourceLoad, PID: 1, Context: 1, SourceID: 5, Name: "a.js"})
	tr.Apply(Event{Kind: KindSourceLoad, PID: 1, Context: 2, SourceID: 5, Name: "b.js"})
	check(1, 1, "a.js")
	check(1, 2, "b.js")
	check(2, 1, "")
	tr.Apply(Event{Kind: KindSourceUnload, PID: 1, Context: 1, SourceID: 5})
	check(1, 1, "")
	tr.Apply(Event{Kind: KindReset, PID: 1})
	check(1, 2, "")
}

func TestRundown(t *testing.T) {
	tr := NewTracker(jit.History(10))
	tr.ApplyRecord(at(10, clrMethod(CLRProvider, 143, 0x100, 8, "A", "Loaded")))
	tr.ApplyRecord(at(50, clrMethod(CLRRundownProvider, 144, 0x100, 8, "A", "Loaded")))
	tr.ApplyRecord(at(50, clrMethod(CLRRundownProvider, 142, 0x100, 8, "", "")))
	tr.ApplyRecord(at(50, clrMethod(CLRRundownProvider, 144, 0x200, 8, "A", "Old")))
	wantName(t, tr.At(7, 9), 0x100, miss)
	wantName(t, tr.At(7, 10), 0x100, "A.Loaded")
	wantName(t, tr.Map(7), 0x100, "A.Loaded")
	wantName(t, tr.At(7, 9), 0x200, "A.Old")
	wantName(t, tr.Map(7), 0x200, "A.Old")

	tr.ApplyRecord(at(60, clrMethod(CLRProvider, 144, 0x200, 8, "A", "Old")))
	wantName(t, tr.At(7, 9), 0x200, "A.Old")
	wantName(t, tr.At(7, 55), 0x200, "A.Old")
	wantName(t, tr.At(7, 60), 0x200, miss)

	// A second rundown brings nothing back.
	tr.ApplyRecord(at(70, clrMethod(CLRRundownProvider, 144, 0x300, 8, "A", "Later")))
	wantName(t, tr.At(7, 65), 0x200, miss)
	wantName(t, tr.At(7, 65), 0x300, "A.Later")

	// Nor does a rundown speak for an earlier process with the same ID.
	tr.Apply(Event{Kind: KindReset, PID: 7, Time: 80})
	tr.ApplyRecord(at(90, clrMethod(CLRRundownProvider, 144, 0x400, 8, "B", "New")))
	wantName(t, tr.At(7, 79), 0x400, miss)
	wantName(t, tr.At(7, 80), 0x400, "B.New")
}

func TestStateIsBounded(t *testing.T) {
	tr, url := NewTracker(), strings.Repeat("u", 1<<16)
	for i := range u32(maxProcesses + 1) {
		tr.Apply(Event{Kind: KindAdd, PID: i, Start: 1, Size: 1})
		tr.Apply(Event{Kind: KindSourceLoad, PID: 0, SourceID: u64(i), Name: url})
		tr.Apply(Event{Kind: KindAdd, PID: 0, SourceID: 0, Start: 1, Size: 1})
	}
	if len(tr.PIDs()) != maxProcesses || tr.Map(1) != nil {
		t.Errorf("%d processes, with the longest silent: %v", len(tr.PIDs()), tr.Map(1) != nil)
	}
	wantProblems(t, tr.Problems(), "process 1 is dropped")
	if n := len(tr.sources.recent) + len(tr.sources.older); n*len(url) > 2*sourceBudget {
		t.Errorf("%d sources are held", n)
	}
	if code, _ := tr.Map(0).Find(1); code.File != url {
		t.Error("a source in use was dropped")
	}
	if tr.Forget(0); tr.Map(0) != nil {
		t.Error("a process outlives Forget")
	}
}

func TestLookupsBesideEvents(t *testing.T) {
	tr := NewTracker()
	tr.ApplyRecord(nodeLoad(1, 0x10, "f"))
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range u64(1000) {
			tr.ApplyRecord(nodeLoad(2+i, 0x100+i*16, "g"))
		}
	})
	for range 1000 {
		wantName(t, tr.At(7, 1), 0x10, "f")
	}
	wg.Wait()
}
