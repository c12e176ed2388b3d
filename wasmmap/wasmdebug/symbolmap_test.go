package wasmdebug

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/wasmmap"
)

// exporting returns a module of four functions, whose first is the import "log"
// and whose last has the given export.
func exporting(name string) []byte {
	body := sized([]byte{0, 0x0b})
	return slices.Concat([]byte(header),
		wasmSection(2, slices.Concat([]byte{1}, sized([]byte("env")), sized([]byte("log")), []byte{0, 0})),
		wasmSection(7, slices.Concat([]byte{1}, sized([]byte(name)), []byte{0, 3})),
		wasmSection(10, slices.Concat([]byte{3}, body, body, body)))
}

func TestSymbolMapIsCheckedAgainstTheModule(t *testing.T) {
	for _, c := range []struct {
		export, symbols string
		names, problem  string // of functions 1 and 2
	}{
		{"run", "0:log\n1:f\n2:g\n3:run\n", "f g", ""},
		{"run", `{"0":"_log","1":"f","2":"g","3":"_run"}`, "f g", ""},
		{"a", "0:log\n1:f\n2:a\n3:run\n", "f a", ""},
		{"malloc", "0:log\n1:f\n2:g\n3:dlmalloc\n", "f g", ""},
		{"_start", "0:log\n1:f\n2:_start\n3:_start.command_export\n", "f _start", ""},
		{"run", "2:g\n", "- g", ""},

		{"a", "0:log\n1:f\n2:g\n3:h\n4:i\n", "- -", "another build: it has 5 functions and the module has 4"},
		{"a", "0:log\n1:f\n2:g\n", "- -", "another build: it has 3 functions and the module has 4"},
		{"run", `{"0":"log","1":"f","2":"g"}`, "- -", "another build: it has 3 functions"},
		{"run", "0:log\n1:f\n2:run\n", "- -", `another build: "run" is function 2 in it and 3 in the module`},
		{"run", "0:log\n1:run\n2:f\n3:g\n", "- -", `another build: "run" is function 1`},
		{"a", "0:puts\n1:log\n2:f\n3:g\n", "- -", `another build: "log" is function 1`},

		{"run", "0:log\n1:f\n2:g\n", "f g", "offset 0xe: it is cut short"},
		{"a", "0:log\n1:f\n2:half_a_na", "f -", "offset 0x15: it is cut short"},
		{"a", `{"0":"log","1":"f",`, "f -", "offset 0x13: it is cut short"},
	} {
		m := open(t, exporting(c.export), symbols([]byte(c.symbols)))
		names := []string{"-", "-"}
		for i := range names {
			if frames, err := m.Locate(nil, index(wasmmap.FuncIndex(i+1))); err == nil {
				names[i] = frames[0].Function
			}
		}
		problem := errors.Join(m.Problems()...)
		if strings.Join(names, " ") != c.names || (problem == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(problem), c.problem) ||
			errors.Is(problem, ErrSymbolMapMismatch) != strings.HasPrefix(c.problem, "another") {
			t.Errorf("%q: got %s and %v", c.symbols, names, problem)
		}
	}
}
