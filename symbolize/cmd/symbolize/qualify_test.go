package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestQualify(t *testing.T) {
	const name = "naming/scopes.elf"
	got := call("", "--qualify", "--obj", fixture.Path(t, name), fmt.Sprintf("%#x", fixture.Mark(t, name, "parser")))
	if want := "(anonymous namespace)::Parser::run\n"; !strings.HasPrefix(got.out, want) {
		t.Errorf("got %+v, want it to start with %q", got, want)
	}
}
