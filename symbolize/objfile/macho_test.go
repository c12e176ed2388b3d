package objfile_test

import (
	"bytes"
	"debug/macho"
	"encoding/binary"
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/symtab"
)

// putBundle lays out a .dSYM below dir as dsymutil does, and returns its path.
func putBundle(t *testing.T, dir, bundle, name, from string) string {
	put(t, dir, bundle+"/Contents/Resources/DWARF/"+name, fixture.Read(t, "macho/"+from))
	return filepath.Join(dir, bundle)
}

func rawMachO(t *testing.T, name string) *macho.File {
	raw, err := macho.NewFile(bytes.NewReader(fixture.Read(t, name)))
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

// command returns the first load command of that type, as a part of data.
func command(t *testing.T, data []byte, kind uint32) []byte {
	raw, err := macho.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	for _, load := range raw.Loads {
		if raw.ByteOrder.Uint32(load.Raw()) == kind {
			return data[bytes.Index(data, load.Raw()):][:len(load.Raw())]
		}
	}
	t.Fatalf("no load command of type %#x", kind)
	return nil
}

const lcSymtab, lcUUID, lcFunctionStarts, lcDyldInfo = 0x2, 0x1b, 0x26, 0x80000022

func TestMachOAgreesWithLLVM(t *testing.T) {
	for _, arch := range []string{"x86_64", "arm64", "arm64_32"} {
		t.Run(arch, func(t *testing.T) {
			dir, answers := t.TempDir(), recorded(t, "macho/"+arch)
			program := put(t, dir, "program", fixture.Read(t, "macho/"+arch))
			expectNames(t, openPath(t, program), answers, "symtab", 0, functionsOf(answers)...)
			bundle := putBundle(t, dir, "program.dSYM", "program", arch+".dwarf")
			expectAnswers(t, openPath(t, program), answers)
			expectAnswers(t, openPath(t, bundle), answers)
		})
	}
}

func TestStrippedMachONamesNoNeighbour(t *testing.T) {
	answers, exported := recorded(t, "macho/x86_64"), []string{"before", "frameless", "a_name_longer_than_eight_bytes", "start", "from_cxx"}
	expectNames(t, open(t, "macho/no-locals"), answers, "symtab", symbolize.ErrStripped, exported...)
	expectNames(t, open(t, "macho/no-symbols"), answers, "exports", symbolize.ErrStripped, exported...)

	data := fixture.Read(t, "macho/no-locals")
	clear(command(t, data, lcFunctionStarts)[8:])
	f := openBytes(t, data)
	entry, _ := f.ByName("before")
	expect(t, f, entry.Addr, "before")
	expectMiss(t, f, entry.Addr+1, symbolize.ErrStripped)

	dir := t.TempDir()
	putBundle(t, dir, "program.dSYM", "program", "x86_64.dwarf")
	program := put(t, dir, "program", fixture.Read(t, "macho/no-locals"))
	expectNames(t, openPath(t, program, objfile.NamesOnly()), answers, "symtab", 0, functionsOf(answers)...)
}

func TestDSYMIsFound(t *testing.T) {
	answers := recorded(t, "macho/x86_64")
	hint := func(bundle string) objfile.Option { return objfile.DSYMs(bundle) }
	for name, c := range map[string]struct {
		program, bundle, inner string
		option                 func(bundle string) objfile.Option
	}{
		"renamed":   {"new", "new.dSYM", "old", nil},
		"app":       {"A.app/Contents/MacOS/A", "A.app.dSYM", "A", nil},
		"framework": {"F.framework/Versions/A/F", "F.framework.dSYM", "F", nil},
		"debug dir": {"A.app/A", "dSYMs/A.app.dSYM", "A", func(b string) objfile.Option { return objfile.DebugDirs(filepath.Dir(b)) }},
		"root":      {"bin/a", "usr/lib/debug/a.dSYM", "old", func(b string) objfile.Option { return objfile.Root(filepath.Join(b, "../../../..")) }},
		"hint":      {"a", "x/other.dSYM", "other", hint},
		"finder": {"a", "x/y", "z", func(b string) objfile.Option {
			return objfile.Finder(func([]byte) (string, error) { return b, nil })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			dir, option := t.TempDir(), objfile.Arch("")
			if bundle := putBundle(t, dir, c.bundle, c.inner, "universal.dwarf"); c.option != nil {
				option = c.option(bundle)
			}
			expectAnswers(t, openPath(t, put(t, dir, c.program, fixture.Read(t, "macho/no-symbols")), option), answers)
		})
	}
	dir := t.TempDir()
	bundle := putBundle(t, dir, "two.dSYM", "a", "arm64.dwarf")
	putBundle(t, dir, "two.dSYM", "b", "x86_64.dwarf")
	expectAnswers(t, openBytes(t, fixture.Read(t, "macho/x86_64"), hint(bundle)), answers)
	expectOpenError(t, bundle, "several files")
}

func TestWrongDSYMIsRefused(t *testing.T) {
	stale := fixture.Read(t, "macho/x86_64.dwarf")
	command(t, stale, lcUUID)[8]++
	answers := recorded(t, "macho/x86_64")
	for cause, data := range map[string][]byte{"its build ID is": stale, "has arm64, but not x86_64": fixture.Read(t, "macho/arm64.dwarf")} {
		dir := t.TempDir()
		path := put(t, dir, "a.dSYM/Contents/Resources/DWARF/a", data)
		f := openPath(t, put(t, dir, "a", fixture.Read(t, "macho/x86_64")))
		expectNames(t, f, answers, "symtab", 0, functionsOf(answers)...)
		found := slices.DeleteFunc(f.Info().Searches, func(s objfile.Search) bool { return errors.Is(s.Err, fs.ErrNotExist) })
		if len(found) != 1 || !strings.HasSuffix(found[0].Path, path[len(dir):]) || !errors.Is(found[0].Err, objfile.ErrMismatch) || !strings.Contains(found[0].Err.Error(), cause) {
			t.Errorf("got %v, want %q", found, cause)
		}
	}
}

func TestUniversal(t *testing.T) {
	dir := t.TempDir()
	program := put(t, dir, "a", fixture.Read(t, "macho/universal"))
	putBundle(t, dir, "a.dSYM", "a", "universal.dwarf")
	names := map[string]string{"x86_64": "x86_64", "amd64": "x86_64", "arm64": "arm64", "aarch64": "arm64"}
	if own, ok := names[runtime.GOARCH]; ok {
		names[""] = own
	}
	for name, arch := range names {
		f := openPath(t, program, objfile.Arch(name))
		expectAnswers(t, f, recorded(t, "macho/"+arch))
		uuid := command(t, fixture.Read(t, "macho/"+arch), lcUUID)[8:]
		if info := f.Info(); info.Format != "Mach-O" || info.Arch != arch || !bytes.Equal(info.BuildID, uuid) || !bytes.Equal(f.BuildID(), uuid) {
			t.Errorf("%q: got %+v, want the UUID %x", name, info, uuid)
		}
	}
	for _, c := range [][3]string{{"universal", "arm64e", "x86_64, arm64"}, {"universal", "vax", "x86_64, arm64"}, {"arm64", "amd64", "arm64"}} {
		_, err := objfile.Open(fixture.Path(t, "macho/"+c[0]), objfile.Arch(c[1]))
		if !errors.Is(err, objfile.ErrArch) || !strings.Contains(err.Error(), "has "+c[2]+", but not "+c[1]) {
			t.Errorf("%s of %s: got %v", c[1], c[0], err)
		}
	}
	open(t, "gcc5.elf", objfile.Arch("arm64"))
	expectOpenError(t, put(t, dir, "A.class", append([]byte("\xca\xfe\xba\xbe\x00\x00\x00\x2d"), make([]byte, 2000)...)), "Java class")
}

func TestMachOLayout(t *testing.T) {
	raw := rawMachO(t, "macho/arm64")
	fat, err := macho.NewFatFile(bytes.NewReader(fixture.Read(t, "macho/universal")))
	if err != nil {
		t.Fatal(err)
	}
	for name, start := range map[string]uint32{"arm64": 0, "arm64.dwarf": 0, "universal": fat.Arches[1].Offset} {
		f := open(t, "macho/"+name, objfile.Arch("arm64"))
		for _, s := range []*macho.Section{raw.Section("__text"), raw.Section("__data")} {
			addr, _ := f.SectionAddr(s.Name)
			qualified, _ := f.SectionAddr(s.Seg + "," + s.Name)
			offset, _ := f.OffsetOfAddr(s.Addr)
			back, _ := f.AddrOfOffset(offset)
			if addr != s.Addr || qualified != s.Addr || offset != uint64(start+s.Offset) || back != s.Addr {
				t.Errorf("%s of %s: at %#x or %#x, offset %#x, and back at %#x", s.Name, name, addr, qualified, offset, back)
			}
		}
		zeroed := raw.Symtab.Syms[slices.IndexFunc(raw.Symtab.Syms, func(s macho.Symbol) bool { return s.Name == "_zeroed" && s.Sect != 0 })]
		want := symtab.Symbol{Name: "zeroed", Addr: zeroed.Value, Size: 16, Kind: symtab.Data}
		if got, err := f.ByAddr(zeroed.Value + 15); got != want {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, err, want)
		}
		expectMiss(t, f, 1<<40, symbolize.ErrUnmapped)
	}
}

