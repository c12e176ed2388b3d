package wazerotrace_test

// These tests pin what the package relies on and wazero does not promise. After
// an upgrade of wazero, the one that fails says what changed.

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestWazeroPrintsOffsetsFromTheLastDWARF(t *testing.T) {
	frame := `\n\t[^\t\n]+\(i32\) i32\n\t\t0x%x: wazerotrace-[0-9a-f]+:1`
	want := regexp.MustCompile(fmt.Sprintf(`^wasm error: unreachable\nwasm stack trace:`+strings.Repeat(frame, 3)+`$`, 0x27, 0x7, 0x3d))
	onEachEngine(t, func(t *testing.T, e engine) {
		for _, name := range []string{"dwarf4", "dwarf5", "stripped"} {
			_, err := newRig(t, e.config).load(t.Context(), "", fixture.Read(t, "wasm/"+name+".wasm")).ExportedFunction("run").Call(t.Context(), 3)
			if !want.MatchString(fmt.Sprint(err)) {
				t.Errorf("%s: %q", name, err)
			}
		}
	})
}

func TestWazeroWrapsAPanicAndPrints30Frames(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		_, err := newRig(t, e.config).plainGuest().ExportedFunction("descend").Call(t.Context(), 100)
		want := errHost.Error() + " (recovered by wazero)\nwasm stack trace:\n\tenv.host(i32) i32" +
			strings.Repeat("\n\twazero-guest.wasm.descend(i32) i32", 29) + "\n\t... maybe followed by omitted frames"
		if errors.Unwrap(err) != errHost || err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
	})
}

func TestWazeroIterator(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		var shown, walked []api.FunctionDefinition
		var isItsOwnFunction bool
		listener := experimental.FunctionListenerFunc(func(_ context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, frames experimental.StackIterator) {
			for walked = nil; frames.Next(); {
				isItsOwnFunction = any(frames.Function()) == any(frames)
				walked = append(walked, frames.Function().Definition())
			}
		})
		ctx := experimental.WithFunctionListenerFactory(t.Context(), experimental.FunctionListenerFactoryFunc(func(function api.FunctionDefinition) experimental.FunctionListener {
			shown = append(shown, function)
			return listener
		}))
		newRig(t, e.config).guest(ctx).ExportedFunction("descend").Call(t.Context(), 102)

		if want := map[bool]int{true: 29, false: 103}[e.compiles()]; len(walked) != want {
			t.Fatalf("it reaches %d frames, want %d", len(walked), want)
		}
		if isItsOwnFunction != e.compiles() {
			t.Error("its functions no longer tell the engines apart")
		}
		if !slices.Contains(shown, walked[0]) {
			t.Error("its definitions are not those that the factory saw")
		}
		first, last := reflect.ValueOf(walked[0]), reflect.ValueOf(shown[len(shown)-1])
		if apart := uintptr(shown[len(shown)-1].Index() - walked[0].Index()); last.Pointer()-first.Pointer() != apart*first.Type().Elem().Size() {
			t.Error("a module's definitions are not in one array")
		}
	})
}

type abortListener struct {
	experimental.FunctionListenerFunc
	err *error
}

func (l abortListener) Abort(_ context.Context, _ api.Module, _ api.FunctionDefinition, err error) {
	*l.err = err
}

func TestWazeroAbortsWithTheExitThatItReturns(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		var aborted error
		ctx := experimental.WithFunctionListenerFactory(t.Context(), experimental.FunctionListenerFactoryFunc(func(api.FunctionDefinition) experimental.FunctionListener {
			return abortListener{func(context.Context, api.Module, api.FunctionDefinition, []uint64, experimental.StackIterator) {}, &aborted}
		}))
		if _, err := newRig(t, e.config).guest(ctx).ExportedFunction("leave").Call(t.Context(), 7); err == nil || err != aborted {
			t.Errorf("returned %v, aborted with %v", err, aborted)
		}
	})
}

func TestWazeroStackOverflowError(t *testing.T) {
	e := engines()[0] // both have the one error, and the interpreter overflows sooner
	_, err := newRig(t, e.config).plainGuest().ExportedFunction("descend").Call(t.Context(), 1<<30)
	if got := fmt.Sprintf("%T %[1]v", errors.Unwrap(err)); got != "*wasmruntime.Error stack overflow" {
		t.Error(got)
	}
}
