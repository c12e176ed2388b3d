// Package download fetches a file from whichever of several servers has it, into
// a cache. It has what the clients of all kinds of symbol server share: limits,
// retries, the care for credentials, whole files and progress. Where a file is,
// how it is checked and how a miss is remembered are the client's to say.
package download

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var (
	// ErrNotExist means that every server lacks the file or refuses to give it.
	ErrNotExist = Reword("no server has it", fs.ErrNotExist)
	// ErrTooLarge means that a file exceeds [Limits.MaxSize].
	ErrTooLarge = errors.New("the file is over the size limit")
	// ErrTimeout means that a server exceeded [Limits.Timeout] or [Limits.MaxTime].
	ErrTimeout = errors.New("the server is too slow")
)

// Limits bound a download. For each, zero means the default and a negative value means none.
type Limits struct {
	Timeout time.Duration // for each 100 KiB of a response
	MaxTime time.Duration // for a whole response
	MaxSize int64         // of a file, in bytes
	Retries int           // for each server, after a fault that may pass
}

const (
	defaultTimeout = 90 * time.Second
	defaultMaxTime = 30 * time.Minute
	defaultMaxSize = 16 << 30
	defaultRetries = 2

	firstPause = 200 * time.Millisecond
	maxPause   = 10 * time.Second
)

// A Transport makes requests within limits. It is safe for concurrent use.
type Transport struct {
	limits Limits
	http   http.Client
}

// NewTransport does not change client, for which nil means [http.DefaultClient].
func NewTransport(client *http.Client, limits Limits) *Transport {
	limits.Timeout = cmp.Or(limits.Timeout, defaultTimeout)
	limits.MaxTime = cmp.Or(limits.MaxTime, defaultMaxTime)
	limits.MaxSize = cmp.Or(limits.MaxSize, defaultMaxSize)
	limits.Retries = cmp.Or(limits.Retries, defaultRetries)
	return &Transport{limits: limits, http: guardRedirects(*cmp.Or(client, http.DefaultClient))}
}

// A Request is for one file.
type Request struct {
	// Path is the file's place below a server's URL. The caller has made sure
	// that each element is a plain name, since they also make up a local path.
	Path []string
	// MaxSizeHeader, if set, tells a server the limit, to which it may answer 406.
	MaxSizeHeader string
	// SizeHeader, if set, is preferred to Content-Length, which a proxy may drop.
	SizeHeader string

	// Unpack, if set, writes the file that the server's archive holds.
	// [Limits.MaxSize] bounds both.
	Unpack func(w io.Writer, archive io.ReaderAt, size int64) error

	Target   string // the path that the file gets, once it has passed Verify
	Verify   func(r io.ReaderAt, size int64) error
	Progress func(Progress)
}

// A transient is a fault that may be gone after a pause.
type transient struct {
	error
	pause time.Duration // that the server asked for
}

func (t transient) Unwrap() error { return t.error }

// A refusal is one server's lasting no, which is not yet ErrNotExist.
type refusal struct{ error }

var (
	errAbsent error = refusal{errors.New("not found")}
	// errUnheard is the state of a server that is still to be asked in this round.
	errUnheard = errors.New("not asked")
)

// Fetch asks all servers at once, and saves the file of the first that sends a
// right one. Every server gets its turn before any is tried again. No goroutine
// outlives the call.
func (t *Transport) Fetch(ctx context.Context, servers []*Server, req *Request) error {
	faults := make([]error, len(servers))
	for i := range faults {
		faults[i] = errUnheard
	}
	for round, backoff := 0, firstPause; ; round, backoff = round+1, min(2*backoff, maxPause) {
		for slices.Contains(faults, errUnheard) {
			if t.race(ctx, servers, req, faults) {
				return nil
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
		var pause time.Duration
		for i := range faults {
			if fault, ok := faults[i].(transient); ok && round < t.limits.Retries {
				pause = max(pause, fault.pause, backoff/2+rand.N(backoff/2))
				faults[i] = errUnheard
			}
		}
		if pause == 0 {
			return summarize(servers, faults)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Has reports whether a server gives the file at path. It asks once, and saves nothing.
func (t *Transport) Has(ctx context.Context, s *Server, path ...string) (bool, error) {
	err := t.try(ctx, s, &Request{Path: path}, func() bool { return false })
	if _, refused := err.(refusal); refused || err == errUnheard {
		return !refused, nil
	}
	return false, summarize([]*Server{s}, []error{err})
}

// race asks the unheard servers, of which at least one gets its outcome in
// faults. The first that begins to send ends the requests to the others, who
// stay unheard, so that only one file is on its way.
func (t *Transport) race(ctx context.Context, servers []*Server, req *Request, faults []error) (saved bool) {
	contexts, cancels := make([]context.Context, len(servers)), make([]context.CancelCauseFunc, len(servers))
	for i := range servers {
		contexts[i], cancels[i] = context.WithCancelCause(ctx)
		defer cancels[i](nil)
	}
	var taken atomic.Bool
	var requests sync.WaitGroup
	for i, s := range servers {
		if faults[i] != errUnheard {
			continue
		}
		win := func() bool {
			if taken.Swap(true) {
				return false
			}
			for other, cancel := range cancels {
				if other != i {
					cancel(errUnheard)
				}
			}
			return true
		}
		requests.Go(func() { faults[i] = t.try(contexts[i], s, req, win) })
	}
	requests.Wait()
	return slices.Contains(faults, nil)
}

// summarize gives ErrNotExist only if all agree: a server that failed may have the file.
func summarize(servers []*Server, faults []error) error {
	var texts []string
	absent, refused := true, true
	for i, err := range faults {
		texts = append(texts, servers[i].Name+": "+err.Error())
		_, isRefusal := err.(refusal)
		absent, refused = absent && err == errAbsent, refused && isRefusal
	}
	text := strings.Join(texts, "; ")
	switch {
	case absent:
		return ErrNotExist
	case refused: // perhaps for a wrong token, which the user must hear of
		return Reword(text, ErrNotExist)
	}
	return Reword(text, errors.Join(faults...))
}