// No tool here links for PowerPC, so this writes a file as <mach-o/loader.h> lays it out.
func TestBigEndianMachO(t *testing.T) {
	name := func(s string) (padded [16]byte) { copy(padded[:], s); return padded }
	const text, symbols = 0x1100, 28 + 56 + 68 + 24
	var data []byte
	for _, part := range []any{
		macho.FileHeader{Magic: macho.Magic32, Cpu: macho.CpuPpc, Type: macho.TypeExec, Ncmd: 2, Cmdsz: symbols - 28},
		macho.Segment32{Cmd: macho.LoadCmdSegment, Len: 56 + 68, Name: name("__TEXT"), Addr: 0x1000, Memsz: 0x1000, Nsect: 1},
		macho.Section32{Name: name("__text"), Seg: name("__TEXT"), Addr: text, Size: 32, Flags: 0x80000400},
		macho.SymtabCmd{Cmd: macho.LoadCmdSymtab, Len: 24, Symoff: symbols, Nsyms: 3, Stroff: symbols + 36, Strsize: 10},
		[]macho.Nlist32{{Name: 1, Type: 0xf, Sect: 1, Value: text}, {Name: 4, Type: 0xe, Sect: 1, Value: text + 8}, {Name: 7, Type: 0x2e, Sect: 1, Value: text + 16}},
		[]byte("\x00_a\x00_b\x00_c\x00"),
	} {
		data, _ = binary.Append(data, binary.BigEndian, part)
	}
	f := openBytes(t, data, objfile.Arch("ppc"))
	expect(t, f, text+7, "a")
	expect(t, f, text+31, "b") // c is a stab
	expectMiss(t, f, text+32, symbolize.ErrBetweenSymbols)
	if f.ImageBase() != 0x1000 {
		t.Errorf("the base is %#x", f.ImageBase())
	}
}

