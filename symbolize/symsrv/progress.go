package symsrv

import (
	"io"

	"github.com/symkit/symkit/internal/download"
	"github.com/symkit/symkit/internal/escape"
)

// Progress is the state of one download. It is reported when the server
// begins to send, at most ten times a second after that, and at the end.
// A retry starts again from 0.
type Progress struct {
	Name   string // of the file on the server
	Server string // scheme and host, without credentials
	Bytes  int64  // received so far
	Total  int64  // -1 if the server has not said
	Done   bool   // this is the last report of this try
	Err    error  // with Done, why the file was not kept
}

// PrintProgress returns a function for [Config.Progress] that writes a line to
// w as a download starts and ends, and one a second in between.
func PrintProgress(w io.Writer) func(Progress) {
	printer := download.NewPrinter(w)
	return func(p Progress) {
		printer.Print(escape.String(p.Name), download.Progress{Server: p.Server, Bytes: p.Bytes, Total: p.Total, Done: p.Done, Err: p.Err})
	}
}
