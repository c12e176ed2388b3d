package wasmdebug

import (
	"iter"
	"math"
	"sort"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// functions numbers from 0 the readable bodies of a module.
type functions struct {
	wasm  *wasmmap.Module
	first wasmmap.FuncIndex
	count int
}

func functionsOf(wasm *wasmmap.Module) functions {
	first, _ := wasm.ImportedFuncs()
	count := sort.Search(math.MaxInt32, func(place int) bool {
		_, err := wasm.Func(first + wasmmap.FuncIndex(place))
		return err != nil
	})
	return functions{wasm: wasm, first: first, count: count}
}

func (fs functions) at(place int) wasmmap.Func {
	f, _ := fs.wasm.Func(fs.first + wasmmap.FuncIndex(place))
	return f
}

// sample yields one function that is wanted from each of n stretches of the
// module. It starts at the end, which a change anywhere in the code moves.
func (fs functions) sample(n int64, wanted func(wasmmap.Func) bool) iter.Seq[wasmmap.Func] {
	return func(yield func(wasmmap.Func) bool) {
		for place := fs.count - 1; place >= 0; place-- {
			if f := fs.at(place); wanted(f) {
				if !yield(f) {
					return
				}
				stretch := int((int64(fs.count) + n - 1) / n)
				place -= place % stretch
			}
		}
	}
}

func hasCode(wasm *wasmmap.Module) bool {
	_, ok := wasm.ModuleOffset(0)
	return ok
}

// atEntry turns a resolver over module offsets into one over function indexes,
// which gives the physical function and no line.
func atEntry(wasm *wasmmap.Module, byOffset symbolize.Resolver) symbolize.Resolver {
	return symbolize.ResolverFunc(func(dst []symbolize.Frame, index uint64) ([]symbolize.Frame, error) {
		f, err := wasm.Func(wasmmap.FuncIndex(index))
		if err != nil {
			return dst, err
		}
		frames, err := byOffset.Resolve(dst, uint64(f.Start))
		if err != nil {
			return dst, err
		}
		if frames[len(frames)-1].Function == "" {
			return dst, symbolize.ErrNotFound
		}
		return outermost(frames, len(dst)), nil
	})
}

// outermost replaces the frames from first on by the last, without its line.
func outermost(frames []symbolize.Frame, first int) []symbolize.Frame {
	frame := frames[len(frames)-1]
	frame.Line, frame.Column = 0, 0
	return append(frames[:first], frame)
}
