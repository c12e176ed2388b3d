package damage

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/jit/etw"
	"github.com/symkit/symkit/symbolize/jit/jitdump"
	"github.com/symkit/symkit/symbolize/jit/mlpd"
	"github.com/symkit/symkit/symbolize/jit/nettrace"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
	"github.com/symkit/symkit/symbolize/jit/v8log"
)

type folder = map[string][]byte

// A subject is a sound file to damage, among the files that it is used with.
type subject struct {
	format, use  string
	files        folder
	main, target string              // the one that is opened, and the one that is damaged
	seal         func([]byte) []byte // makes damage pass a checksum

	links []string // more names of the main file
	hole  int64    // if not 0, the size to which the main file is extended
	dense uint64   // see job
	mute  bool     // even undamaged, it may answer nothing

	regions []region
	addrs   []uint64
	digest  uint64
}

// lay fills dir with the subject's files, and target in place of the sound one.
func (s *subject) lay(t *testing.T, dir string, target []byte) {
	must(t, os.RemoveAll(dir))
	for name, data := range s.files {
		if name == s.target {
			data = target
		}
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o777))
		must(t, os.WriteFile(path, data, 0o666))
	}
	main := filepath.Join(dir, s.main)
	if s.hole != 0 {
		must(t, os.Truncate(main, s.hole))
	}
	for _, name := range s.links {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o777))
		must(t, os.Link(main, path))
	}
}

// keep saves the files of a case that failed, if that was asked for.
func (s *subject) keep(t *testing.T, name string, target []byte) {
	if *keep != "" {
		s.lay(t, filepath.Join(*keep, name), target)
	}
}

// stored returns the size of all files, with target in place of the sound one.
func (s *subject) stored(target []byte) int {
	size := len(target) - len(s.files[s.target])
	for _, data := range s.files {
		size += len(data)
	}
	return size
}

func (s *subject) caps(target []byte) caps {
	if s.stored(target) < smallInput {
		return smallCaps
	}
	return largeCaps
}

func (s *subject) job(dir string, seed uint64) job {
	return job{Use: s.use, Dir: dir, Main: s.main, Addrs: s.addrs, Dense: s.dense, Seed: seed}
}

// study learns, once, what the sound file answers, and checks that the answers
// do come from it.
func (s *subject) study(t *testing.T, dir string) {
	if s.regions != nil {
		return
	}
	use := func(learning bool) *user {
		j := s.job(dir, 0)
		u := newUser(&j)
		u.learning = learning
		if uses[s.use](u); u.failure != "" {
			t.Errorf("%s, undamaged: %s", s.target, u.failure)
		}
		return u
	}
	s.regions = regionsOf(s.files[s.target])
	s.lay(t, dir, s.files[s.target])
	s.addrs = use(true).Addrs
	s.digest = use(false).digest.Sum64()
	if s.lay(t, dir, nil); use(false).digest.Sum64() == s.digest {
		t.Errorf("%s: the answers are the same without %s", s.format, s.target)
	}
}

func alone(format, use, name string, data []byte) *subject {
	return &subject{format: format, use: use, files: folder{name: data}, main: name, target: name}
}

