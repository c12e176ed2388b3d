package debuginfod

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// Progress is the state of one download. It is reported when the server
// begins to send, at most ten times a second after that, and at the end.
// A retry starts again from 0.
type Progress struct {
	BuildID string // in hexadecimal
	Kind    string // "debuginfo" or "executable"
	Server  string // scheme and host, without credentials
	Bytes   int64  // received so far
	Total   int64  // -1 if the server has not said
	Done    bool   // this is the last report of this try
	Err     error  // with Done, why the file was not kept
}

const progressInterval = 100 * time.Millisecond

// PrintProgress returns a function for [Config.Progress] that writes a line to
// w as a download starts and ends, and one a second in between.
func PrintProgress(w io.Writer) func(Progress) {
	var mu sync.Mutex
	var last time.Time
	return func(p Progress) {
		mu.Lock()
		defer mu.Unlock()
		if p.Bytes > 0 && !p.Done && time.Since(last) < time.Second {
			return
		}
		last = time.Now()
		state := fmt.Sprint(p.Bytes)
		if p.Total >= 0 {
			state += fmt.Sprint(" of ", p.Total)
		}
		state += " bytes"
		if p.Err != nil {
			state += ", failed"
		} else if p.Done {
			state += ", done"
		}
		fmt.Fprintf(w, "Downloading %s %s from %s: %s\n", p.Kind, p.BuildID, p.Server, state)
	}
}
