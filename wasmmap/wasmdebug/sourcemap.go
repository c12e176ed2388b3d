package wasmdebug

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// SourceMapSource is the [symbolize.Frame.Source] of a source map's frames.
const SourceMapSource = "sourcemap"

// ErrSourceMapMismatch means that a source map's offsets are not those of the
// module's instructions. Unlike DWARF, it does not survive a move of the code.
var ErrSourceMapMismatch = errors.New("the source map is from another build, or the module was changed after it")

// A sourceMapLink resolves module offsets through a source map.
type sourceMapLink struct {
	*sourceMapSource
	ctx context.Context
}

type sourceMapSource struct {
	account *budget.Account
	wasm    *wasmmap.Module
	read    func() ([]byte, error)
	table   once.Cell[sourceMap]
	// unparsed spares a second read, if parsing was cut short.
	unparsed atomic.Pointer[[]byte]
}

type sourceMap struct {
	sources, names []string
	mappings       []mapping // by rising offset
	memory         int64

	damage error
	// Damage hides what lies from this offset on.
	unknownFrom uint64
	wrong       bool
}

func (s *sourceMapLink) load() (*sourceMap, error) {
	return s.table.GetContext(s.ctx, func(t *sourceMap) error {
		data, err := s.readOnce()
		if err != nil {
			return err
		}
		task := textio.NewTask(s.ctx, s.account.Bulk())
		defer task.End()
		t.parse(task, data)
		if task.Cancelled() {
			return task.Err()
		}
		s.unparsed.Store(nil)
		if err := task.Err(); err != nil {
			*t = sourceMap{damage: section.Exceeded(sourceMapName, 0, err)}
			return nil
		}
		t.memory = int64(meter.Slice(t.mappings)) + sizeOfStrings(t.sources) + sizeOfStrings(t.names)
		s.account.Keep(t.memory)
		t.wrong = !t.fits(s.wasm)
		return nil
	})
}

func (s *sourceMapLink) readOnce() ([]byte, error) {
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	if data := s.unparsed.Load(); data != nil {
		return *data, nil
	}
	data, err := s.read()
	if err != nil {
		return nil, fmt.Errorf("source map: %w", err)
	}
	s.account.Grant(int64(len(data)))
	s.unparsed.Store(&data)
	return data, nil
}

// from returns the place of the first mapping at or after offset.
func (t *sourceMap) from(offset wasmmap.ModuleOffset) int {
	// A callback or a branch here would cost more than the rest of a lookup.
	first, n := 0, len(t.mappings)
	for ; n > 1; n -= n / 2 {
		below := (int64(t.mappings[first+n/2].offset) - int64(offset)) >> 63
		first += n / 2 & int(below)
	}
	if n == 1 && wasmmap.ModuleOffset(t.mappings[first].offset) < offset {
		first++
	}
	return first
}

// fits reports whether the mappings point at instructions, which is all the
// identity that a source map has. By chance, about half of them would.
func (t *sourceMap) fits(wasm *wasmmap.Module) bool {
	const samples = 64
	bodies := functionsOf(wasm)
	if len(t.mappings) == 0 || bodies.count == 0 {
		return true
	}
	var inBody []mapping
	isMapped := func(f wasmmap.Func) bool {
		inBody = t.mappings[t.from(f.Start):t.from(f.Start+wasmmap.ModuleOffset(len(f.Body)))]
		return len(inBody) > 0
	}
	var sampled, good, bad int
	for f := range bodies.sample(samples, isMapped) {
		sampled++
		in := instructionsOf(f.Body)
		for _, m := range inBody {
			at := int(wasmmap.ModuleOffset(m.offset) - f.Start)
			for in.at < at && in.next() {
			}
			switch {
			case in.failed() || m.source == none:
			case in.at == at || at == 0:
				good++
			default:
				bad++
			}
		}
	}
	// Mappings that all miss the bodies may be for a part that is cut off.
	return bad*8 <= good && (sampled > 0 || t.damage != nil || len(wasm.Problems()) > 0)
}

func (s *sourceMapLink) Resolve(dst []symbolize.Frame, offset uint64) ([]symbolize.Frame, error) {
	f, err := s.wasm.FuncAt(wasmmap.ModuleOffset(offset))
	if err != nil {
		return dst, err
	}
	t, err := s.load()
	switch {
	case err != nil:
		return dst, err
	case t.wrong:
		return dst, ErrSourceMapMismatch
	case offset >= t.unknownFrom:
		return dst, t.damage
	}
	i := t.from(wasmmap.ModuleOffset(offset)+1) - 1
	// Nothing marks the end of a function, so its neighbour would inherit a line.
	if i < 0 || wasmmap.ModuleOffset(t.mappings[i].offset) < f.Start || t.mappings[i].source == none {
		return dst, symbolize.ErrNotFound
	}
	m := &t.mappings[i]
	frame := symbolize.Frame{File: t.sources[m.source], Line: int(m.line) + 1, Column: int(m.column) + 1, Entry: uint64(f.Start), Source: SourceMapSource}
	if m.name != none {
		frame.Function = t.names[m.name]
	}
	return append(dst, frame), nil
}

func (s *sourceMapLink) problems() (problems []error) {
	t, err := s.load()
	if err != nil {
		return []error{err}
	}
	if t.damage != nil {
		problems = append(problems, t.damage)
	}
	if t.wrong {
		problems = append(problems, ErrSourceMapMismatch)
	}
	return problems
}
