package perfmap

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/internal/follow"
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

	lines   textio.Splitter
	tooLong bool   // the start of the current line was dropped
	tried   bool   // that line has been parsed, although it has not ended
	inGap   bool   // the last bytes were part of a gap
	skipped uint64 // bytes of holes, which were never given to the splitter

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
	held, _ := d.lines.Peek()
	d.lines.Add(chunk)
	var copies strings.Builder // makes strings of all the lines with one allocation
	copies.Grow(len(chunk))
	for searched := max(len(held)-len(gap), 0); ; searched = 0 {
		line, ended := d.lines.Peek()
		d.tried = d.tried && !ended && len(line) == len(held)
		if d.inGap {
			rest := bytes.TrimLeft(line, "\x00")
			d.lines.Discard(len(line) - len(rest))
			line, d.inGap = rest, len(rest) == 0 && !ended
		}
		if len(line) >= len(gap) { // which spares most lines the search
			if i := bytes.Index(line[searched:], gap[:]); i >= 0 {
				d.startGap(line[:searched+i])
				continue
			}
		}
		if !ended {
			if len(line) > textio.MaxLine {
				d.lines.Advance()
				d.tooLong = true
			}
			d.loader.endChunk()
			return nil
		}
		copies.Write(line)
		d.takeLine(copies.String()[copies.Len()-len(line):])
		d.lines.Advance()
	}
}

// startGap takes the part of a line that comes before a gap.
func (d *decoder) startGap(before []byte) {
	d.takeLine(string(before))
	d.endEntry()
	d.lines.Discard(len(before))
	if !d.problems.Full() {
		d.report(d.lines.Number(), d.offset(), "a hole or a run of zeros is skipped")
	}
	d.inGap = true
}

func (d *decoder) offset() uint64 { return d.lines.Offset() + d.skipped }

func (d *decoder) Skip(n int64) error {
	// These make a gap in UTF-16 too, and keep its code units whole.
	fed := min(n, int64(4*len(gap))+n%2)
	err := d.Decode(make([]byte, fed))
	d.skipped += uint64(n - fed)
	return err
}

func (d *decoder) Memory() int64 {
	total := d.lines.Memory() + d.loader.batch.memory()
	for _, s := range d.strays {
		total += len(s.text)
	}
	return int64(total)
}

func (d *decoder) takeLine(line string) {
	if d.tooLong || len(line) > textio.MaxLine {
		d.endEntry()
		d.report(d.lines.Number(), d.offset(), textio.ErrTooLong.Error())
		d.tooLong = false
		return
	}
	e, words, ok := parseLine(line)
	if !ok || words > 0 || line[1] == 'x' { // which spares most lines the search
		if rest := d.takeRunOn(line); len(rest) < len(line) {
			line = rest
			e, words, ok = parseLine(line)
		}
	}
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
	d.strays = append(d.strays, stray{text: strings.Clone(dropWords(line, d.prefixWords)), number: d.lines.Number(), offset: d.offset()})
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

// takeRunOn takes the entries of .NET that lack their line end, and returns the rest.
func (d *decoder) takeRunOn(line string) string {
	for {
		end := runOnEnd(line)
		if end == 0 {
			return line
		}
		d.endEntry()
		if e, ok := parseEntry(line[:end]); ok && isExplicit(line) {
			d.loader.add(e)
		}
		if !d.problems.Full() {
			name := line[strings.Index(line, "] ")+2 : end]
			d.report(d.lines.Number(), d.offset(), fmt.Sprintf(".NET garbled the entry of %.80q, whose name is not ASCII; its jitdump has it whole", name))
		}
		line = line[end:]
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
	line, _ := d.lines.Peek()
	switch {
	case state == follow.Finished:
		if len(line) == 0 && d.offset() == 0 { // the splitter holds back the byte of a one-byte file
			d.lines.Flush()
			line, _ = d.lines.Peek()
		}
		d.takeLine(string(line))
		d.endEntry()
	case state == follow.Still && !d.tried && !d.tooLong && len(line) > 0:
		d.tryUnended(string(line))
	}
	d.loader.finish()
	d.lines.Shrink()
	return nil
}

// tryUnended adds the last line, if it is an entry, and still awaits its rest.
// A line that has begun its name has its final range, so the whole one will
// evict exactly this.
func (d *decoder) tryUnended(line string) {
	trial := decoder{problems: new(problems.List), last: d.last, prefixWords: d.prefixWords}
	trial.strays = append(trial.strays, d.strays...)
	trial.takeLine(line)
	if trial.loader.batch.len > 0 {
		d.loader.add(trial.last)
	}
	d.tried = true
}
