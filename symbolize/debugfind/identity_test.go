package debugfind_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"testing"

	"github.com/symkit/symkit/symbolize/debugfind"
)

func unhex(text string) []byte {
	id, _ := hex.DecodeString(text)
	return id
}

var long, short = unhex("983da642fedfdd106e829e05f3b94a93317765d2"), unhex("58febf7165be63af")

// The first two are what dump_syms prints for these build IDs.
func TestDebugID(t *testing.T) {
	for want, id := range map[string]debugfind.Identity{
		"42A63D98DFFE10DD6E829E05F3B94A930":  {Format: "ELF", BuildID: long},
		"71BFFE58BE65AF6300000000000000000":  {BuildID: short},
		"58FEBF7165BE63AF00000000000000000":  {Format: "ELF", BuildID: short, BigEndian: true},
		"983DA642FEDFDD106E829E05F3B94A930":  {Format: "Mach-O", BuildID: long[:16]},
		"983DA642FEDFDD106E829E05F3B94A931a": {Format: "PE", BuildID: append(long[:16:16], 0, 0, 0, 26)},
		"given":                              {BuildID: long, BreakpadID: "given"},
		"":                                   {GoBuildID: "a/b/c/d"},
	} {
		if got := id.DebugID(); got != want {
			t.Errorf("%+v: got %q, want %q", id, got, want)
		}
	}
}

func TestMatch(t *testing.T) {
	type id = debugfind.Identity
	longer := append(long[:20:20], 1, 2, 3)
	for name, c := range map[string]struct {
		want, has id
		matches   bool
	}{
		"the same build ID":         {id{BuildID: long}, id{BuildID: long}, true},
		"another build ID":          {id{BuildID: long}, id{BuildID: short}, false},
		"none":                      {id{BuildID: long}, id{Format: "ELF"}, false},
		"a prefix":                  {id{BuildID: longer}, id{Format: "ELF", BuildID: long}, false},
		"all that GSYM holds":       {id{BuildID: longer}, id{Format: "GSYM", BuildID: long}, true},
		"less than GSYM holds":      {id{BuildID: long}, id{Format: "GSYM", BuildID: long[:8]}, false},
		"a Go ID as the build ID":   {id{BuildID: []byte("a/b/c/d")}, id{BuildID: long, GoBuildID: "a/b/c/d"}, true},
		"a hash as the build ID":    {id{BuildID: short}, id{BuildID: long, FileHash: short}, true},
		"the build ID decides":      {id{BuildID: long, GoBuildID: "g"}, id{BuildID: short, GoBuildID: "g"}, false},
		"a debug ID in lower case":  {id{BreakpadID: "71bffe58be65af6300000000000000000"}, id{Format: "ELF", BuildID: short}, true},
		"a file with that alone":    {id{BuildID: long[:16]}, id{Format: "Mach-O", BreakpadID: "983DA642FEDFDD106E829E05F3B94A930"}, true},
		"another age":               {id{BreakpadID: "983DA642FEDFDD106E829E05F3B94A932"}, id{Format: "PE", BuildID: append(long[:16:16], 0, 0, 0, 1)}, false},
		"a code ID":                 {id{CodeID: "5F00AB12c000"}, id{BuildID: long, CodeID: "5f00ab12C000"}, true},
		"the caller's key vouches":  {id{Key: "release 7"}, id{BuildID: long}, true},
		"but not against a true ID": {id{Key: "release 7", BuildID: short}, id{BuildID: long}, false},
	} {
		if err := debugfind.Match(c.want, c.has); (err == nil) != c.matches || err != nil && !errors.Is(err, debugfind.ErrMismatch) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// The sums are from Python's hashlib, by the recipe in OpenTelemetry's specification.
func TestFileHash(t *testing.T) {
	for size, want := range map[int]string{5: "a9de19983a6dd6e7fe93e5c3e39abb07", 4096: "6c3376bc183b0a4994bc0b2c2c9d8b05", 10000: "29e3194e821b97b5565d43a5156ad97a"} {
		data := make([]byte, size)
		for i := range data {
			data[i] = byte(i % 251)
		}
		if got, err := debugfind.FileHash(bytes.NewReader(data), int64(size)); err != nil || hex.EncodeToString(got) != want {
			t.Errorf("%d bytes: got %x and %v, want %s", size, got, err, want)
		}
	}
	if _, err := debugfind.FileHash(bytes.NewReader(long), 21); err == nil {
		t.Error("a file that is cut short has a hash")
	}
}