func builtInSubjects(t *testing.T) (all []*subject) {
	read := func(name string) []byte { return fixture.Read(t, name) }
	each := func(format, use string, patterns ...string) {
		for _, pattern := range patterns {
			for _, name := range fixture.Glob(t, pattern) {
				all = append(all, alone(format, use, name, read(filepath.Join(filepath.Dir(pattern), name))))
			}
		}
	}
	among := func(format, use string, files folder, main string, targets ...string) {
		for _, target := range targets {
			all = append(all, &subject{format: format, use: use, files: files, main: main, target: target})
		}
	}
	together := func(format string, names ...string) {
		files := folder{}
		for _, name := range names {
			files[name] = read(name)
		}
		among(format, "object", files, names[0], names...)
	}

	each("ELF", "object", "gcc*.elf", "clang*.elf", "aarch64.elf", "i386.elf", "powerpc*.elf", "riscv64.elf", "thumb*.elf",
		"aliases*.elf", "discarded-*.elf", "folded-*.elf", "stubs-*.elf", "mixed.elf", "names-*.elf")
	each("ELF, stripped", "object", "stripped.elf", "sizeless-stripped.elf")
	each("ELF, discarded code", "object", "naming/firmware-gas.elf", "naming/offsets.elf")
	each("ELF, compressed", "object", "zlib.elf", "zstd.elf", "zdebug.elf", "sizeless-mini.elf")
	each("ELF, relocatable", "object", "*.rel", "machines/crel-*", "machines/gcc-sh4.rel")
	each("ELF, odd symbols", "object", "symbols/labels.so", "symbols/oddities.so")
	each("ELF, extracted", "extract", "zlib.elf", "zstd.elf", "zdebug.elf", "stubs-bfd.elf", "powerpc.elf", "x86_64.rel")
	all = append(all, &subject{format: "zip archive", use: "object", main: "app.apk!/lib/a.so", target: "app.apk",
		files: folder{"app.apk": fixture.Zip(t, map[string]string{"lib/a.so": "stripped.elf"})}})
	each("GDB JIT object", "gdbjit", "x86_64.rel", "gcc5.elf")
	for _, name := range []string{"split-gcc4", "split-gcc5", "split-clang4", "split-clang5"} {
		together("ELF, split DWARF", name+".elf", name+"-chain.dwo", name+"-other.dwo")
		among("ELF, split DWARF", "object", folder{name: read(name + ".elf"), name + ".dwp": read(name + ".package")}, name, name+".dwp")
	}
	together("ELF, dwz", "dwz-gnu.elf", "dwz-gnu.shared")
	together("ELF, dwz", "dwz-standard.elf", "dwz-standard.shared")
	if !testing.Short() { // it takes the Go toolchain
		all = append(all, alone("Go", "object", "hello", buildHello(t)))
	}

	each("Mach-O", "object", "macho/arm64", "macho/arm64_32", "macho/x86_64", "macho/no-*", "macho/*64*.dwarf")
	each("Mach-O, universal", "object", "macho/universal", "macho/universal.dwarf")
	for _, name := range []string{"arm64", "x86_64"} {
		dwarf := name + ".dSYM/Contents/Resources/DWARF/" + name
		among("Mach-O, dSYM", "object", folder{name: read("macho/" + name), dwarf: read("macho/" + name + ".dwarf")}, name, dwarf)
	}
	for _, archive := range []string{"lib.a", "gnu.a", "universal.a"} {
		files := folder{"library": read("debugmap/untimed"), "main.o": read("debugmap/main.o"), "other.o": read("debugmap/other.o"), "lib.a": read("debugmap/" + archive)}
		among("Mach-O, debug map", "object", files, "library", "lib.a")
		if archive == "lib.a" {
			among("Mach-O, debug map", "object", files, "library", "library", "main.o")
		}
	}
	each("PE", "object", "pe/*.dll")
	each("PDB", "object", "pdb/*.pdb")
	among("PDB", "object", folder{"x86_64.dll": read("pdb/x86_64.dll"), "x86_64.pdb": read("pdb/x86_64.pdb")}, "x86_64.dll", "x86_64.pdb")
	each("GSYM", "gsym", "*.gsym")
	for _, name := range fixture.Glob(t, "cache/*.gsym") {
		s := alone("store's cache", "cache", name, read("cache/"+name))
		s.seal = func(data []byte) []byte { return sealEntry(cacheID(name), data, s.files[name]) }
		all = append(all, s)
	}

	each("wasm", "wasm", "wasm/dwarf*.wasm", "wasm/wasm64*.wasm", "wasm/names.wasm", "wasm/instructions.wasm", "wazero-*.wasm")
	stripped := read("wasm/stripped.wasm")
	among("wasm", "wasm", folder{wasmModule: stripped, wasmDebug: read("wasm/debug-only.wasm")}, wasmModule, wasmDebug)
	for _, form := range []func([]byte) []byte{bytes.Clone, bytes.Clone, gzipped} {
		among("source map", "wasm", folder{wasmModule: stripped, wasmSourceMap: form(read("wasm/dwarf4.wasm.map"))}, wasmModule, wasmSourceMap)
		all = append(all,
			alone("symbol map", "symbols", "symbols", form(read("wasm/dwarf4.symbols"))),
			alone("kallsyms", "kallsyms", "kallsyms", form([]byte(kallsyms))),
			alone("mlpd", "mlpd", "work.mlpd", form(gunzipped(read("mono/work.mlpd")))))
	}
	script := read("script/app.js.map")
	index := fmt.Appendf(nil, `{"sections":[{"offset":{"line":0,"column":0},"map":%s},{"offset":{"line":1,"column":99},"map":%[1]s}]}`, script)
	all = append(all, alone("script's map", "script", "app.js.map", script), alone("script's map", "script", "index.map", index),
		traceSubject(t, "script's trace", "trace", read("script/minified.txt")))
	each("cabinet", "cabinet", "symsrv/*.pd_")
	each("Brotli", "shipped", "script/*.br")
	const traces = "../../../../wasmmap/testdata/traces/"
	for _, name := range fixture.Glob(t, traces+"*.txt") {
		all = append(all, traceSubject(t, "wasm trace", name, read(traces+name)))
	}

	each("stapsdt notes", "probes", "probes/aarch64.elf", "probes/i386.elf", "probes/s390x.elf", "probes/x86_64.*l*", "probes/moved.elf")
	each("LuaJIT", "luajit", "probes/lua-*.elf", "probes/published.elf")
	each("V8 log", "v8log", "v8.log")
	each("perf map", "perfmap", "../../../../examples/mixedstack/testdata/perf.map")
	all = append(all, alone("jitdump", "jitdump", "jit.dump", makeJitdump()), alone("ETW", "etw", "node.etl", makeETL()))
	among("EventPipe", "nettrace", folder{"app.nettrace": gunzipped(read("dotnet/app.nettrace.gz")), "App.pdb": read("dotnet/App.pdb")}, "app.nettrace", "app.nettrace")
	among(".NET assembly", "assembly", folder{"App.dll": read("dotnet/App.dll"), "App.pdb": read("dotnet/App.pdb")}, "App.dll", "App.dll", "App.pdb")
	all = append(all, alone(".NET assembly", "assembly", "App.dll", read("dotnet/embedded/App.dll")))
	among("/proc maps", "maps", folder{"maps": []byte(procMaps), "app": read("gcc5.elf")}, "maps", "maps")
	among("pprof", "pprof", folder{"profile": makeProfile(t), "app": read("gcc5.elf")}, "profile", "profile", "app")
	return all
}

