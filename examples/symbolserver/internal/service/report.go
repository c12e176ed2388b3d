package service

import (
	"bytes"
	"context"
	"net/http"
	"strconv"

	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/demangle/swift"
	"github.com/symkit/symkit/symbolize/report"
)

// Proxies refuse a reply with large headers.
const maxMissing, maxMissingText = 20, 200

var demangler = demangle.New(demangle.Full).With(swift.Scheme())

// nameReport keeps what it has to say out of the body, which is the report byte for byte but for the names.
func (s *service) nameReport(ctx context.Context, w http.ResponseWriter, body []byte) error {
	symbolizer := s.symbolizer
	symbolizer.Demangle = demangler.Name
	var named boundedBuffer
	summary, err := symbolizer.Rewrite(ctx, &named, bytes.NewReader(body))
	if err == nil {
		err = unreachable(summary)
	}
	if err != nil {
		return err
	}
	header := w.Header()
	header.Set("Content-Type", "text/plain")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Frames-Found", strconv.Itoa(summary.Frames))
	header.Set("Frames-Unnamed", strconv.Itoa(summary.Unnamed))
	for _, m := range summary.Missing[:min(len(summary.Missing), maxMissing)] {
		header.Add("Symbols-Missing", quoteEnd(m.Module.String())+"; reason="+quoteEnd(whyMissing(m)))
	}
	for _, m := range summary.NoLines[:min(len(summary.NoLines), maxMissing)] {
		header.Add("Lines-Missing", quoteEnd(m.Module.String()))
	}
	w.Write(named)
	return nil
}

func whyMissing(m report.Missing) string {
	if m.Module.IsAnonymous() { // for which no file is opened, so the error has no path
		return m.Err.Error()
	}
	logUnreadable(m)
	return reason(m.Err)
}

// quoteEnd keeps the end of a long text, where a module has its ID.
func quoteEnd(text string) string {
	return strconv.QuoteToASCII(text[max(0, len(text)-maxMissingText):])
}

type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > maxReply {
		return 0, errLong
	}
	*b = append(*b, p...)
	return len(p), nil
}
