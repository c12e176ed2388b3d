package resolvertest_test

import (
	"fmt"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// printer stands in for the *testing.T of a real test.
type printer struct{ testing.TB }

func (printer) Helper()                           {}
func (printer) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

func ExampleCheck() {
	careless := symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		if addr != 0x1000 {
			return nil, symbolize.ErrNotFound // should return dst
		}
		return append(dst, symbolize.Frame{Function: "main"}), nil
	})
	resolvertest.Check(printer{}, careless, []uint64{0x1000}, []uint64{0x2000})
	// Output:
	// symbolize.ResolverFunc: Resolve(0x2000) dropped or changed the frames already in dst
}
