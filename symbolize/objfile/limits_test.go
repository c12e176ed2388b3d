package objfile_test

import (
	"bytes"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

func packed(parts ...any) (data []byte) {
	for _, part := range parts {
		var err error
		if data, err = binary.Append(data, binary.LittleEndian, part); err != nil {
			panic(err)
		}
	}
	return data
}

func hasSource(f *objfile.File, name string) bool {
	return slices.ContainsFunc(f.Info().Sources, func(s objfile.Source) bool { return s.Name == name })
}

func TestLimitOfFilesInABundle(t *testing.T) {
	for before, found := range map[int]bool{63: true, 64: false} {
		dir := t.TempDir()
		for i := range before {
			put(t, dir, fmt.Sprint("a.dSYM/Contents/Resources/DWARF/other", i), nil)
		}
		putBundle(t, dir, "a.dSYM", "renamed", "x86_64.dwarf")
		if hasSource(openPath(t, put(t, dir, "a", fixture.Read(t, "macho/x86_64"))), "dwarf") != found {
			t.Errorf("after %d files: want found to be %v", before, found)
		}
	}
}

func TestLimitOfArchitectures(t *testing.T) {
	thin := fixture.Read(t, "macho/x86_64")
	for count, ok := range map[uint32]bool{44: true, 45: false} {
		words := []uint32{macho.MagicFat, count}
		for i := range count - 1 {
			words = append(words, 100+i, 0, 4096, 0, 12)
		}
		data, _ := binary.Append(nil, binary.BigEndian, append(words, uint32(macho.CpuAmd64), 3, 4096, uint32(len(thin)), 12))
		_, err := objfile.OpenBytes(slices.Concat(data, make([]byte, 4096-len(data)), thin), objfile.Arch("x86_64"))
		if (err == nil) != ok || !ok && !strings.Contains(err.Error(), "Java class") {
			t.Errorf("%d architectures: got %v", count, err)
		}
	}
}

func TestLimitOfSearches(t *testing.T) {
	dirs := make([]string, 1001)
	for i, dir := 0, t.TempDir(); i < len(dirs); i++ {
		dirs[i] = fmt.Sprint(dir, "/", i)
	}
	if got := len(open(t, "stripped.elf", objfile.DebugDirs(dirs...)).Info().Searches); got != 1000 {
		t.Errorf("%d searches are listed", got)
	}
}

func TestLimitOfAnELFSectionName(t *testing.T) {
	for _, size := range []int{4096, 4097} {
		name := strings.Repeat("n", size)
		f := openBytes(t, madeELF([]byte(name+"\x00"), elf.Section64{Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_ALLOC), Addr: 0x1000, Size: 1}))
		_, cut := f.SectionAddr(name[:4096])
		if _, whole := f.SectionAddr(name); !cut || whole != (size == 4096) {
			t.Errorf("%d bytes: found by the first 4096: %v, by all: %v", size, cut, whole)
		}
	}
}

// madeELF returns a file whose section 1 has all of body, which lies at offset
// 64, for strings. The given sections follow.
func madeELF(body []byte, sections ...elf.Section64) []byte {
	header := elf.Header64{
		Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Version: 1, Ehsize: 64,
		Shoff: uint64(64 + len(body)), Shentsize: 64, Shnum: uint16(2 + len(sections)), Shstrndx: 1,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	last := uint32(len(body) - 1)
	return packed(header, body, elf.Section64{Name: last}, elf.Section64{Name: last, Type: uint32(elf.SHT_STRTAB), Off: 64, Size: uint64(len(body))}, sections)
}

// Aliases have their names read, for the best to be chosen.
func TestLimitOfELFSymbolNames(t *testing.T) {
	const nameSize = 256 << 10
	name := strings.Repeat("n", nameSize)
	for count, ok := range map[int]bool{8: true, 20_000: false} {
		symbols := packed(elf.Sym64{}, slices.Repeat([]elf.Sym64{{Name: 1, Info: 0x12, Shndx: 2, Value: 0x1000, Size: 1}}, count))
		body := slices.Concat([]byte("\x00"+name+"\x00"), symbols, []byte{0})
		f := openBytes(t, madeELF(body,
			elf.Section64{Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR), Addr: 0x1000, Size: 1},
			elf.Section64{Type: uint32(elf.SHT_SYMTAB), Off: 64 + nameSize + 2, Size: uint64(len(symbols)), Entsize: 24, Link: 1}))
		if _, err := f.ByName(name); (err == nil) != ok || !ok && !errors.Is(err, symbolize.ErrBudget) {
			t.Errorf("%d symbols: got %.200v", count, err)
		}
	}
}

