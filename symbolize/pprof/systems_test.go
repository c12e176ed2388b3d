package pprof_test

import (
	"bytes"
	"encoding/json"
	"strconv"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/pprof"
)

// The mappings are as runtime/pprof writes them on Windows and macOS.
func TestMappingsOfWholeModules(t *testing.T) {
	const start, dll = 0x7ff600000000, `C:\app\gcc-x86_64.dll`
	for _, c := range []struct {
		name, answers, file, id string
		base, offset            uint64 // the base is as the recipe asks
	}{
		{name: "pe/gcc-x86_64.dll", answers: "pe/gcc-x86_64.dll", file: dll, id: dll + "2024-01-02 03:04:05 +0000 UTC", base: 0x10000000},
		{name: "macho/x86_64.dwarf", answers: "macho/x86_64", file: "/app/x86_64.dwarf", offset: 0x4000}, // within a universal file
	} {
		var llvm struct {
			Address string
			Symbol  []struct{ Line int64 }
		}
		if err := json.NewDecoder(bytes.NewReader(fixture.Read(t, c.answers+".llvm"))).Decode(&llvm); err != nil {
			t.Fatal(err)
		}
		addr, _ := strconv.ParseUint(llvm.Address, 0, 64)
		m := &profile.Mapping{ID: 1, Start: start, Limit: start + 1<<20, Offset: c.offset, File: c.file, BuildID: c.id}
		l := &profile.Location{ID: 1, Mapping: m, Address: start + addr - c.base}
		symbolizeAll(t, &profile.Profile{Mapping: []*profile.Mapping{m}, Location: []*profile.Location{l}}, pprof.Files(fixture.Path(t, c.name)))
		if len(l.Line) != len(llvm.Symbol) || l.Line[0].Line != llvm.Symbol[0].Line {
			t.Errorf("%s: got%s\nwant %+v", c.name, describe(l), llvm.Symbol)
		}
	}
}
