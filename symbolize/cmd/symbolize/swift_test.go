package main

import (
	"path/filepath"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/atomicfile"
)

func TestPprofDemanglesSwift(t *testing.T) {
	const name = "$s4Shop3payyyxlF"
	p := &profile.Profile{Function: []*profile.Function{
		{ID: 1, SystemName: name, Name: name},
		{ID: 2, SystemName: name + ".cold.1", Name: name},
		{ID: 3, SystemName: name, Name: "the producer's own"},
		{ID: 4, SystemName: "f.cold", Name: "f"},
	}}
	path := filepath.Join(t.TempDir(), "profile")
	if err := atomicfile.Write(path, p.Write); err != nil {
		t.Fatal(err)
	}
	if got := call("", "pprof", "-o", path, path); got != (outcome{}) {
		t.Fatalf("got %+v", got)
	}
	p, err := readProfile(path, maxProfile)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"pay(_:)", "pay(_:)", "the producer's own", "f"} {
		if got := p.Function[i].Name; got != want {
			t.Errorf("function %d is %q, want %q", i+1, got, want)
		}
	}
}
