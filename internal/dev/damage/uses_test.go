package damage

import (
	"bytes"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/elfnote/luajit"
	"github.com/symkit/symkit/internal/format/cabinet"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/dotnet"
	"github.com/symkit/symkit/symbolize/extract"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/jit/etw"
	"github.com/symkit/symkit/symbolize/jit/gdbjit"
	"github.com/symkit/symkit/symbolize/jit/jitdump"
	"github.com/symkit/symkit/symbolize/jit/mlpd"
	"github.com/symkit/symkit/symbolize/jit/nettrace"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
	"github.com/symkit/symkit/symbolize/jit/v8log"
	"github.com/symkit/symkit/symbolize/kernel"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pprof"
	"github.com/symkit/symkit/symbolize/proc"
	"github.com/symkit/symkit/symbolize/store"
	"github.com/symkit/symkit/symbolize/symtab"
	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/wasmdebug"
	"github.com/symkit/symkit/wasmmap/wasmfiles"
)

// uses has, by name, what a program does with each kind of file.
var uses = map[string]func(*user){
	"object": useObject, "gsym": useGSYM, "cache": useCache, "gdbjit": useGDBJIT, "extract": useExtract,
	"wasm": useWasm, "symbols": useSymbolMap, "script": useScriptMap, "shipped": useShipped, "trace": useTrace, "probes": useProbes, "luajit": useLuaJIT,
	"perfmap": usePerfMap, "jitdump": useJitdump, "v8log": useV8Log, "etw": useETW, "mlpd": useMLPD,
	"cabinet":  useCabinet,
	"kallsyms": useKallsyms, "maps": useMaps, "pprof": usePprof,
	"nettrace": useNettrace, "assembly": useAssembly,
}

func useObject(u *user) {
	f, err := objfile.Open(u.path, objfile.DebugDirs(u.Dir), objfile.FunctionBounds())
	if !u.ok(err) {
		return
	}
	defer f.Close()
	u.resolve(f)
	for _, addr := range u.Addrs {
		if frames, err := f.Resolve(nil, addr); err == nil {
			u.symbol(f.ByName(frames[len(frames)-1].Function))
		}
		u.symbol(f.ByAddr(addr))
		offset, _ := f.OffsetOfAddr(addr)
		u.note(f.AddrOfOffset(offset))
	}
	u.list(f)
	for s, err := range f.Symbols() {
		u.symbol(s.Symbol, err)
	}
	u.note(f.BuildID(), f.ImageBase())
	u.text(f.Info())
}

func (u *user) symbol(s symtab.Symbol, err error) {
	s.Name = s.Name[:min(len(s.Name), 4096)]
	u.note(s, err)
}

func useExtract(u *user) {
	var out bytes.Buffer
	r := u.reader()
	if !u.ok(extract.Write(ctx, &out, r, r.Size())) {
		return
	}
	if f, err := objfile.OpenBytes(out.Bytes(), objfile.NoSearch()); u.ok(err) {
		defer f.Close()
		u.resolve(f)
	}
}

func useCabinet(u *user) {
	r := u.reader()
	u.note(cabinet.Extract(u.digest, r, r.Size()))
}

func useGSYM(u *user) {
	if f, err := gsym.Open(u.path); u.ok(err) {
		defer f.Close()
		u.resolve(f)
		u.list(f)
		u.note(f.BuildID())
	}
}

func cacheID(name string) []byte {
	digits, _, _ := strings.Cut(name, ".")
	id, _ := hex.DecodeString(digits)
	return id
}

func useCache(u *user) {
	if u.learning {
		useGSYM(u)
		return
	}
	s := store.New(store.Cache(u.Dir, 1<<30))
	defer s.Close()
	u.resolve(s.IndexOf(store.Build{Key: store.BuildIDKey(cacheID(u.Main))}))
}

func useGDBJIT(u *user) {
	functions, err := gdbjit.Functions(u.read(u.Main))
	u.note(err)
	m := jit.New("gdbjit")
	m.Add(functions...)
	u.code(m)
}

// The files that may lie beside a WebAssembly module.
const wasmDebug, wasmSourceMap, wasmSymbols, wasmModule = "debug.wasm", "source.map", "module.symbols", "module.wasm"

