package dwarfidx_test

import (
	"cmp"
	"debug/dwarf"
	"io"
	"slices"
	"strings"
	"testing"
)

// The other tests trust the writer, so another reader has to agree with it.
func TestWriterAgreesWithDebugDWARF(t *testing.T) {
	for seed, f := range allFormats() {
		t.Run(f.String(), func(t *testing.T) {
			m := build(uint64(seed), style{format: f, siblings: seed%3 == 0, plainRoot: true})
			bytes := func(name string) []byte { return m.main.section(name).data }
			data, err := dwarf.New(bytes("abbrev"), nil, nil, bytes("info"), bytes("line"), nil, bytes("ranges"), bytes("str"))
			must(t, err)
			for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
				must(t, data.AddSection(".debug_"+name, bytes(name)))
			}
			entries := map[dwarf.Offset]*dwarf.Entry{}
			for r := data.Reader(); ; {
				e, err := r.Next()
				if must(t, err); e == nil {
					break
				}
				entries[e.Offset] = e
			}
			for c, d := range m.entries {
				checkScope(t, data, entries, entries[dwarf.Offset(d.offset)], c)
			}
			for i, s := range m.sources {
				checkLines(t, data, entries[dwarf.Offset(m.main.units[i].root.offset)], s)
			}
		})
	}
}

func checkScope(t *testing.T, data *dwarf.Data, entries map[dwarf.Offset]*dwarf.Entry, e *dwarf.Entry, c *scope) {
	ranges, err := data.Ranges(e)
	must(t, err)
	if !slices.EqualFunc(ranges, c.spans, func(r [2]uint64, s span) bool { return r == [2]uint64{s.start, s.end} }) {
		t.Errorf("entry %#x covers %x, want %x", e.Offset, ranges, c.spans)
	}
	find := func(name dwarf.Attr) any {
		for e := e; e != nil; {
			if v := e.Val(name); v != nil {
				return v
			}
			origin, ok := cmp.Or(e.Val(atOrigin), e.Val(atSpecification)).(dwarf.Offset)
			if !ok {
				break
			}
			e = entries[origin]
		}
		return nil
	}
	got := [...]any{find(atName), cmp.Or[any](find(atLinkageName), find(atMIPSLinkageName), ""), find(atDeclLine), cmp.Or[any](find(atCallLine), int64(0))}
	if want := [...]any{c.name, c.linkageName, int64(c.line), int64(c.from.line)}; got != want {
		t.Errorf("entry %#x has %v, want %v", e.Offset, got, want)
	}
}

func checkLines(t *testing.T, data *dwarf.Data, root *dwarf.Entry, s *source) {
	r, err := data.LineReader(root)
	must(t, err)
	var got dwarf.LineEntry
	for _, q := range s.sequences {
		for _, want := range q.rows {
			must(t, r.Next(&got))
			// In version 5, debug/dwarf leaves a relative directory as it is,
			// and puts one before an absolute name.
			path := s.path(want.file)
			samePath := strings.HasSuffix(path, got.File.Name) || got.File.Name == s.dir+path
			if got.Address != want.addr || got.Line != want.line || got.Column != want.column || !samePath {
				t.Fatalf("got row %+v in %s, want %+v", got, got.File.Name, want)
			}
		}
		if must(t, r.Next(&got)); !got.EndSequence || got.Address != q.end {
			t.Fatalf("got row %+v, want the end at %#x", got, q.end)
		}
	}
	if err := r.Next(&got); err != io.EOF {
		t.Errorf("after the last row: %v", err)
	}
}
