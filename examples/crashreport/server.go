package main

import (
	"encoding/hex"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"path/filepath"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/proc"
)

const (
	maxDepth  = 256
	maxReport = 64 << 10
)

// newServer writes the stack of each report to out. Each file in builds is a
// binary or its debug file, named by its build ID.
func newServer(builds string, out io.Writer) http.Handler {
	logger := log.New(out, "", 0)
	finder := debugfind.ByBuildID(func(buildID []byte) (string, error) {
		return filepath.Join(builds, hex.EncodeToString(buildID)), nil
	})
	// It keeps files open between reports, within the default budget.
	files := proc.NewOffline(proc.DebugDirs(), proc.Finders(finder))
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var r report
		if err := json.NewDecoder(http.MaxBytesReader(w, request.Body, maxReport)).Decode(&r); err != nil || len(r.Stack) > maxDepth {
			http.Error(w, "want a report in JSON, of at most 256 frames and 64 KiB", http.StatusBadRequest)
			return
		}
		stack := make(symbolize.Stack, len(r.Stack))
		for i, at := range r.Stack {
			// A client must not choose which of our paths are opened.
			stack[i].Frames, stack[i].Err = files.Resolve(nil, proc.Location{BuildID: at.BuildID, Addr: at.Addr})
			stack[i].PC = at.Addr
		}
		logger.Printf("crash: %q\n%v", r.Message, stack)
		w.WriteHeader(http.StatusNoContent)
	})
}
