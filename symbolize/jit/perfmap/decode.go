package perfmap

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/symkit/symkit/internal/follow"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

// A name may go on over this many more lines.
const maxNameLines = 16

// A gap is at least this many NULs, as a hole in the file gives. It ends a line.
var gap [512]byte

// A decoder splits a file into entries.
type decoder struct {
	loader   loader
	problems *problems.List

	first    []byte // the first bytes, until there are enough to tell the encoding
	encoding textio.Decoder
	text     []byte // between chunks, the line that has not ended
	tooLong  bool   // the start of that line was dropped
	tried    bool   // it has been tried as it stands
	inGap    bool   // the last bytes were part of a gap
	offset   uint64 // of the next line, in the decoded text
	number   int    // of the last line that ended

	last        entry
	prefixWords int     // on the line of last
	strays      []stray // the lines after it, which may be the rest of its name
}

// A stray is a line that is no entry.
type stray struct {
	text   string
	number int
	offset uint64
}

func newDecoder(code *jit.Map, list *problems.List) follow.Decoder {
	return &decoder{loader: loader{code: code}, problems: list}
}

func (d *decoder) Decode(chunk []byte) error {
	if len(d.first) < 2 {
		if chunk = append(d.first, chunk...); len(chunk) < 2 {
			d.first = chunk
			return nil
		}
		d.first = bytes.Clone(chunk[:2])
	}
	held := len(d.text)
	d.text = d.encoding.Append(d.text, chunk)
	d.tried = d.tried && len(d.text) == held
	buffer := d.text
	for {
		if d.inGap {
			rest := bytes.TrimLeft(d.text, "\x00")
			d.offset += uint64(len(d.text) - len(rest))
			d.text, d.inGap, held = rest, len(rest) == 0, 0
		}
		from := max(held-len(gap), 0)
		i := bytes.Index(d.text[from:], gap[:])
		if i < 0 {
			break
		}
		d.startGap(from + i)
	}
	if i := bytes.LastIndexByte(d.text[held:], '\n'); i >= 0 {
		d.takeLines(string(d.text[:held+i+1]))
		d.text = d.text[held+i+1:]
	}
	if len(d.text) < len(buffer) {
		d.text = buffer[:copy(buffer, d.text)]
	}
	if len(d.text) > textio.MaxLine {
		d.offset += uint64(len(d.text))
		d.text, d.tooLong = d.text[:0], true
	}
	return nil
}

// startGap takes the text before a gap that starts at d.text[start].
func (d *decoder) startGap(start int) {
	d.takeLines(string(d.text[:start]) + "\n")
	d.endEntry()
	d.offset-- // the file has no line end here
	if !d.problems.Full() {
		d.report(d.number, d.offset, "a hole or a run of zeros is skipped")
	}
	d.number--
	d.text, d.inGap = d.text[start:], true
}

func (d *decoder) Skip(n int64) error {
	// These make a gap in UTF-16 too, and keep its code units whole.
	fed := min(n, int64(4*len(gap))+n%2)
	err := d.Decode(make([]byte, fed))
	d.offset += uint64(n - fed)
	return err
}

func (d *decoder) Memory() int64 {
	total := cap(d.text) + d.loader.batch.memory()
	for _, s := range d.strays {
		total += len(s.text)
	}
	return int64(total)
}

func (d *decoder) takeLines(lines string) {
	for rest := lines; rest != ""; {
		end := strings.IndexByte(rest, '\n')
		d.number++
		d.takeLine(rest[:end])
		d.offset += uint64(end + 1)
		rest = rest[end+1:]
	}
	d.loader.endChunk()
}

func (d *decoder) takeLine(line string) {
	if d.tooLong || len(line) > textio.MaxLine {
		d.endEntry()
		d.report(d.number, d.offset, textio.ErrTooLong.Error())
		d.tooLong = false
		return
	}
	e, words, ok := parseLine(line)
	if ok && e.start < 1<<12 && d.last.likelihood() == typical && mayGoOn(d.last.name) {
		ok = false // words such as "a b c" in a name
	}
	if ok {
		if len(d.strays) > 0 {
			d.endEntry()
		}
		e.name = strings.Clone(e.name) // or it would keep its whole chunk alive
		d.last, d.prefixWords = e, words
		d.loader.add(e)
		return
	}
	if line = trim(undecorated(line)); line == "" {
		return
	}
	if !mayGoOn(d.last.name) && d.problems.Full() {
		d.endEntry()
		return
	}
	d.strays = append(d.strays, stray{text: strings.Clone(dropWords(line, d.prefixWords)), number: d.number, offset: d.offset})
	switch {
	case !mayGoOn(d.last.name) || len(d.strays) > maxNameLines:
		d.endEntry()
	case endsInPosition(line):
		for _, s := range d.strays {
			d.last.name += "\n" + s.text
		}
		d.loader.add(d.last) // which evicts the same code under its shorter name
		d.strays = nil
	}
}

// endEntry gives up on more of the last name.
func (d *decoder) endEntry() {
	for _, s := range d.strays {
		if !d.problems.Full() {
			d.report(s.number, s.offset, fmt.Sprintf("%.60q is not a start and a size in 64-bit hexadecimal, and a name", s.text))
		}
	}
	d.last, d.strays = entry{}, nil
}

func (d *decoder) report(number int, offset uint64, cause string) {
	d.problems.Add(&symbolize.DamageError{Section: "perf map", Offset: offset, Cause: fmt.Sprintf("line %d: %s", number, cause)})
}

func (d *decoder) Pause(state follow.State) error {
	switch {
	case state == follow.Finished:
		if len(d.first) < 2 {
			d.text = bytes.Trim(d.first, "\r")
		}
		d.takeLines(string(d.text) + "\n")
		d.endEntry()
	case state == follow.Still && !d.tried && !d.tooLong && len(d.text) > 0:
		d.tryUnended()
	}
	d.loader.finish()
	d.text = bytes.Clone(d.text) // an idle file needs no room for a chunk
	return nil
}

// tryUnended adds the last line, if it is an entry, and still awaits its rest.
// A line that has begun its name has its final range, so the whole one will
// evict exactly this.
func (d *decoder) tryUnended() {
	trial := decoder{problems: new(problems.List), last: d.last, prefixWords: d.prefixWords}
	trial.strays = append(trial.strays, d.strays...)
	trial.takeLine(string(d.text))
	if trial.loader.batch.len > 0 {
		d.loader.add(trial.last)
	}
	d.tried = true
}
