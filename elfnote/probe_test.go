package elfnote_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func probesIn(t *testing.T, data []byte) []elfnote.Probe {
	t.Helper()
	probes, err := elfnote.Probes(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return probes
}

// expectReadelf compares probes with the output of readelf -n.
func expectReadelf(t *testing.T, probes []elfnote.Probe, readelf string) {
	t.Helper()
	sites := strings.Split(readelf, "Provider: ")[1:]
	if len(sites) != len(probes) || len(sites) == 0 {
		t.Fatalf("got %d probes, and readelf %d", len(probes), len(sites))
	}
	for i, site := range sites {
		var want elfnote.Probe
		var base uint64
		before, after, _ := strings.Cut(site, "Arguments: ")
		want.ArgText, _, _ = strings.Cut(after, "\n")
		_, err := fmt.Sscanf(strings.Join(strings.Fields(before), " "), "%s Name: %s Location: %v, Base: %v, Semaphore: %v", &want.Provider, &want.Name, &want.PC, &base, &want.Semaphore)
		if p := probes[i]; err != nil || p.Provider != want.Provider || p.Name != want.Name || p.PC != want.PC || p.Semaphore != want.Semaphore || p.ArgText != want.ArgText {
			t.Errorf("got %+v, want %+v (%v)", p, want, err)
		}
		for _, a := range probes[i].Args {
			if a.Kind == elfnote.Unknown {
				t.Errorf("%s is not understood", a.Text)
			}
		}
	}
}

func TestProbesAgreeWithReadelf(t *testing.T) {
	for name, nop := range map[string]string{"x86_64": "\x90", "i386": "\x90", "aarch64": "\x1f\x20\x03\xd5", "s390x": "\x47\x00"} {
		file := "probes/" + name + ".elf"
		data, raw := fixture.Read(t, file), fixture.ELF(t, file)
		probes, counters := probesIn(t, data), raw.Section(".probes")
		expectReadelf(t, probes, string(fixture.Read(t, "probes/"+name+".txt")))
		for _, p := range probes {
			semaphore := fixture.Symbol(t, file, "shop_"+p.Name+"_semaphore").Value
			if !bytes.HasPrefix(data[p.PCOffset:], []byte(nop)) || p.SemaphoreOffset != counters.Offset+semaphore-counters.Addr {
				t.Errorf("%s: %+v has the wrong file offsets", name, p)
			}
		}
		word := 4 * int64(raw.Class)
		if values, err := probes[1].Constants(); err != nil || !slices.Equal(values, []int64{word, -2, 4000000000}) {
			t.Errorf("%s: got the constants %v and %v", name, values, err)
		}
		notes, _ := raw.Section(".note.stapsdt").Data()
		probes, err := elfnote.ParseProbes(notes, elfnote.Target{Machine: uint16(raw.Machine), WordSize: int(word), ByteOrder: raw.ByteOrder}, 0)
		if expectReadelf(t, probes, string(fixture.Read(t, "probes/"+name+".txt"))); err != nil {
			t.Error(err)
		}
	}
}

func TestMovedAndRelocatableFiles(t *testing.T) {
	linked, moved := probesIn(t, fixture.Read(t, "probes/x86_64.elf")), probesIn(t, fixture.Read(t, "probes/moved.elf"))
	object, start := probesIn(t, fixture.Read(t, "probes/x86_64.rel")), fixture.Symbol(t, "probes/x86_64.elf", "_start").Value
	for i, p := range linked {
		if moved[i].PC != p.PC+0x10000 || moved[i].Semaphore != p.Semaphore+0x10000 || moved[i].PCOffset == 0 {
			t.Errorf("%+v moved to %+v", p, moved[i])
		}
		if object[i].PC != p.PC-start { // its one function is at 0
			t.Errorf("%+v is at %#x in the object", p, object[i].PC)
		}
	}
}

type readFunc func(p []byte, offset int64) (int, error)

func (f readFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

func TestReadsOnlyHeadersAndNotes(t *testing.T) {
	const name = "probes/x86_64.elf"
	data := fixture.Read(t, name)
	watched := readFunc(func(p []byte, offset int64) (int, error) {
		for _, s := range fixture.ELF(t, name).Sections {
			if !strings.HasPrefix(s.Name, ".note") && s.Name != ".shstrtab" && s.Name != ".bss" && uint64(offset) < s.Offset+s.Size && uint64(offset)+uint64(len(p)) > s.Offset {
				t.Errorf("read %s", s.Name)
			}
		}
		return bytes.NewReader(data).ReadAt(p, offset)
	})
	if probes, err := elfnote.Probes(io.ReaderAt(watched), 1<<40); err != nil || len(probes) != 4 {
		t.Errorf("got %d probes and %v", len(probes), err)
	}
}

func TestDamagedNoteKeepsTheOtherProbes(t *testing.T) {
	const name = "probes/x86_64.elf"
	section := fixture.ELF(t, name).Section(".note.stapsdt")
	notes, _ := section.Data()
	third := bytes.Index(notes, []byte("shop\x00sale")) - 3*8 - len("stapsdt\x00") - 12
	size := int(binary.LittleEndian.Uint32(notes[third+4:]))
	for what, c := range map[string]struct {
		at     int
		bytes  string
		probes int
	}{
		"oversized":    {third + 4, "\xff\xff\xff\xff", 2},
		"huge owner":   {third, "\xff\xff\xff\x7f", 2},
		"unterminated": {third + 20 + size - 1, "x", 3},
	} {
		data := fixture.Read(t, name)
		copy(data[int(section.Offset)+c.at:], c.bytes)
		probes, err := elfnote.Probes(bytes.NewReader(data), int64(len(data)))
		if damage, ok := errors.AsType[*symbolize.DamageError](err); !ok || damage.Section != section.Name || damage.Offset != uint64(third) || len(probes) != c.probes {
			t.Errorf("%s: got %d probes and %v, want %d and offset %#x", what, len(probes), err, c.probes, third)
		}
	}
	if probes, err := elfnote.ParseProbes(notes[:third+30], targets["x86"], 0); len(probes) != 2 || !strings.Contains(fmt.Sprint(err), fmt.Sprintf("offset %#x", third)) {
		t.Errorf("cut: got %d probes and %v", len(probes), err)
	}
	if _, err := elfnote.ParseProbes(notes, elfnote.Target{}, 0); err == nil {
		t.Error("an empty target is accepted")
	}
}

func TestProbeResolver(t *testing.T) {
	probes := probesIn(t, fixture.Read(t, "probes/aarch64.elf"))
	r, hits, misses := elfnote.ProbeResolver(probes), []uint64{probes[0].PC, probes[3].PC}, []uint64{0, probes[0].PC + 1}
	resolvertest.Check(t, r, hits, misses)
	resolvertest.CheckNoAllocs(t, r, append(hits, misses...))
	if frames, _ := r.Resolve(nil, probes[3].PC); frames[0].Function != "shop:sale__done" {
		t.Errorf("got %+v", frames)
	}
}

func FuzzProbes(f *testing.F) {
	for _, name := range []string{"s390x.elf", "i386.elf", "x86_64.rel"} {
		f.Add(fixture.Read(f, "probes/"+name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		probes, _ := elfnote.Probes(bytes.NewReader(data), int64(len(data)))
		r := elfnote.ProbeResolver(probes)
		for _, p := range probes {
			if _, err := r.Resolve(nil, p.PC); err != nil {
				t.Fatalf("%+v: %v", p, err)
			}
			p.Constants()
			for _, arg := range p.Args {
				arg.Eval(elfnote.Thread{Register: func(string) (uint64, bool) { return 1, true }, Memory: bytes.NewReader(data)})
			}
		}
	})
}