// madePE returns an image whose last section has body, at the address and the
// offset peBody, after others that are empty. The strings follow it.
func madePE(name string, before int, body []byte, directories map[int]pe.DataDirectory, strings string) []byte {
	optional := pe.OptionalHeader64{Magic: 0x20b, SectionAlignment: 16, FileAlignment: 16, SizeOfImage: 1 << 20, NumberOfRvaAndSizes: 16}
	for i, d := range directories {
		optional.DataDirectory[i] = d
	}
	sections := make([]pe.SectionHeader32, before+1)
	for i := range sections {
		sections[i] = pe.SectionHeader32{VirtualAddress: uint32(0x1000 + 16*i), VirtualSize: 16, Characteristics: pe.IMAGE_SCN_MEM_READ}
	}
	size := uint32(len(body))
	sections[before] = pe.SectionHeader32{
		VirtualAddress: peBody, VirtualSize: size, PointerToRawData: peBody, SizeOfRawData: size,
		Characteristics: pe.IMAGE_SCN_MEM_READ | pe.IMAGE_SCN_MEM_WRITE | pe.IMAGE_SCN_CNT_INITIALIZED_DATA,
	}
	copy(sections[before].Name[:], name)
	head := packed([]byte("MZ"), [58]byte{}, uint32(64), []byte("PE\x00\x00"), pe.FileHeader{
		Machine: pe.IMAGE_FILE_MACHINE_AMD64, NumberOfSections: uint16(len(sections)), PointerToSymbolTable: peBody + size,
		SizeOfOptionalHeader: 240, Characteristics: pe.IMAGE_FILE_EXECUTABLE_IMAGE,
	}, optional, sections)
	return packed(head, make([]byte, peBody-len(head)), body, uint32(4+len(strings)), []byte(strings))
}

const peBody = 0x2000

func TestLimitsOfPENames(t *testing.T) {
	for _, past := range []int{0, 1} {
		name, path := strings.Repeat("n", 256+past), strings.Repeat("p", 4096+past)
		record := packed([]byte("RSDS"), [20]byte{1}, []byte(path+"\x00"))
		body := packed([3]uint32{}, []uint32{2, uint32(len(record)), peBody + 28, peBody + 28}, record)
		f := openBytes(t, madePE("/4", 0, body, map[int]pe.DataDirectory{pe.IMAGE_DIRECTORY_ENTRY_DEBUG: {VirtualAddress: peBody, Size: 28}}, name+"\x00"))
		if addr, _ := f.SectionAddr(name[:256]); addr != peBody {
			t.Errorf("a name of %d bytes is not found by its first 256", len(name))
		}
		if got := f.Info().CodeView; got == nil || got.Path != path[:4096] {
			t.Errorf("a path of %d bytes: got %.100v", len(path), got)
		}
	}
}

