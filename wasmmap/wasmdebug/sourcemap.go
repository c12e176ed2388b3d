package wasmdebug

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/internal/sourcemap"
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
	sourcemap.Map
	memory int64
	wrong  bool
}

func (s *sourceMapLink) load() (*sourceMap, error) {
	return s.table.GetContext(s.ctx, func(t *sourceMap) error {
		data, err := s.readOnce()
		if err != nil {
			return err
		}
		task := textio.NewTask(s.ctx, s.account.Bulk())
		defer task.End()
		parsed := sourcemap.Parse(task, data, sourcemap.Wasm)
		if task.Cancelled() {
			return task.Err()
		}
		s.unparsed.Store(nil)
		if err := task.Err(); err != nil {
			t.Map = sourcemap.Failed(section.Exceeded(sourcemap.Title, 0, err))
			return nil
		}
		t.Map, t.memory = parsed, parsed.Memory()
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

// fits reports whether the mappings point at instructions, which is all the
// identity that a source map has. By chance, about half of them would.
func (t *sourceMap) fits(wasm *wasmmap.Module) bool {
	const samples = 64
	bodies := functionsOf(wasm)
	if len(t.Mappings) == 0 || bodies.count == 0 {
		return true
	}
	var inBody []sourcemap.Mapping
	isMapped := func(f wasmmap.Func) bool {
		start := sourcemap.Position(f.Start)
		inBody = t.Mappings[t.From(start):t.From(start+sourcemap.Position(len(f.Body)))]
		return len(inBody) > 0
	}
	var sampled, good, bad int
	for f := range bodies.sample(samples, isMapped) {
		sampled++
		in := instructionsOf(f.Body)
		for _, m := range inBody {
			at := int(wasmmap.ModuleOffset(m.Generated) - f.Start)
			for in.at < at && in.next() {
			}
			switch {
			case in.failed() || m.Source == sourcemap.None:
			case in.at == at || at == 0:
				good++
			default:
				bad++
			}
		}
	}
	// Mappings that all miss the bodies may be for a part that is cut off.
	return bad*8 <= good && (sampled > 0 || t.Damage != nil || len(wasm.Problems()) > 0)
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
	}
	frame, err := t.Find(sourcemap.Position(f.Start), sourcemap.Position(offset))
	if err != nil {
		return dst, err
	}
	frame.Entry = uint64(f.Start)
	return append(dst, frame), nil
}

func (s *sourceMapLink) problems() (problems []error) {
	t, err := s.load()
	if err != nil {
		return []error{err}
	}
	if t.Damage != nil {
		problems = append(problems, t.Damage)
	}
	if t.wrong {
		problems = append(problems, ErrSourceMapMismatch)
	}
	return problems
}