func useWasm(u *user) {
	data := u.read(u.Main)
	var opts []wasmdebug.Option
	for name, option := range map[string]func(func() ([]byte, error)) wasmdebug.Option{
		wasmDebug: wasmdebug.DebugFile, wasmSourceMap: wasmdebug.SourceMap,
	} {
		if beside, err := os.ReadFile(filepath.Join(u.Dir, name)); err == nil {
			opts = append(opts, option(func() ([]byte, error) { return beside, nil }))
		}
	}
	if beside, err := os.ReadFile(filepath.Join(u.Dir, wasmSymbols)); err == nil {
		opts = append(opts, wasmdebug.SymbolMap(wasmmap.SymbolMapFromBytes(beside)))
	}
	if m, err := wasmmap.NewModule(data); u.ok(err) {
		for offset := 0; u.learning && offset < len(data); offset += 1 + len(data)/5000 {
			if _, err := m.FuncAt(wasmmap.ModuleOffset(offset)); err == nil {
				u.offer(uint64(offset))
			}
		}
		u.resolve(m.ByOffset(symbolize.Chain(m.NamesByIndex(), m.ExportsByIndex())))
		for _, err := range m.Segments() {
			u.note(err)
		}
		u.note(m.Name(), m.BuildID(), m.DebugURL(), m.SourceMapURL(), m.Problems())
	}
	if m, err := wasmdebug.New(data, opts...); u.ok(err) {
		u.resolve(m)
		for i := range 50 {
			frames, err := m.Locate(nil, wasmmap.Location{Index: wasmmap.FuncIndex(i), HasIndex: true})
			u.note(brief(frames), err)
			u.note(m.GoPCs().Resolve(nil, uint64(0x1000+20*i)<<16+uint64(i)))
		}
		u.list(m)
		u.text(m.Problems())
	}
}

func useSymbolMap(u *user) {
	for index := range uint64(10) {
		u.offer(index)
	}
	m := wasmmap.SymbolMapFromPath(u.path)
	u.resolve(m)
	u.note(m.Problems())
}

func useScriptMap(u *user) {
	m := wasmmap.ScriptMapFromPath(u.path)
	for at := range 300 {
		u.note(m.LocateScript(nil, 1+at%3, 1+at))
	}
	u.note(m.Problems())
}

// useShipped takes a compressed file for a module, and for a script's map.
func useShipped(u *user) {
	var set wasmfiles.Set
	u.ok(set.AddModule(wasmfiles.Files{Module: u.path}))
	u.ok(set.AddScriptMap("app.js", u.path))
	u.note(set.Rewriter().RewriteString("at app.wasm:0x7d\nat app.js:1:35\n"))
}

func useTrace(u *user) {
	u.note(wasmmap.ParseTrace(u.reader()))
	if m, err := wasmdebug.New(u.read(wasmModule)); u.ok(err) {
		r := wasmmap.Rewriter{Default: m, Demangle: u.demangler.Name}
		r.Scripts = map[string]wasmmap.ScriptLocator{"app.js": wasmmap.ScriptMapFromBytes([]byte(`{"sources":["a"],"mappings":"AAAA"}`))}
		r.Found = func(frame wasmmap.TraceFrame) { u.note(frame.Line, frame.Column) }
		u.note(r.Rewrite(io.Discard, u.reader()))
	}
}

func useProbes(u *user) {
	r := u.reader()
	probes, err := elfnote.Probes(r, r.Size())
	u.note(err)
	thread := elfnote.Thread{
		Memory:   r,
		Register: func(string) (uint64, bool) { return 64, true },
		Symbol:   func(string, string) (uint64, bool) { return 8, true },
	}
	for _, p := range probes {
		u.offer(p.PC)
		u.note(p.Constants())
		for _, arg := range p.Args {
			u.note(arg.Eval(thread))
		}
	}
	u.resolve(elfnote.ProbeResolver(probes))
	u.note(elfnote.BuildID(r, r.Size()))
	u.note(elfnote.GoBuildID(r, r.Size()))
}

