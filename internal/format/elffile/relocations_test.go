package elffile

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func openFixture(t testing.TB, name string) *File {
	f, err := open(fixture.Read(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// The linker has made each library twice, with the data at the same address.
func TestAndroidPackingHoldsThePlainRelocations(t *testing.T) {
	for _, target := range []string{"aarch64", "arm"} {
		read := func(packing string) []Relocation {
			relocations, err := openFixture(t, "symbols/pointers-"+target+"-"+packing+".so").DynamicRelocations()
			if err != nil {
				t.Fatal(err)
			}
			return slices.SortedFunc(relocations, func(a, b Relocation) int { return cmp.Compare(a.Offset, b.Offset) })
		}
		const pointers = 23
		if got, want := read("android"), read("none"); len(want) != pointers || !slices.Equal(got, want) {
			t.Errorf("%s: got %+v, want %+v", target, got, want)
		}
	}
}

// These are written by hand, since no tool here makes them.
func TestRareFormsOfPackedRelocations(t *testing.T) {
	f := openFixture(t, "x86_64.rel")
	for _, c := range []struct {
		name string
		kind uint32
		data string
		want []Relocation
		says string
	}{
		{
			name: "CREL without addends, with offsets in fours", kind: sectionCREL, data: "\x12" + "\x07\x02\x0a" + "\x85\x01\x7f",
			want: []Relocation{{Offset: 4, Symbol: 2, Type: 10, InPlace: true}, {Offset: 4 + 4*33, Symbol: 1, Type: 10, InPlace: true}},
		},
		{
			name: "a group that shares everything", kind: sectionAndroidRela, data: "APS2\x02\x10" + "\x02\x0f\x08\x08\x7d",
			want: []Relocation{{Offset: 24, Type: 8, Addend: -3}, {Offset: 32, Type: 8, Addend: -3}},
		},
		{name: "CREL cut short", kind: sectionCREL, data: "\x0c\x07\x01", says: "cut short"},
		{name: "CREL with a wild count", kind: sectionCREL, data: "\xfc\xff\x7f\x00", says: "claims"},
		{name: "a billion in no bytes", kind: sectionAndroidRela, data: "APS2\x80\x80\x80\x80\x04\x00\x80\x80\x80\x80\x04\x03\x08\x08", says: "claims"},
		{name: "a group beyond the count", kind: sectionAndroidRela, data: "APS2\x01\x00\x02\x03\x08\x08", says: "a group has 2"},
		{name: "no groups", kind: sectionAndroidRela, data: "APS2\x01\x00", says: "cut short"},
		{name: "an older packing", kind: sectionAndroidRela, data: "APA1\x00", says: "not supported"},
	} {
		relocations, err := f.decodeRelocations("table", c.kind, []byte(c.data))
		if err != nil || c.says != "" {
			if err == nil || c.says == "" || !strings.Contains(err.Error(), c.says) {
				t.Errorf("%s: got %v, want %q", c.name, err, c.says)
			}
		} else if got := slices.Collect(relocations); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func packedTables(t testing.TB) (tables [][]byte) {
	for name, table := range map[string]string{"machines/crel-x86_64.rel": ".crel.debug_info", "symbols/pointers-aarch64-android.so": ".rela.dyn"} {
		data, err := fixture.ELF(t, name).Section(table).Data()
		if err != nil {
			t.Fatal(err)
		}
		tables = append(tables, data)
	}
	slices.SortFunc(tables, slices.Compare)
	return tables
}

func checkCountIsBounded(t *testing.T, f *File, data []byte) {
	for _, kind := range []uint32{sectionCREL, sectionAndroidRel, sectionAndroidRela} {
		relocations, err := f.decodeRelocations("table", kind, data)
		if err != nil {
			continue
		}
		if n := len(slices.Collect(relocations)); n > max(len(data), int(f.Size)/f.WordSize) {
			t.Fatalf("%d relocations in % x", n, data)
		}
	}
}

func TestDamagedPackedRelocations(t *testing.T) {
	f, rng := openFixture(t, "x86_64.rel"), rand.New(rand.NewPCG(1, 2))
	for _, table := range packedTables(t) {
		for range 2000 {
			data := slices.Clone(table[:1+rng.IntN(len(table))])
			data[rng.IntN(len(data))] = byte(rng.Uint32())
			checkCountIsBounded(t, f, data)
		}
	}
}

func FuzzPackedRelocations(f *testing.F) {
	file := openFixture(f, "x86_64.rel")
	for _, table := range packedTables(f) {
		f.Add(table)
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkCountIsBounded(t, file, data) })
}
