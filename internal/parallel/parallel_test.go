package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func setWorkers(t *testing.T, n int) {
	old := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(old) })
}

func TestEachJobRunsOnceAndInOrder(t *testing.T) {
	setWorkers(t, 4)
	for _, n := range []int{0, 1, 2, 1000} {
		runs := make([]atomic.Int32, n)
		var starts atomic.Int32
		err := Do(t.Context(), n, func() func(int) {
			starts.Add(1)
			last := -1
			return func(job int) {
				if runs[job].Add(1); job <= last {
					t.Errorf("job %d ran after job %d", job, last)
				}
				last = job
			}
		})
		if err != nil || int(starts.Load()) > min(max(n, 1), 4) {
			t.Errorf("%d jobs: error %v with %d workers", n, err, starts.Load())
		}
		for job := range runs {
			if runs[job].Load() != 1 {
				t.Errorf("job %d of %d ran %d times", job, n, runs[job].Load())
			}
		}
	}
}

func TestEndedContextStopsJobs(t *testing.T) {
	setWorkers(t, 4)
	ctx, cancel := context.WithCancel(t.Context())
	var runs atomic.Int32
	err := Do(ctx, 1000, func() func(int) {
		return func(int) {
			cancel()
			runs.Add(1)
		}
	})
	if err != context.Canceled || runs.Load() > 4 {
		t.Errorf("error %v after %d jobs", err, runs.Load())
	}
}

// The jobs wait for each other, which proves that they run at once and that
// three of the panics start on other goroutines.
func TestPanicReachesTheCallerAfterAllJobsEnd(t *testing.T) {
	setWorkers(t, 4)
	var together sync.WaitGroup
	together.Add(4)
	var ended atomic.Int32
	defer func() {
		if p := recover(); p != "broken" || ended.Load() != 4 {
			t.Errorf("recovered %v after %d jobs", p, ended.Load())
		}
	}()
	Do(t.Context(), 1000, func() func(int) {
		return func(int) {
			together.Done()
			together.Wait()
			ended.Add(1)
			panic("broken")
		}
	})
}