func traceSubject(t *testing.T, format, name string, data []byte) *subject {
	s := alone(format, "trace", name, data)
	s.files[wasmModule] = fixture.Read(t, "wasm/dwarf4.wasm")
	return s
}

func buildHello(t *testing.T) []byte {
	path := filepath.Join(t.TempDir(), "hello")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./testdata/hello").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// givenSubjects reads the files that the list of patterns names.
func givenSubjects(t *testing.T, list string) (all []*subject) {
	for _, pattern := range filepath.SplitList(list) {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			must(t, err)
			format, use := recognize(path, data)
			switch format += " (given)"; use {
			case "":
				t.Fatalf("%s is of no known format", path)
			case "trace":
				all = append(all, traceSubject(t, format, filepath.Base(path), data))
			default:
				all = append(all, alone(format, use, filepath.Base(path), data))
			}
		}
	}
	return all
}

func recognize(path string, data []byte) (format, use string) {
	head := data[:min(len(data), 4096)]
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch name := filepath.Base(path); {
	case starts("\x00asm"):
		return "wasm", "wasm"
	case bytes.Contains(data, []byte("\xff Go buildinf:")):
		return "Go", "object"
	case starts(elf.ELFMAG) && strings.Contains(name, "luajit"):
		return "LuaJIT", "luajit"
	case starts(elf.ELFMAG):
		return "ELF", "object"
	case starts("MZ"):
		return "PE", "object"
	case starts("\xcf\xfa\xed\xfe"), starts("\xce\xfa\xed\xfe"), starts("\xca\xfe\xba\xbe"):
		return "Mach-O", "object"
	case starts("Microsoft C/C++ MSF"), starts("Microsoft MSFZ"):
		return "PDB", "object"
	case starts("MYSG"), starts("GSYM"):
		return "GSYM", "gsym"
	case strings.Contains(name, "kallsyms"), strings.HasPrefix(name, "System.map"):
		return "kallsyms", "kallsyms"
	case strings.HasSuffix(name, ".txt"):
		return "wasm trace", "trace"
	case jitdump.Detect(head):
		return "jitdump", "jitdump"
	case etw.Detect(head):
		return "ETW", "etw"
	case nettrace.Detect(head):
		return "EventPipe", "nettrace"
	case mlpd.Detect(head):
		return "mlpd", "mlpd"
	case v8log.Detect(head):
		return "V8 log", "v8log"
	case perfmap.Detect(head):
		return "perf map", "perfmap"
	}
	return "", ""
}
