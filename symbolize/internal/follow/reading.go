package follow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

const (
	chunkSize = 256 << 10
	// A decoder may put work off until it pauses. Under a context that can end,
	// it pauses after this many bytes, so that little is left to do by then.
	pauseEvery = 4 << 20
)

// The profiled process writes the file, so it decides how large that is.
// Tests lower these limits.
var (
	maxMemory int64 = 512 << 20
	maxStream int64 = 4 << 30
)

var errNoCredit = errors.New("the file grows or is rewritten faster than the limit on reading it, so newer code is not known yet")

// A reading is what one file has given, from its first byte on.
type reading struct {
	format   *Format
	code     *jit.Map
	problems problems.List
	decoder  Decoder
	held     atomic.Int64 // the decoder's memory, for other goroutines to read
	refused  error        // why no more is read
	place    bookmark
	read     int64 // the credit that it has taken
}

func (f *Format) begin() *reading {
	r := &reading{format: f, code: jit.New(f.Source, f.Options...)}
	r.decoder = f.NewDecoder(r.code, &r.problems)
	return r
}

func (r *reading) memory() int64 { return r.code.Memory() + r.held.Load() }

// refuse ends the reading for good. What came before still answers.
func (r *reading) refuse(format string, args ...any) {
	r.refused = &symbolize.DamageError{Section: r.format.Source, Offset: uint64(r.place.offset), Cause: fmt.Sprintf(format, args...)}
	r.problems.Add(r.refused)
}

// A pass is one turn at reading.
type pass struct {
	*reading
	ctx      context.Context
	credit   int64 // bytes that it may still read
	chunk    []byte
	unpaused int
}

// stream reads src to its end.
func (p *pass) stream(src io.Reader) error {
	for p.refused == nil {
		if err := p.ctx.Err(); err != nil {
			return err
		}
		if p.credit < 0 {
			return errNoCredit
		}
		n, err := src.Read(p.chunk)
		p.decode(p.chunk[:n])
		if err == io.EOF {
			break
		} else if err != nil {
			return err
		}
	}
	return p.refused
}

func (p *pass) decode(chunk []byte) {
	cost := len(chunk)
	if p.format.LineCost > 0 {
		cost += p.format.LineCost * bytes.Count(chunk, []byte("\n"))
		cost += p.format.LineCost * bytes.Count(chunk, []byte("\r"))
	}
	p.credit -= int64(cost)
	p.read += int64(cost)
	p.place.advance(chunk)
	if p.refused = p.decoder.Decode(chunk); p.refused != nil {
		return
	}
	p.unpaused += cost
	if p.unpaused >= pauseEvery && p.ctx.Done() != nil {
		p.decoder.Pause(Growing)
		p.unpaused = 0
	}
	p.held.Store(p.decoder.Memory())
	if p.memory() > maxMemory {
		p.refuse("its code takes more than the limit of %d MiB, so the rest is not read", maxMemory>>20)
	}
}

// file reads f from the bookmark up to size, and steps over its holes, which
// cost their maker nothing. The bookmark counts from base.
func (p *pass) file(f *os.File, base, size int64) error {
	for p.refused == nil && base+p.place.offset < size {
		offset := base + p.place.offset
		start, end := regular.NextData(f, offset, size)
		if start > offset {
			p.place.skip(start - offset)
			p.refused = p.decoder.Skip(start - offset)
		}
		if err := p.stream(io.NewSectionReader(f, start, end-start)); err != nil {
			return err
		}
		if base+p.place.offset < end { // it has shrunk meanwhile
			break
		}
	}
	return p.refused
}

// finished reads all of src, as a file if it is a regular one.
func (p *pass) finished(src io.Reader) error {
	f, ok := src.(*os.File)
	if !ok {
		return p.stream(src)
	}
	info, statErr := f.Stat()
	base, seekErr := f.Seek(0, io.SeekCurrent)
	if statErr == nil && seekErr == nil && info.Mode().IsRegular() {
		if err := p.file(f, base, info.Size()); err != nil {
			return err
		}
		if _, err := f.Seek(base+p.place.offset, io.SeekStart); err != nil {
			return err
		}
	}
	return p.stream(f) // files in /proc have more than their size says
}

// end brings the map up to date with what was read. It returns err, which ended
// the pass, or else what the decoder makes of a file in that state.
func (p *pass) end(err error, state State) error {
	if err != nil {
		p.decoder.Pause(Growing)
	} else {
		err = p.decoder.Pause(state)
	}
	p.held.Store(p.decoder.Memory())
	return err
}
