package download

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
)

// Requests, retries and saving are tested through package debuginfod.

func TestFlightOutlastsTheCallerWhoStartedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var flights Flights[string]
		release, fetches := make(chan struct{}), 0
		fetch := func(ctx context.Context) error {
			fetches++
			<-release
			return ctx.Err()
		}
		ctx, cancel := context.WithCancel(t.Context())
		starter := make(chan error)
		go func() { starter <- flights.Do(ctx, "file", fetch) }()
		synctest.Wait()
		var others sync.WaitGroup
		for range 50 {
			others.Go(func() {
				if err := flights.Do(t.Context(), "file", fetch); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		cancel()
		if err := <-starter; !errors.Is(err, context.Canceled) {
			t.Errorf("the caller who cancelled got %v", err)
		}
		close(release)
		others.Wait()
		if fetches != 1 {
			t.Errorf("got %d fetches", fetches)
		}
	})
}