func TestLimitOfAnUnwindChain(t *testing.T) {
	for _, links := range []uint32{32, 33} {
		data := fixture.Read(t, "pe/gcc-x86_64.dll")
		raw := rawPE(t, data)
		table, room := raw.Section(".pdata"), raw.Section(".debug_info")
		first := bytes.Clone(data[table.Offset:][:12])
		// Each entry names the next for its information, and the last is the real one.
		binary.LittleEndian.PutUint32(data[table.Offset+8:], room.VirtualAddress|1)
		for i := range links {
			entry := data[room.Offset+12*i:]
			if copy(entry, first); i+1 < links {
				binary.LittleEndian.PutUint32(entry[8:], room.VirtualAddress+12*(i+1)|1)
			}
		}
		if problems := fmt.Sprint(openBytes(t, data).Info().Problems); strings.Contains(problems, "limit of 32") != (links == 33) {
			t.Errorf("%d links: got %s", links, problems)
		}
	}
}

// goData returns a module record and then, at offset 512, a Go 1.16 table with
// the function main.f at 0x1000, for a region at addr.
func goData(addr uint64) []byte {
	const names, units, files, pcTables, records = 64, 72, 76, 84, 96
	table := packed(uint32(0xfffffffa), []byte{0, 0, 1, 8}, []uint64{1, 1, names, units, files, pcTables, records},
		[]byte("\x00main.f\x00"), uint32(0), []byte("a.go\x00\x00\x00\x00"), []byte{0, 2, 16, 0, 16, 16, 0, 0, 0, 0, 0, 0},
		[]uint64{0x1000, 24, 0x1010}, uint64(0x1000), []uint32{1, 0, 0, 0, 1, 4, 0, 0, 0}, [64]byte{})
	addr += 512
	module := []uint64{addr}
	for _, part := range [][2]uint64{{names, 8}, {units, 4}, {files, 8}, {pcTables, 12}, {records, 68}, {records, 2}} {
		module = append(module, addr+part[0], part[1], part[1])
	}
	module = append(module, 0, 0x1000, 0x1010, 0x1000)
	return packed(module, make([]uint64, 64-len(module)), table)
}

func TestLimitOfRegionsForGo(t *testing.T) {
	const at = 0x2000
	data := goData(at)
	size := uint64(len(data))
	name := func(s string) (padded [16]byte) { copy(padded[:], s); return padded }
	withData := func(head []byte) []byte { return packed(head, make([]byte, at-len(head)), data) }
	for format, build := range map[string]func(before int) []byte{
		"PE": func(before int) []byte { return madePE(".data", before, data, nil, "") },
		"Mach-O": func(before int) []byte {
			return withData(packed(
				macho.FileHeader{Magic: macho.Magic64, Cpu: macho.CpuAmd64, Type: macho.TypeExec, Ncmd: uint32(before + 1), Cmdsz: uint32(72*before + 152)}, uint32(0),
				slices.Repeat([]macho.Segment64{{Cmd: macho.LoadCmdSegment64, Len: 72, Addr: 0x1000, Memsz: 16, Filesz: 16}}, before),
				macho.Segment64{Cmd: macho.LoadCmdSegment64, Len: 152, Name: name("__DATA"), Addr: at, Memsz: size, Offset: at, Filesz: size, Prot: 3, Nsect: 1},
				macho.Section64{Name: name("__noptrdata"), Seg: name("__DATA"), Addr: at, Size: size, Offset: at}))
		},
		"ELF": func(before int) []byte {
			header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Version: 1, Ehsize: 64, Phoff: 64, Phentsize: 56, Phnum: uint16(before + 1)}
			copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
			return withData(packed(header,
				slices.Repeat([]elf.Prog64{{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_X), Vaddr: 0x1000, Filesz: 16, Memsz: 16}}, before),
				elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_W), Off: at, Vaddr: at, Filesz: size, Memsz: size}))
		},
	} {
		for before, found := range map[int]bool{63: true, 64: false} {
			frames, err := openBytes(t, build(before)).Resolve(nil, 0x1004)
			if (err == nil) != found || found && (frames[0].Function != "main.f" || frames[0].Line != 7) {
				t.Errorf("%s, after %d regions: got %+v and %v", format, before, frames, err)
			}
		}
	}
}
