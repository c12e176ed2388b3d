package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestMachOAndPEFlags(t *testing.T) {
	bundle := filepath.Join(t.TempDir(), "any.dSYM")
	inner := filepath.Join(bundle, "Contents", "Resources", "DWARF")
	if err := os.MkdirAll(inner, 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(inner, "any"), fixture.Read(t, "macho/universal.dwarf"), 0o666); err != nil {
		t.Fatal(err)
	}
	universal := fixture.Path(t, "macho/universal")
	_, guid, _ := strings.Cut(strings.TrimRight(string(fixture.Read(t, "pe/msvc.identity")), "}\n"), "{")
	for want, args := range map[string][]string{
		"Format:      Mach-O arm64\n":              {universal, "--default-arch", "arm64"},
		filepath.Join(inner, "any") + ": in use\n": {universal, "--default-arch=x86_64", "--dsym-hint", bundle},
		"has x86_64, arm64, but not ppc\n":         {universal, "--default-arch=ppc"},
		"portable.pdb, GUID " + guid + ",":         {fixture.Path(t, "pe/msvc.dll")},
	} {
		if got := call("", append([]string{"info"}, args...)...); !strings.Contains(got.out+got.messages, want) {
			t.Errorf("want %q in %+v", want, got)
		}
	}
}
