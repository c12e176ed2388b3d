package v8name

import (
	"strings"
	"testing"
)

func TestCut(t *testing.T) {
	for name, want := range map[string]struct {
		tier Tier
		rest string
	}{
		"JS:~f a.js:1:2":      {Bytecode, "f a.js:1:2"},
		"JS:^o a.js:1:2":      {Baseline, "o a.js:1:2"},
		"JS:+f":               {Maglev, "f"},
		"JS:+'o":              {Maglev, "o"},
		"JS:o+f":              {Maglev, "f"},
		"JS:*f":               {TurboFan, "f"},
		"JS:*'f":              {TurboFan, "f"},
		"JS:o* a.js:1:1":      {TurboFan, " a.js:1:1"},
		"JS:open a.js:1:2":    {Unmarked, "open a.js:1:2"},
		"JS:o a.js:1:2":       {Unmarked, "o a.js:1:2"},
		"JS:o~f":              {Unmarked, "o~f"},
		"JS:~'quoted'":        {Bytecode, "'quoted'"},
		"Eval:~ a.js:1:1":     {Bytecode, " a.js:1:1"},
		"LazyCompile:**twice": {TurboFan, "*twice"},
	} {
		if tier, rest, ok := Cut(name); !ok || tier != want.tier || rest != want.rest {
			t.Errorf("%q: got %v, %q and %v, want %v", name, tier, rest, ok, want)
		}
	}
	for _, name := range []string{"RegExp:^a+", "Builtin:Add", "JS", "*f", ""} {
		if tier, rest, ok := Cut(name); ok || tier != Unmarked || rest != name {
			t.Errorf("%q: got %v, %q and %v", name, tier, rest, ok)
		}
	}
}

func FuzzCut(f *testing.F) {
	f.Add("JS:o*'f a.js:1:2")
	f.Fuzz(func(t *testing.T, name string) {
		if _, rest, ok := Cut(name); !strings.HasSuffix(name, rest) || ok == (rest == name) {
			t.Errorf("got %q and %v", rest, ok)
		}
	})
}
