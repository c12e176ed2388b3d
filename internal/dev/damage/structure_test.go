package damage

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// These are shapes that chance does not make, for the decoders whose own tests
// do not already have them. Each must stay within the caps.
func TestHostileStructures(t *testing.T) {
	const many = 1 << 20
	repeat := func(s string, n int) []byte { return bytes.Repeat([]byte(s), n) }
	deep := slices.Concat([]byte(`{"version":3,"x":`), repeat("[", many), repeat("]", many), []byte(`,"sources":["a"],"mappings":"AAAA"}`))
	bomb := bytes.Repeat(gzipped(make([]byte, 1<<20)), 2048)
	stripped := fixture.Read(t, "wasm/stripped.wasm")
	withMap := func(data []byte) *subject {
		return &subject{use: "wasm", files: folder{wasmModule: stripped, wasmSourceMap: data}, main: wasmModule, target: wasmSourceMap}
	}
	section := func(id byte, body string) []byte {
		return append(binary.AppendUvarint([]byte{id}, uint64(len(body))), body...)
	}
	module := func(sections ...[]byte) *subject {
		return alone("", "wasm", wasmModule, append([]byte("\x00asm\x01\x00\x00\x00"), bytes.Join(sections, nil)...))
	}
	const huge = "\xff\xff\xff\xff\x0f"
	blocks := "\x00" + strings.Repeat("\x02\x40", many) + strings.Repeat("\x0b", many+1)
	edited := func(name, section string, edit func(data []byte)) *subject {
		data, s := fixture.Read(t, name), fixture.ELF(t, name).Section(section)
		edit(data[s.Offset:][:s.FileSize])
		return alone("", "object", name, data)
	}
	// Without section headers, the hash table tells how many symbols there are.
	headerless := func(s *subject) *subject {
		clear(s.files[s.main][40:48])
		clear(s.files[s.main][60:64])
		return s
	}

	subjects := map[string]*subject{
		"nested source map":          withMap(deep),
		"endless VLQ":                withMap(slices.Concat([]byte(`{"version":3,"sources":["a"],"mappings":"`), repeat("/", many), []byte(`"}`))),
		"nested symbol map":          alone("", "symbols", "symbols", repeat(`{"1":`, many)),
		"huge index in a symbol map": alone("", "symbols", "symbols", []byte("0:a\n4294967295:b\n")),
		"kallsyms bomb":              alone("", "kallsyms", "kallsyms", bomb),
		"kallsyms at one address":    alone("", "kallsyms", "kallsyms", repeat("ffffffff81000000 T f\n", 100_000)),
		"nested quotes in a trace":   traceSubject(t, "", "trace", repeat(`"\"\\\"at wasm-function[1]:0x67 `, 20_000)),
		"overlapping mappings":       alone("", "maps", "maps", repeat("1000-7fff00000000 r-xp 00000000 00:00 0\n", 50_000)),
		"overlapping JIT code":       alone("", "perfmap", "map", repeat("10000 ffffffffffff0000 f\n20000 10 g\n", 50_000)),
		"huge counts in a module":    module(section(2, huge), section(7, huge), section(10, huge), section(11, huge)),
		"huge count of names":        module(section(10, "\x01\x02\x00\x0b"), section(0, "\x04name"+string(section(1, huge+huge+"\x01f")))),
		"nested blocks":              module(section(10, "\x01"+string(section(0, blocks)[1:]))),
		"huge hash table":            headerless(edited("aliases.elf", ".hash", func(d []byte) { copy(d, repeat("\xff", 8)) })),
		"endless hash chain":         headerless(edited("gcc5.elf", ".gnu.hash", func(d []byte) { copy(d[16:], repeat("\x02\x00\x00\x00", len(d))) })),
	}
	c := new(child)
	defer c.stop()
	for _, name := range slices.Sorted(maps.Keys(subjects)) {
		s, dir := subjects[name], t.TempDir()
		s.addrs = []uint64{0x10, 0x47, 0x67, 0x1040, 0x1100, 0x20000, 0xffffffff81000000}
		s.lay(t, dir, s.files[s.target])
		if o := c.run(s.job(dir, 1), s.caps(s.files[s.target])); o.Failure != "" {
			t.Errorf("%s: %s", name, o.Failure)
		} else {
			t.Logf("%s: %v of CPU, %d MB so far", name, o.CPU, o.Memory/1e6)
		}
	}
}