func useLuaJIT(u *user) {
	r := u.reader()
	u.note(luajit.Find(r, r.Size()))
	u.note(luajit.Find(r, r.Size(), luajit.Disassemble()))
}

// code uses a JIT's map, with what damage has added to it.
func (u *user) code(m *jit.Map) {
	for code := range m.All() {
		u.offer(code.Start + code.Size/2)
		frames, err := m.Resolve(nil, code.Start+code.Size-1)
		u.check(code.Start, frames, err)
	}
	u.resolve(m)
	u.resolve(m.At(20))
	u.note(m.Len())
}

func usePerfMap(u *user) {
	if f, err := perfmap.Read(u.reader()); u.ok(err) {
		u.code(f.Map())
		u.note(f.Problems())
	}
}

func useJitdump(u *user) {
	if f, err := jitdump.Read(u.reader(), jit.History(100)); u.ok(err) {
		u.code(f.Map())
		u.note(f.Problems())
	}
}

func useV8Log(u *user) {
	if r, err := v8log.Read(u.reader(), jit.History(100)); u.ok(err) {
		u.code(r.Map())
		u.note(r.Libraries(), r.Problems())
	}
}

func useETW(u *user) {
	tracker := etw.NewTracker(jit.History(100))
	u.note(tracker.ReadETL(u.reader()), tracker.Problems())
	for _, pid := range tracker.PIDs() {
		if m := tracker.Map(pid); m != nil {
			u.code(m)
		}
	}
}

func useNettrace(u *user) {
	trace, err := nettrace.Read(u.reader(), nettrace.History(100), nettrace.Lines(func(_ string, guid [16]byte) (symbolize.Resolver, error) {
		return dotnet.FromPDBs(u.Dir)("App.dll", guid) // a damaged path must not lead out of the folder
	}))
	if !u.ok(err) {
		return
	}
	for _, pid := range trace.PIDs() {
		u.code(trace.Map(pid))
	}
	for sample := range trace.Samples() {
		u.note(sample.Count, brief(sample.Stack))
	}
	u.note(trace.Problems())
}

func useAssembly(u *user) {
	pdb, _ := os.ReadFile(filepath.Join(u.Dir, "App.pdb")) // an assembly may have its own
	a, err := dotnet.OpenBytes(u.read(u.Main), pdb)
	if !u.ok(err) {
		return
	}
	for row := range uint32(24) {
		u.offer(dotnet.Addr(0x06000001+row, 0x20))
	}
	u.resolve(a)
	u.note(a.Problems())
}

func useMLPD(u *user) {
	if p, err := mlpd.Read(u.reader()); u.ok(err) {
		u.code(p.Map())
		u.resolve(p)
		u.resolve(p.Methods())
		u.note(p.Problems(), p.Incomplete(), len(p.Samples()), len(p.Allocations()), len(p.HeapShots()))
	}
}

func useKallsyms(u *user) {
	k, err := kernel.Load(u.path, kernel.Root(u.Dir))
	if !u.ok(err) {
		return
	}
	defer k.Close()
	for s := range k.Symbols() {
		u.offer(s.Addr)
	}
	u.resolve(k)
	for _, addr := range u.Addrs {
		s, _ := k.ByAddr(addr)
		u.note(k.ByName(s.Name))
	}
	u.note(k.Info().Problems)
}

// The root keeps a damaged path within the case's folder.
func useMaps(u *user) {
	mappings, err := proc.ParseMaps(u.reader())
	u.note(err)
	for _, m := range mappings {
		for offset := uint64(0); u.learning && offset < 0x400; offset += 16 {
			u.offer(m.Start + offset)
		}
	}
	s := proc.New(mappings, proc.Root(u.Dir))
	defer s.Close()
	u.resolve(s)
	for _, addr := range u.Addrs {
		u.note(s.Normalize(addr))
	}
}

func usePprof(u *user) {
	if p, err := profile.Parse(u.reader()); u.ok(err) {
		u.note(pprof.Symbolize(ctx, p, pprof.Root(u.Dir)))
		if err := p.CheckValid(); err != nil {
			u.failure = "the profile is no longer valid: " + err.Error()
		}
		var out bytes.Buffer
		u.note(p.WriteUncompressed(&out), out.String())
	}
}
