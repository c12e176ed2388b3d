package elfnote

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/symkit/symkit/internal/cursor"
)

// A Thread is a thread that is stopped at a probe. Any of its fields may be
// nil, which fails only the arguments that need it.
type Thread struct {
	// Register returns a register by the name that it has in an [Arg]: the low
	// 64 bits of a vector register, and the base address for a Segment.
	Register func(name string) (value uint64, ok bool)
	// Memory is read at run-time addresses, as /proc/PID/mem is.
	Memory io.ReaderAt
	// Symbol returns the run-time address of a symbol, or with a modifier the
	// value for that: for "tpoff", its offset from the thread pointer. It is
	// not asked about "GOTOFF", "lo" and "lo12", which follow from the address.
	Symbol func(name, modifier string) (value uint64, ok bool)
}

// Eval returns the value of the argument, cut to its size and then extended to
// 64 bits by its sign. For a Float that is its bits: see [Arg.Float64].
func (a *Arg) Eval(t Thread) (uint64, error) {
	e := evaluation{Arg: a, Thread: t}
	value := e.value()
	if e.err != nil {
		return 0, fmt.Errorf("argument %q: %w", a.Text, e.err)
	}
	return a.extend(value), nil
}

// Float64 converts what [Arg.Eval] returned for a Float of 4 or 8 bytes.
func (a *Arg) Float64(bits uint64) float64 {
	if a.Size == 4 {
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

func (a *Arg) extend(value uint64) uint64 {
	unused := uint(64 - 8*min(a.Size, 8))
	if a.Signed && !a.Float {
		return uint64(int64(value) << unused >> unused)
	}
	return value << unused >> unused
}

// An evaluation keeps the first error, so that a sum reads straight through.
type evaluation struct {
	*Arg
	Thread
	err error
}

func (e *evaluation) fail(err error) uint64 {
	if e.err == nil {
		e.err = err
	}
	return 0
}

func (e *evaluation) value() uint64 {
	switch {
	case e.Size < 1 || e.Size > 8:
		return e.fail(fmt.Errorf("a value of %d bytes does not fit", e.Size))
	case e.Kind == Constant:
		return e.displacement()
	case e.Kind == Register && e.wordSize == 4 && e.Size > 4 && !strings.HasPrefix(e.Base, "xmm"):
		return e.fail(errors.New("half of it is in a register that the compiler does not name"))
	case e.Kind == Register:
		return e.register(e.Base) >> uint(e.Shift)
	case e.Kind == Memory:
		return e.load(e.address())
	}
	return e.fail(errors.New("its operand is not understood"))
}

func (e *evaluation) register(name string) uint64 {
	if name == "" {
		return 0
	}
	if e.Register != nil {
		if value, ok := e.Register(name); ok {
			return value
		}
	}
	return e.fail(fmt.Errorf("register %s is not known", name))
}

func (e *evaluation) symbol(name, modifier string) uint64 {
	if e.Thread.Symbol != nil {
		if value, ok := e.Thread.Symbol(name, modifier); ok {
			return value
		}
	}
	return e.fail(fmt.Errorf("symbol %s is not known", name))
}

func (e *evaluation) displacement() uint64 {
	name, addend := e.Arg.Symbol, uint64(e.Value)
	switch {
	case name == "":
		return addend
	case e.Modifier == "GOTOFF":
		return e.symbol(name, "") + addend - e.symbol("_GLOBAL_OFFSET_TABLE_", "")
	case e.Modifier == "lo12":
		return (e.symbol(name, "") + addend) & 0xfff
	case e.Modifier == "lo":
		return uint64(int64(e.symbol(name, "")+addend) << 52 >> 52)
	}
	return e.symbol(name, e.Modifier) + addend
}

func (e *evaluation) address() uint64 {
	if e.Modifier == "GOTOFF" && e.Base != "" && e.Index == "" { // so Base holds the address of the table
		return e.symbol(e.Arg.Symbol, "") + uint64(e.Value)
	}
	index := e.register(e.Index)
	switch e.Extend {
	case "sxtw":
		index = uint64(int32(index))
	case "uxtw":
		index = uint64(uint32(index))
	}
	return e.register(e.Segment) + e.register(e.Base) + index*uint64(e.Scale) + e.displacement()
}

func (e *evaluation) load(addr uint64) uint64 {
	if e.wordSize == 4 {
		addr = uint64(uint32(addr))
	}
	if e.err != nil || e.Memory == nil {
		return e.fail(errors.New("it is in memory, and there is no reader for that"))
	}
	c := cursor.Cursor{Data: make([]byte, e.Size), BigEndian: e.bigEndian}
	if n, err := e.Memory.ReadAt(c.Data, int64(addr)); n < e.Size {
		return e.fail(fmt.Errorf("reading memory at %#x: %w", addr, err))
	}
	return c.Uint(e.Size)
}
