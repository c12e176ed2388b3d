package kernel

import (
	"bytes"
	"fmt"
	"io"
	"strconv"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

const (
	maxProblems = 16
	lineWork    = 48 // to parse, keep and sort a line, beside its bytes
)

// A record is one line of a symbol list.
type record struct {
	addr       uint64
	start, end uint32 // of the name in listing.names
	owner      uint32 // an index into listing.owners
	kind       byte
}

// A listing is a symbol list as it was read, before it is made compact.
type listing struct {
	records []record
	names   []byte
	owners  []string // the kernel itself, "", comes first
	// cut has the symbols before unreadable lines. Such a line may have been
	// the next symbol, whose code must not get their names.
	cut      map[uint64]bool
	problems []error
}

func (l *listing) name(r record) []byte { return l.names[r.start:r.end] }

// eachLine calls use with the words of each line that has any, and damaged
// for each line that use rejects.
func eachLine(r io.Reader, list string, use func(words [][]byte) bool, damaged func(error)) error {
	data, err := textio.ReadAll(r, 0)
	if err != nil {
		return err
	}
	text, unpackErr := textio.Unpack(data)
	var decoder textio.Decoder
	text = decoder.Append(make([]byte, 0, len(text)), text)
	account := budget.New(int64(len(data)), 0)
	var words [][]byte
	offset, number, reported := 0, 0, 0
	for line := range bytes.Lines(text) {
		if err := account.Spend(int64(lineWork + len(line))); err != nil {
			damaged(section.Exceeded(list, uint64(offset), err))
			return nil
		}
		number++
		words = words[:0]
		if len(line) <= textio.MaxLine {
			for word := range bytes.FieldsSeq(bytes.TrimPrefix(line, []byte("\ufeff"))) {
				words = append(words, word)
			}
		}
		if len(line) > textio.MaxLine || len(words) > 0 && !use(words) {
			var problem error
			if reported++; reported <= maxProblems {
				cause := fmt.Sprintf("cannot read line %d: %.100q", number, bytes.TrimSpace(line))
				problem = &symbolize.DamageError{Section: list, Offset: uint64(offset), Cause: cause}
			}
			damaged(problem)
		}
		offset += len(line)
	}
	if unpackErr != nil {
		damaged(&symbolize.DamageError{Section: list, Offset: uint64(offset), Cause: unpackErr.Error()})
	}
	return nil
}

// readListing reads the format of kallsyms, System.map and nm.
func readListing(r io.Reader) (*listing, error) {
	l := &listing{owners: []string{""}, cut: map[uint64]bool{}}
	owners := map[string]uint32{"": 0}
	visible := false
	err := eachLine(r, "symbol list", func(words [][]byte) bool {
		var module []byte
		if last := words[len(words)-1]; len(last) > 2 && last[0] == '[' && last[len(last)-1] == ']' {
			module, words = last[1:len(last)-1], words[:len(words)-1]
		}
		// Reading from the right passes over whatever a log put in front.
		n := len(words)
		if n < 2 || len(words[n-2]) != 1 || !isKind(words[n-2][0]) {
			return false
		}
		name, kind := words[n-1], words[n-2][0]
		if n == 2 {
			return kind == 'U' || kind == 'w' || kind == 'v' // undefined, so without an address
		}
		addr, ok := parseAddr(words[n-3])
		if ok && n > 3 && len(words[n-4]) == len(words[n-3]) {
			if first, sized := parseAddr(words[n-4]); sized && first > addr { // nm -S
				addr = first
			}
		}
		if !ok || isAssemblerLabel(name) {
			return ok
		}
		owner, known := owners[string(module)]
		if !known {
			owner = uint32(len(l.owners))
			l.owners = append(l.owners, string(module))
			owners[l.owners[owner]] = owner
		}
		start := uint32(len(l.names))
		l.names = append(l.names, name...)
		l.records = append(l.records, record{addr, start, uint32(len(l.names)), owner, kind})
		visible = visible || addr != 0
		return true
	}, func(problem error) {
		if problem != nil {
			l.problems = append(l.problems, problem)
		}
		if n := len(l.records); n > 0 {
			l.cut[l.records[n-1].addr] = true
		}
	})
	switch {
	case err != nil:
		return nil, err
	case len(l.records) == 0 && len(l.problems) > 0:
		return nil, fmt.Errorf("not a kallsyms or System.map file: %w", l.problems[0])
	case len(l.records) == 0:
		return nil, &symbolize.DamageError{Section: "symbol list", Cause: "there are no symbols"}
	case !visible:
		return nil, ErrHidden
	}
	return l, nil
}

func isKind(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '?' }

func isCode(kind byte) bool { return kind|0x20 == 't' || kind|0x20 == 'w' }

// isAssemblerLabel spots what some kernels leave in the tables of modules:
// local labels, and the mapping symbols of Arm and RISC-V.
func isAssemblerLabel(name []byte) bool {
	return name[0] == '$' || bytes.HasPrefix(name, []byte(".L"))
}

// parseAddr wants a whole word's digits, so that prose and cut lines do not pass.
func parseAddr(word []byte) (uint64, bool) {
	word = bytes.TrimPrefix(word, []byte("0x"))
	if len(word) != 8 && len(word) != 16 {
		return 0, false
	}
	addr, err := strconv.ParseUint(string(word), 16, 64)
	return addr, err == nil
}

// readModules reads the format of /proc/modules, whose lines are
// "name size users dependents state address [taints]".
func readModules(r io.Reader) (spans map[string]span, problems []error, err error) {
	spans = map[string]span{}
	err = eachLine(r, "module list", func(words [][]byte) bool {
		if last := words[len(words)-1]; last[0] == '(' {
			words = words[:len(words)-1]
		}
		if len(words) < 6 {
			return false
		}
		words = words[len(words)-6:]
		size, err := strconv.ParseUint(string(words[1]), 10, 32)
		addr, ok := parseAddr(words[5])
		if err != nil || !ok {
			return false
		}
		if addr != 0 {
			spans[string(words[0])] = span{addr, reach(addr, size)}
		}
		return true
	}, func(problem error) {
		if problem != nil {
			problems = append(problems, problem)
		}
	})
	if err == nil && len(spans) == 0 && len(problems) > 0 {
		err = fmt.Errorf("not a copy of /proc/modules: %w", problems[0])
	}
	return spans, problems, err
}
