package textio

import (
	"bufio"
	"bytes"
	"io"
	"iter"
)

// A Draft is a [Rewrite] whose output is held back, so that a line can still be
// changed after later ones have been read.
type Draft struct {
	// MaxLine is the length of the longest line that See gets.
	MaxLine int
	// See gets each line with its line end, if any, and its place for an [Edit].
	See func(at Place, text, end string)
	// Pause is called before each read, and with last set after the last line.
	// Output waits until it calls [Draft.Release].
	Pause func(last bool) error

	line     Line
	held     bytes.Buffer
	released Place
	out      *bufio.Writer
}

// A Place is where a line starts in the source.
type Place int64

// An Edit replaces the text from Start to End. Those count in UTF-8 from the
// start of a line, and may lie in later lines.
type Edit struct {
	At         Place
	Start, End int
	Text       string
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// Rewrite copies src to dst. After a failed read, Pause still gets its last call.
func (d *Draft) Rewrite(dst io.Writer, src io.Reader) error {
	d.out = bufio.NewWriter(dst)
	var stopped error
	pausing := readerFunc(func(p []byte) (int, error) {
		if stopped = d.Pause(false); stopped != nil {
			return 0, stopped
		}
		return src.Read(p)
	})
	err := d.line.rewrite(&d.held, pausing, d.MaxLine, func(l *Line) {
		end := ""
		if l.ended {
			end = l.End()
		}
		d.See(d.End()+Place(l.out.Buffered()), l.Text, end)
	})
	if stopped != nil {
		return stopped
	}
	if last := d.Pause(true); err == nil {
		return last
	}
	return err
}

// Held returns how many bytes wait for [Draft.Release].
func (d *Draft) Held() int { return d.held.Len() }

// End returns the place after all that is held. It is for Pause.
func (d *Draft) End() Place { return d.released + Place(d.held.Len()) }

// Release writes all that is held. The edits must lie within that, in order.
// One that overlaps an earlier one is dropped.
func (d *Draft) Release(edits iter.Seq[Edit]) error {
	at, done := Place(-1), 0
	for e := range edits {
		if e.At == at && e.Start < done || e.At != at && e.At < d.released {
			continue
		}
		if e.At != at {
			d.out.Write(d.next(int(e.At - d.released)))
			at, done = e.At, 0
		}
		d.out.Write(d.nextText(e.Start - done))
		d.nextText(e.End - e.Start)
		done = e.End
		if _, err := d.out.WriteString(d.line.encode(e.Text)); err != nil {
			return err
		}
	}
	d.out.Write(d.next(d.held.Len()))
	return d.out.Flush()
}

func (d *Draft) next(rawSize int) []byte {
	raw := d.held.Next(rawSize)
	d.released += Place(len(raw))
	return raw
}

// nextText removes the bytes that decode to so much text.
func (d *Draft) nextText(size int) []byte {
	_, rawSize := d.line.decode(d.held.Bytes(), size)
	return d.next(rawSize)
}
