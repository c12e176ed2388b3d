package service

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"log"
	"net/http"
	"path/filepath"
	"time"

	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/report"
	"github.com/symkit/symkit/symbolize/store"
)

const (
	maxBody     = 4 << 20  // of a report or a list
	maxReply    = 16 << 20 // since one short frame can stand for many long names
	maxRequests = 64       // for names, at once
	maxUploads  = 4        // at once
)

type config struct {
	bucket              store.Bucket
	files, cache        string
	maxCache, maxUpload int64
	retry, timeout      time.Duration
	token               string // that an upload must bear, unless it is ""
}

type service struct {
	config
	store             *store.Store
	symbolizer        report.Symbolizer
	naming, uploading slots
}

func newService(c config) *service {
	options := []store.Option{store.RetryAfter(c.retry)}
	if c.cache != "" {
		options = append(options, store.Cache(c.cache, c.maxCache))
	}
	if c.bucket != nil {
		options = append(options, store.SharedBucket(c.bucket))
	}
	s := &service{config: c, store: store.New(options...), naming: make(slots, maxRequests), uploading: make(slots, maxUploads)}
	s.symbolizer = report.Symbolizer{Store: s.store, Indexed: true, Options: []objfile.Option{
		objfile.Formats(breakpad.Format),
		objfile.Finders(namedByID(c.files)),
		// Neither a link in a file nor an ID may lead to another file of this machine.
		objfile.NoSearch(),
		objfile.DebugDirs(),
	}}
	return s
}

// namedByID is a finder for the folder of -files, or for none if it is "".
type namedByID string

func (dir namedByID) Find(ctx context.Context, req debugfind.Request) iter.Seq2[*debugfind.File, error] {
	id := req.Identity.BuildID
	if dir == "" || len(id) == 0 || len(id) > maxID || req.Kind == debugfind.Supplement {
		return debugfind.Chain().Find(ctx, req)
	}
	return debugfind.Path("", filepath.Join(string(dir), hex.EncodeToString(id))).Find(ctx, req)
}

func (s *service) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /upload", endpoint(s.upload))
	mux.Handle("POST /report", s.query(s.nameReport))
	mux.Handle("POST /symbolize", s.query(s.nameList))
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	return mux
}

// query bounds the size, the number and the time of the requests for names.
func (s *service) query(answer func(ctx context.Context, w http.ResponseWriter, body []byte) error) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		// The body comes before the slot, or clients that send none would hold them all.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		if err != nil {
			return badBody(err)
		}
		if !s.naming.take() {
			return errBusy
		}
		defer s.naming.release()
		ctx, cancel := context.WithTimeout(r.Context(), s.timeout)
		defer cancel()
		return answer(ctx, w, body)
	}
}

// slots holds a token for each request under way.
type slots chan struct{}

func (s slots) release() { <-s }

func (s slots) take() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

// A refusal is an error whose text is for the client.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

var (
	errBusy     = refusal{http.StatusServiceUnavailable, "too many requests at once"}
	errTryAgain = refusal{http.StatusServiceUnavailable, "the symbols are out of reach; try again"}
	errTimeout  = refusal{http.StatusServiceUnavailable, "timed out; try again"}
	errLong     = refusal{http.StatusRequestEntityTooLarge, "the reply is too large; ask for fewer frames"}
)

func badBody(err error) error {
	if limit, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d bytes", limit.Limit)}
	}
	return refusal{http.StatusBadRequest, err.Error()}
}

// An endpoint writes nothing if it fails.
type endpoint func(http.ResponseWriter, *http.Request) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := e(w, r)
	if err == nil {
		return
	}
	told, ok := errors.AsType[refusal](err)
	if !ok {
		// Its text may have our paths, which are not the client's business.
		log.Printf("%s: %q", r.URL.Path, err)
		switch {
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
			told = errTimeout
		case errors.Is(err, debugfind.ErrTryAgain):
			told = errTryAgain
		default:
			told = refusal{http.StatusInternalServerError, "the server failed; its log has the cause"}
		}
	}
	writeJSON(w, told.status, map[string]string{"error": told.text})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.NewEncoder(w).Encode(body) // which turns bytes that are no UTF-8 into U+FFFD
}

// unreachable fails a request whose reply would pass an outage off as a lack of symbols.
func unreachable(summary report.Summary) error {
	for _, m := range summary.Missing {
		if m.TryAgain {
			return fmt.Errorf("%v: %w: %w", m.Module, debugfind.ErrTryAgain, m.Err)
		}
	}
	return nil
}
