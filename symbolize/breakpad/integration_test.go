//go:build integration

package breakpad_test

import (
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

const program = `
#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

int main(int argc, char **argv) {
	std::map<std::string, std::vector<int>> places;
	for (int i = 0; i < argc; i++)
		places[argv[i]].push_back(i);
	for (auto &[word, list] : places) {
		std::sort(list.begin(), list.end(), [](int a, int b) { return a % 7 < b % 7; });
		std::printf("%s %d\n", (word + "!").c_str(), list.at(0));
	}
}
`

func TestAnswersAreThoseOfMinidumpStackwalk(t *testing.T) {
	for _, command := range []string{
		"g++ -O2 -g", "g++ -O0 -g -no-pie", "g++ -O2",
		"clang++-19 -O2 -g", "clang++-19 -Os -gdwarf-4 -no-pie -fuse-ld=lld -ffunction-sections -Wl,--icf=all",
	} {
		t.Run(command, func(t *testing.T) {
			source, binary := filepath.Join(t.TempDir(), "words.cc"), filepath.Join(t.TempDir(), "words")
			must(t, os.WriteFile(source, []byte(program), 0o666))
			args := append(strings.Fields(command), "-std=c++17", "-Wl,--build-id", source, "-o", binary)
			fixture.Run(t, args[0], args[1:]...)
			compareWithStackwalk(t, fixture.Run(t, "dump_syms", "-d", "-m", binary), codeAddresses(t, binary))
		})
	}
}

// codeAddresses returns every address of code, relative to the module.
func codeAddresses(t *testing.T, path string) (addrs []uint64) {
	f, err := elf.Open(path)
	must(t, err)
	defer f.Close()
	base := f.Progs[slices.IndexFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })].Vaddr
	for _, section := range f.Sections {
		if section.Flags&elf.SHF_EXECINSTR != 0 {
			for i := range section.Size {
				addrs = append(addrs, section.Addr+i-base)
			}
		}
	}
	return addrs
}

func compareWithStackwalk(t *testing.T, text string, addrs []uint64) {
	f := open(t, text)
	m := f.Module()
	store := symbolStore(t, text)

	var named, inlined, differ int
	for addrs := range slices.Chunk(addrs, 4096) { // the most threads that it reads
		for i, frames := range askStackwalk(t, store, m, addrs) {
			named += min(len(frames), 1)
			inlined += max(len(frames)-1, 0)
			// It leaves its separator out of names.
			got := strings.ReplaceAll(answer(f, addrs[i]), "|", "")
			if want := describe(frames); got != want {
				differ++
				if differ <= 5 {
					t.Errorf("at %#x:\ngot  %s\nwant %s", addrs[i], got, want)
				}
			}
		}
	}
	t.Logf("%d addresses, %d named, %d inlined frames, %d differ", len(addrs), named, inlined, differ)
	if named < len(addrs)/2 || inlined == 0 && strings.Contains(text, "\nINLINE ") {
		t.Error("too little was compared")
	}
	if readAll(f) != nil {
		t.Error(f.Problems())
	}
}

func askStackwalk(t *testing.T, store string, m breakpad.Module, addrs []uint64) [][]symbolize.Frame {
	dump := filepath.Join(store, "crash.dmp")
	must(t, os.WriteFile(dump, minidump(m, addrs), 0o666))
	answers := make([][]symbolize.Frame, len(addrs))
	for line := range strings.Lines(fixture.Run(t, "minidump_stackwalk", "-m", dump, store)) {
		// thread|frame|module|function|file|line|offset
		fields := strings.Split(line, "|")
		thread, err := strconv.Atoi(fields[0])
		if err != nil || fields[3] == "" {
			continue
		}
		number, _ := strconv.Atoi(fields[5])
		name := strings.TrimPrefix(fields[3], "<name omitted>")
		answers[thread] = append(answers[thread], symbolize.Frame{Function: name, File: fields[4], Line: number})
	}
	return answers
}

