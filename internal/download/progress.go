package download

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// Progress is the state of one download. It is reported when the server begins
// to send, at most ten times a second after that, and at the end.
type Progress struct {
	Server string
	Bytes  int64
	Total  int64 // -1 if the server has not said
	Done   bool
	Err    error // with Done, why the file was not kept
}

const progressInterval = 100 * time.Millisecond

// A Printer writes a line as a download starts and ends, and one a second in
// between. It is safe for concurrent use.
type Printer struct {
	w    io.Writer
	mu   sync.Mutex
	last time.Time
}

// NewPrinter returns a printer to w.
func NewPrinter(w io.Writer) *Printer { return &Printer{w: w} }

// Print tells of the download of what.
func (pr *Printer) Print(what string, p Progress) {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	if p.Bytes > 0 && !p.Done && time.Since(pr.last) < time.Second {
		return
	}
	pr.last = time.Now()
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
	fmt.Fprintf(pr.w, "Downloading %s from %s: %s\n", what, p.Server, state)
}
