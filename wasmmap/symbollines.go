package wasmmap

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/symkit/symkit/internal/textio"
)

// parseLines reads a map of "index:name" lines.
func (t *symbolTable) parseLines(text []byte) {
	t.scanLines(text, false)
	// Only where most lines are bad can they be taken for lines of a log.
	// Otherwise "error in line 5:oops" would rename function 5.
	if t.skipped > len(t.entries) {
		logged := symbolTable{title: t.title, task: t.task}
		logged.scanLines(text, true)
		if logged.skipped < t.skipped/2+1 && len(logged.entries) > len(t.entries) {
			t.entries, t.problems, t.skipped = logged.entries, logged.problems, logged.skipped
		}
	}
}

// workPerOddLine is for a line that is not of the plainest form.
const workPerOddLine = 8

// maxPrefix is how far into a line of a log an entry may start.
const maxPrefix = 64 << 10

func (t *symbolTable) scanLines(text []byte, prefixed bool) {
	// Room for the lines that the start of the text suggests, which spares a pass.
	head := text[:min(len(text), 256<<10)]
	count := uint64(bytes.Count(head, []byte{':'})+1) * uint64(len(text)) / uint64(len(head)+1)
	if ends := uint64(bytes.Count(head, []byte{'\n'})); ends > 0 {
		count = min(count, (ends+1)*uint64(len(text))/uint64(len(head)))
	}
	t.reserve(int(min(count+count/8, uint64(len(text)/4))))

	number := 0
	for start, line := range textio.Lines(text) {
		if !t.step(1) {
			return
		}
		number++
		end := start + len(line)
		index, digits := readShortNumber(line)
		if digits > 0 && digits+1 < len(line) && line[digits] == ':' && line[digits+1] > '9' && !prefixed {
			t.entries = append(t.entries, nameEntry{index: index, start: uint32(start + digits + 1), end: uint32(end)})
		} else if !t.task.Spend(workPerOddLine + len(line)) {
			return
		} else if index, name, ok := findEntry(line, prefixed); ok {
			t.add(index, len(name), end)
		} else if len(bytes.Trim(line, " \t\x00\x1a\ufeff")) > 0 {
			t.skip(number, start, line)
		}
	}
}

// readShortNumber reads up to 8 digits at once, where a loop would take a fifth
// of the time of a parse. It finds none in a text of fewer than 8 bytes.
func readShortNumber(text []byte) (value FuncIndex, digits int) {
	if len(text) < 8 {
		return 0, 0
	}
	const each = 0x0101010101010101                     // a 1 in each byte
	word := binary.LittleEndian.Uint64(text) ^ '0'*each // a digit is now its value
	digits = bits.TrailingZeros64((word|(word+6*each))&(0xf0*each)) / 8
	word <<= 64 - 8*digits
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return FuncIndex(word*10000 + word>>32), digits
}

// findEntry reads a line that is not of the plainest form. The name is the end of line.
func findEntry(line []byte, prefixed bool) (index FuncIndex, name []byte, ok bool) {
	line = bytes.TrimLeft(line, " \t\ufeff")
	if !prefixed {
		index, name, ok = cutEntry(line)
		// A time such as 12:30:01 is no entry.
		_, digits := readDigits(name)
		return index, name, ok && (digits == 0 || digits == len(name) || name[digits] != ':')
	}
	// A prefix has numbers and colons of its own. An index after a colon is the last guess.
	for _, separators := range []string{" \t]|>", ":"} {
		for i := range min(len(line), maxPrefix) {
			if i > 0 && bytes.IndexByte([]byte(separators), line[i-1]) < 0 {
				continue
			}
			if index, name, ok = cutEntry(line[i:]); ok && name[0] != ' ' {
				if _, digits := readDigits(name); digits == 0 || digits == len(name) {
					return index, name, true
				}
			}
		}
	}
	return 0, nil, false
}

func cutEntry(text []byte) (index FuncIndex, name []byte, ok bool) {
	number, digits := readDigits(text)
	if digits == 0 || digits+1 >= len(text) || text[digits] != ':' || number > math.MaxUint32 {
		return 0, nil, false
	}
	return FuncIndex(number), text[digits+1:], true
}
