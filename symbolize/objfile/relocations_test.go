package objfile_test

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

func TestRelocationsOfRarerMachinesAndCREL(t *testing.T) {
	eachFixture(t, "machines/*", func(t *testing.T, name string) {
		name = "machines/" + name
		f, sections := open(t, name), fixture.ELF(t, name).Sections
		for _, function := range []string{"before", "after", "apart"} {
			symbol := fixture.Symbol(t, name, function)
			base, _ := f.SectionAddr(sections[symbol.Section].Name)
			expect(t, f, base+symbol.Value, function+"@machines-"+function)
		}
		if problems := f.Info().Problems; len(problems) > 0 {
			t.Errorf("got the problems %v", problems)
		}
	})
}

func TestUnknownRelocationIsReported(t *testing.T) {
	const name = "x86_64.rel"
	data := fixture.Read(t, name)
	const typeAt = 8
	binary.LittleEndian.PutUint32(data[fixture.ELF(t, name).Section(".rela.debug_str_offsets").Offset+typeAt:], uint32(elf.R_X86_64_GOTPCREL))
	f, err := objfile.OpenBytes(data)
	if err != nil {
		t.Fatal(err)
	}
	frames, err := f.Resolve(nil, fixture.Symbol(t, name, "outer").Value)
	if err != nil || frames[len(frames)-1].Function != "outer" {
		t.Errorf("got %+v and %v, want the symbol", frames, err)
	}
	problem, ok := errors.AsType[*symbolize.UnsupportedError](errors.Join(f.Info().Problems...))
	if !ok || problem.Feature != "relocation type 9 of machine 62" {
		t.Errorf("got the problems %v", f.Info().Problems)
	}
}
