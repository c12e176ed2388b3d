package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

const (
	maxBody      = 256 << 10
	maxAddresses = 4096
	maxRequests  = 16      // at once
	maxText      = 8 << 20 // of names and paths in one reply, and a little for each frame
)

type request struct {
	BuildID   string   `json:"build_id"`
	Kind      string   `json:"kind"`      // of the addresses: "link" (the default), "relative" or "offset"
	Addresses []string `json:"addresses"` // strings, since JSON numbers lose bits past 2^53
}

type reply struct {
	Results []result `json:"results,omitempty"` // one for each address
	Error   string   `json:"error,omitempty"`
}

type result struct {
	Frames []frame `json:"frames,omitempty"` // innermost first
	Error  string  `json:"error,omitempty"`
}

type frame struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

type service struct {
	store *store.Store
	files string
	busy  chan struct{} // holds a token for each request that is being resolved
}

func newService(s *store.Store, files string) *service {
	return &service{store: s, files: files, busy: make(chan struct{}, maxRequests)}
}

// handler gives up on a request after timeout. Its indexing goes on, and keeps
// its token, so that a later request finds the work done.
func (s *service) handler(timeout time.Duration) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /symbolize", func(w http.ResponseWriter, r *http.Request) {
		status, body := s.answer(r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		json.NewEncoder(w).Encode(body) // which turns bytes that are no UTF-8 into U+FFFD
	})
	return http.MaxBytesHandler(http.TimeoutHandler(mux, timeout, `{"error":"timed out; try again"}`), maxBody)
}

func (s *service) answer(r *http.Request) (status int, _ reply) {
	// The body comes before the token, or clients that send none would hold them all.
	id, kind, addrs, err := parse(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, reply{Error: err.Error()}
	} else if err != nil {
		return http.StatusBadRequest, reply{Error: err.Error()}
	}
	select {
	case s.busy <- struct{}{}:
		defer func() { <-s.busy }()
	default:
		return http.StatusServiceUnavailable, reply{Error: "too many requests at once"}
	}

	index := s.store.IndexOf(s.build(id))
	results, text := make([]result, len(addrs)), 0
	for i, addr := range addrs {
		frames, err := resolve(index, kind, addr)
		switch {
		case r.Context().Err() != nil:
			return http.StatusServiceUnavailable, reply{Error: "timed out; try again"}
		case errors.Is(err, symbolize.ErrNotFound), errors.Is(err, objfile.ErrNoLayout):
			results[i].Error = err.Error()
		case errors.Is(err, fs.ErrNotExist):
			return http.StatusNotFound, reply{Error: "unknown build ID"}
		case err != nil: // its text has our paths, which are not the client's business
			log.Printf("build %x: %q", id, err)
			return http.StatusInternalServerError, reply{Error: "the build's file cannot be read"}
		}
		for _, f := range frames {
			results[i].Frames = append(results[i].Frames, frame{Function: f.Function, File: f.File, Line: f.Line})
			text += len(f.Function) + len(f.File) + 64
		}
		if text > maxText {
			return http.StatusRequestEntityTooLarge, reply{Error: "the reply is too large; ask for fewer addresses"}
		}
	}
	return http.StatusOK, reply{Results: results}
}

// resolve needs no binary for any kind of address, since the index keeps the layout.
func resolve(index *store.Index, kind string, addr uint64) (_ []symbolize.Frame, err error) {
	switch kind {
	case "relative":
		return index.Relative().Resolve(nil, addr)
	case "offset":
		if addr, err = index.AddrOfOffset(addr); err != nil {
			return nil, err
		}
	}
	return index.Resolve(nil, addr)
}

// build names the file by the decoded ID, so no request leads out of the folder.
// The ID also chooses the slice of a universal file.
func (s *service) build(id []byte) store.Build {
	b := store.Build{Key: store.BuildIDKey(id)}
	if s.files != "" {
		upload := debugfind.Path("", filepath.Join(s.files, hex.EncodeToString(id)))
		b.Open = func(ctx context.Context) (*objfile.File, error) {
			// Neither a link in an upload nor an ID may lead to a file of this machine.
			return objfile.OpenBuild(ctx, debugfind.Identity{BuildID: id}, upload, objfile.NoSearch(), objfile.DebugDirs())
		}
	}
	return b
}

func parse(body io.Reader) (id []byte, kind string, addrs []uint64, err error) {
	var r request
	data, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil {
		return nil, "", nil, err
	}
	if id, err = hex.DecodeString(r.BuildID); err != nil || len(id) == 0 || len(id) > 64 {
		return nil, "", nil, errors.New("build_id must be 1 to 64 bytes in hex")
	}
	if !slices.Contains([]string{"", "link", "relative", "offset"}, r.Kind) {
		return nil, "", nil, errors.New("kind must be link, relative or offset")
	}
	if len(r.Addresses) == 0 || len(r.Addresses) > maxAddresses {
		return nil, "", nil, fmt.Errorf("give 1 to %d addresses", maxAddresses)
	}
	for i, text := range r.Addresses {
		addr, err := strconv.ParseUint(strings.TrimPrefix(text, "0x"), 16, 64)
		if err != nil {
			return nil, "", nil, fmt.Errorf("addresses[%d] is no 64-bit number in hex", i)
		}
		addrs = append(addrs, addr)
	}
	return id, r.Kind, addrs, nil
}
