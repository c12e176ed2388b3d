package proc_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/proc"
)

const savedMaps = `55a45f738000-55a45f73e000 r-xp 00002000 fe:01 247278                     /opt/my app/bin (deleted)
7f09321e1000-7f09321e4000 rw-p 00000000 00:00 0 
ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0                  [vsyscall]
`

var savedMappings = []proc.Mapping{
	{Start: 0x55a45f738000, End: 0x55a45f73e000, Offset: 0x2000, Path: "/opt/my app/bin", Device: 0xfe<<32 | 1, Inode: 247278, Executable: true, Deleted: true},
	{Start: 0x7f09321e1000, End: 0x7f09321e4000},
	{Start: 0xffffffffff600000, End: 0xffffffffff601000, Path: "[vsyscall]", Executable: true},
}

// format writes mappings as Linux does.
func format(mappings []proc.Mapping) []byte {
	var text []byte
	for _, m := range mappings {
		perms, path := "r--p", strings.ReplaceAll(m.Path, "\n", `\012`)
		if m.Executable {
			perms = "r-xp"
		}
		if m.Deleted {
			path += " (deleted)"
		}
		text = fmt.Appendf(text, "%08x-%08x %s %08x %02x:%02x %d    %s\n", m.Start, m.End, perms, m.Offset, m.Device>>32, uint32(m.Device), m.Inode, path)
	}
	return text
}

func TestParseMapsAsSaved(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(savedMaps)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	ending := func(end string) string { return strings.ReplaceAll(savedMaps, "\n", end) }
	const prefix = "2026-01-02 10:11:12 app[7]: "
	for name, text := range map[string]string{
		"clean": savedMaps, "CRLF": ending("\r\n"), "CR": ending("\r"), "BOM": "\ufeff" + savedMaps, "UTF-16": string(wide),
		"blanks": ending(" \t\n\n  "), "no end": strings.TrimSpace(savedMaps), "comment": "# maps\n" + savedMaps,
		"log":   prefix + strings.TrimSuffix(ending("\n"+prefix), prefix),
		"smaps": ending("\nRss:      4 kB\nTHPeligible:    0\nVmFlags: rd ex\n"),
	} {
		if got, err := proc.ParseMaps(strings.NewReader(text)); err != nil || !slices.Equal(got, savedMappings) {
			t.Errorf("%s: got %+v and error %v", name, got, err)
		}
	}
}

func TestParseMapsKeepsGoodLines(t *testing.T) {
	for _, bad := range []string{"hello", "2000-1000 r-xp 0 00:00 0", "1000-2000 r-xp 0", strings.Repeat("f", 2<<20)} {
		got, err := proc.ParseMaps(strings.NewReader("\n" + bad + "\n" + savedMaps))
		if damage, ok := errors.AsType[*symbolize.DamageError](err); !ok || !strings.Contains(damage.Cause, "line 2") || !slices.Equal(got, savedMappings) {
			t.Errorf("after %.30q: got %+v and error %v", bad, got, err)
		}
	}
}

// Random overlapping mappings survive their text, and the last one at an address counts.
func TestRandomMappings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var mappings []proc.Mapping
		for i := range 1 + random.IntN(8) {
			start := random.Uint64N(50)
			mappings = append(mappings, proc.Mapping{
				Start: start, End: start + 1 + random.Uint64N(20), Offset: random.Uint64(), Path: fmt.Sprintf("/no such\nfile %d", i),
				Device: random.Uint64(), Inode: random.Uint64(), Executable: random.IntN(2) == 0, Deleted: random.IntN(2) == 0,
			})
		}
		if got := must(proc.ParseMaps(bytes.NewReader(format(mappings)))); !slices.Equal(got, mappings) {
			t.Fatalf("got %+v, want %+v", got, mappings)
		}
		s := record(t, mappings)
		for addr := range uint64(72) {
			var want proc.Location
			for _, m := range mappings {
				if m.Start <= addr && addr < m.End {
					want = proc.Location{Path: m.Path, Offset: addr - m.Start + m.Offset, Device: m.Device, Inode: m.Inode}
				}
			}
			_, err := s.Resolve(nil, addr)
			if got, ok := errors.AsType[*proc.AddrError](err); !ok || got.Location != want {
				t.Fatalf("%#x gave %v, want an error at %+v", addr, err, want)
			}
		}
	}
}

func FuzzParseMaps(f *testing.F) {
	f.Add([]byte(savedMaps))
	f.Add([]byte("log: 0-ffffffffffffffff r-xp ffffffffffffffff 0:0 1 a\\012b\r\nRss: 4 kB\n1-2 ---s 0 0:0 0"))
	f.Fuzz(func(t *testing.T, text []byte) {
		mappings, _ := proc.ParseMaps(bytes.NewReader(text))
		for i, m := range mappings {
			if m.Start >= m.End {
				t.Fatalf("empty mapping %+v", m)
			}
			mappings[i].Executable = false // so that no file is opened
		}
		var end uint64
		space := record(t, mappings)
		for _, m := range space.Mappings() {
			space.Normalize(m.Start)
			if frames, err := space.Resolve(nil, m.End-1); err == nil {
				t.Fatalf("%+v holds no code, and gave %+v", m, frames)
			}
			if m.Start < end || m.Start >= m.End {
				t.Fatalf("%+v follows a mapping that ends at %#x", m, end)
			}
			end = m.End
		}
	})
}