// minidump returns a dump from Linux on x86-64 that has one module, and a thread
// with no stack at each address in it.
func minidump(m breakpad.Module, addrs []uint64) []byte {
	const base, streams = 0x7f0000000000, 3
	le := binary.LittleEndian
	dump := make([]byte, 32+12*streams)
	copy(dump, "MDMP")
	le.PutUint32(dump[4:], 0xa793)
	le.PutUint32(dump[8:], streams)
	le.PutUint32(dump[12:], 32)
	// add returns the size and the offset of what it appends.
	add := func(data []byte) []byte {
		place := le.AppendUint32(le.AppendUint32(nil, uint32(len(data))), uint32(len(dump)))
		dump = append(dump, data...)
		return place
	}
	addStream := func(i int, kind uint32, data []byte) {
		entry := append(le.AppendUint32(nil, kind), add(data)...)
		copy(dump[32+12*i:], entry)
	}
	addString := func(s string) []byte {
		units := utf16.Encode([]rune(s))
		data, _ := binary.Append(le.AppendUint32(nil, uint32(2*len(units))), le, units)
		return add(data)[4:]
	}

	system := make([]byte, 56)
	le.PutUint16(system, 9)
	le.PutUint32(system[20:], 0x8201)
	copy(system[24:], addString(""))
	addStream(0, 7, system)

	module := make([]byte, 108)
	le.PutUint64(module, base)
	le.PutUint32(module[8:], 1<<30)
	copy(module[20:], addString(m.Name))
	copy(module[76:], add(append([]byte("LEpB"), unhex(m.CodeID)...)))
	addStream(1, 4, append(le.AppendUint32(nil, 1), module...))

	threads := le.AppendUint32(nil, uint32(len(addrs)))
	for i, addr := range addrs {
		registers := make([]byte, 1232)
		le.PutUint32(registers[48:], 0x10000f)
		le.PutUint64(registers[248:], base+addr)
		thread := make([]byte, 48)
		le.PutUint32(thread, uint32(i+1))
		copy(thread[40:], add(registers))
		threads = append(threads, thread...)
	}
	addStream(2, 3, threads)
	return dump
}

func TestIDsAreThoseOfSentry(t *testing.T) {
	t.Setenv("SENTRY_DISABLE_UPDATE_CHECK", "true")
	shortID := filepath.Join(t.TempDir(), "short-id.elf")
	fixture.Run(t, "clang-19", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id=fast", "-o", shortID,
		fixture.Path(t, "src/chain.c"), fixture.Path(t, "src/other.c"))
	paths := []string{shortID}
	for _, name := range []string{
		"gcc5.elf", "gcc5.debug", "i386.elf", "aarch64.elf", "powerpc.elf", "linked-no-id.elf",
		"macho/arm64", "macho/x86_64.dwarf", "macho/universal", "pe/msvc.dll", "pe/gcc-i686.dll", "pe/gcc-x86_64.dll", "pe/clang-aarch64.dll",
	} {
		paths = append(paths, fixture.Path(t, name))
	}
	symbols, _ := filepath.Glob(fixture.Path(t, "breakpad/*/*/*.sym"))
	for _, path := range append(paths, symbols...) {
		var report struct {
			Variants []struct {
				DebugID string `json:"debug_id"`
				CodeID  string `json:"code_id"`
			}
		}
		// It fails for a file without a debug ID, and still prints its report.
		out, err := exec.Command("sentry-cli", "debug-files", "check", "--json", path).Output()
		if json.Unmarshal(out, &report) != nil {
			t.Fatalf("sentry-cli printed %q, with error %v", out, err)
		}
		var got, want []string
		for _, v := range report.Variants {
			debugID := strings.ReplaceAll(v.DebugID, "-", "")
			if len(debugID) == 32 { // it leaves out an age of 0
				debugID += "0"
			}
			if strings.Trim(debugID, "0") == "" {
				debugID = ""
			}
			want = append(want, debugID+" "+v.CodeID)
		}
		ids, err := objfile.Identify(path, withFormat)
		must(t, err)
		for _, id := range ids {
			got = append(got, strings.ToLower(id.DebugID()+" "+id.CodeID))
		}
		slices.Sort(got)
		slices.Sort(want)
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", filepath.Base(path), got, want)
		}
	}
}

func TestSymbolsMatchTheirBinary(t *testing.T) {
	for _, name := range []string{"gcc5.elf", "i386.elf", "aarch64.elf", "linked-no-id.elf"} {
		binary, err := objfile.Identify(fixture.Path(t, name))
		must(t, err)
		text := fixture.Run(t, "dump_syms", "-i", fixture.Path(t, name))
		symbols, err := objfile.IdentifyReader(strings.NewReader(text), int64(len(text)), withFormat)
		must(t, err)
		if err := debugfind.Match(binary[0], symbols[0]); err != nil || binary[0].Arch != symbols[0].Arch {
			t.Errorf("%s is %+v, and its symbols %+v: %v", name, binary[0], symbols[0], err)
		}
	}
}
