package pprof_test

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pprof"
)

func TestOtherIDsNameAMapping(t *testing.T) {
	fixture.NeedGo(t)
	program := must(os.Executable())
	goID := strings.TrimSpace(fixture.Run(t, "go", "tool", "buildid", program))
	data := must(os.ReadFile(program))
	hash := sha256.Sum256(binary.BigEndian.AppendUint64(slices.Concat(data[:4096], data[len(data)-4096:]), uint64(len(data))))
	file := must(objfile.Open(program))
	defer file.Close()
	const name = "testing.tRunner"
	addr := must(file.ByName(name)).Addr
	for _, id := range []string{hex.EncodeToString([]byte(goID)), goID, hex.EncodeToString(hash[:16])} {
		m := &profile.Mapping{ID: 1, File: "/elsewhere/renamed", BuildID: id}
		p := &profile.Profile{Mapping: []*profile.Mapping{m}, Location: []*profile.Location{{ID: 1, Mapping: m, Address: addr}}}
		symbolizeAll(t, p, pprof.Files(fixture.Path(t, "gcc5.elf"), program), pprof.Store(newStore(t)))
		if lines := p.Location[0].Line; len(lines) == 0 || lines[len(lines)-1].Function.Name != name {
			t.Errorf("%s: got %v", id, lines)
		}
	}
}

func TestPatchedCopySharesAStore(t *testing.T) {
	data, moved := fixture.Patched(t, "gcc5.elf")
	p := new(profile.Profile)
	original, patched := loadLeaf(t, p, "gcc5.elf"), loadLeaf(t, p, "gcc5.elf")
	patched.Mapping.File = filepath.Join(t.TempDir(), "patched")
	patched.Mapping.Offset += moved
	if err := os.WriteFile(patched.Mapping.File, data, 0o666); err != nil {
		t.Fatal(err)
	}
	symbolizeAll(t, p, pprof.Store(newStore(t)))
	checkLeaf(t, original)
	checkLeaf(t, patched)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