func TestMachOLimitsAndDamage(t *testing.T) {
	le := binary.LittleEndian
	replace := func(data, place, table []byte) []byte {
		le.PutUint32(place, uint32(len(data)))
		le.PutUint32(place[4:], uint32(len(table)))
		return append(data, table...)
	}
	for cause, spoil := range map[string]func([]byte) []byte{
		"load commands exceed the limit": func(d []byte) []byte { le.PutUint32(d[20:], 16<<20+1); return d },
		"does not fit":                   func(d []byte) []byte { le.PutUint32(d[36:], 0); return d },
		"needs more than":                func(d []byte) []byte { le.PutUint32(d[32+64:], 1<<32-1); return d },
		"cut short":                      func(d []byte) []byte { return d[:len(d)-1] },
		"symbol table at offset 0x0: it takes more memory":    func(d []byte) []byte { le.PutUint32(command(t, d, lcSymtab)[12:], 1<<25+1); return d },
		"function starts at offset 0x0: it takes more memory": func(d []byte) []byte { le.PutUint32(command(t, d, lcFunctionStarts)[12:], 64<<20+1); return d },
		"cycle":                 func(d []byte) []byte { return replace(d, command(t, d, lcDyldInfo)[40:], []byte("\x00\x01a\x00\x00")) },
		"lists no architecture": func([]byte) []byte { return []byte("\xca\xfe\xba\xbe\x00\x00\x00\x00") },
		"segments exceed the limit": func(d []byte) []byte {
			le.PutUint32(d[16:], 4097)
			le.PutUint32(d[20:], 4097*72)
			segment, _ := binary.Append(nil, le, macho.Segment64{Cmd: macho.LoadCmdSegment64, Len: 72})
			return append(d[:32], bytes.Repeat(segment, 4097)...)
		},
		"the file's budget": func(d []byte) []byte {
			symbol, _ := binary.Append(nil, le, macho.Nlist64{Type: 0xf, Sect: 1})
			table := command(t, d, lcSymtab)
			le.PutUint32(table[8:], uint32(len(d)))
			le.PutUint32(table[12:], 1000)
			le.PutUint32(table[16:], uint32(len(d)+16000))
			le.PutUint32(table[20:], 100001)
			return slices.Concat(d, bytes.Repeat(symbol, 1000), bytes.Repeat([]byte("n"), 100000), []byte{0})
		},
	} {
		t.Run(cause, func(t *testing.T) { expectDamage(t, spoil(fixture.Read(t, "macho/x86_64")), cause) })
	}
}
