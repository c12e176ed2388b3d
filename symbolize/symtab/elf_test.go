package symtab_test

import (
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/symbolize/symtab"
)

// addrsOf maps the names of a fixture's symbols, as they are stored, to their values.
func addrsOf(t *testing.T, name string) map[string]uint64 {
	symbols, err := fixture.ELF(t, name).Symbols()
	if err != nil {
		t.Fatal(err)
	}
	addrs := map[string]uint64{}
	for _, s := range symbols {
		addrs[s.Name] = s.Value
	}
	return addrs
}

func TestAtSignIsAVersionOnlyWhereTheFileSaysSo(t *testing.T) {
	for _, name := range []string{"symbols/oddities.o", "symbols/oddities.so", "symbols/oddities.debug"} {
		table, at := open(t, symtab.Static, fixture.Read(t, name)), addrsOf(t, name)
		for _, whole := range []string{"*Cart@Priced#total:Int32", "shop.Box(@Vector(4,u8)).first", "user@host", "twice@@host"} {
			expect(t, table, at[whole], whole)
		}
		for _, versioned := range []string{"api@V1", "api@@V2", "withdrawn@V1"} { // the last is local once linked
			base, _, _ := strings.Cut(versioned, "@")
			expect(t, table, at[versioned], base)
		}
		if got, err := table.ByName("api"); err != nil || got.Addr != at["api@@V2"] {
			t.Errorf("%s: got %+v and %v, want the default version", name, got, err)
		}
		resolvertest.CheckNoAllocs(t, table, []uint64{at["api@V1"], at["user@host"]})
	}
}

func TestCodeTypedAsAnObject(t *testing.T) {
	at := addrsOf(t, "symbols/oddities.so")
	static := open(t, symtab.Static, fixture.Read(t, "symbols/oddities.so"))
	expect(t, static, at["table"]+1, "with_table")
	for _, table := range []*symtab.Table{
		static,
		open(t, symtab.Static, fixture.Read(t, "symbols/oddities.debug")),
		open(t, symtab.Dynamic, fixture.Read(t, "symbols/oddities-bare.so")),
	} {
		expect(t, table, at["closure_info"]+1, "closure_info")
		expect(t, table, at["constant"], "")
	}
}

func TestLocalLabelsAreNoFunctions(t *testing.T) {
	const name = "symbols/labels.so"
	table, at := open(t, symtab.Static, fixture.Read(t, name)), addrsOf(t, name)
	for addr := at["blend"]; addr < at["private"]; addr++ {
		expect(t, table, addr, "blend")
	}
	expect(t, table, at["private.loop"], "private")
	expect(t, table, at["other.name"], "other.name")
	if got, err := table.ByName("blend.loop"); err != nil || got.Addr != at["blend.loop"] {
		t.Errorf("by name: got %+v and %v", got, err)
	}
}
