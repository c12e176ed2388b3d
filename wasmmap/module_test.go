package wasmmap_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/wasmmap"
)

// Modules from real linkers are tested through package wasmdebug.

func leb(n int) string           { return string(binary.AppendUvarint(nil, uint64(n))) }
func sized(s string) string      { return leb(len(s)) + s }
func list(items []string) string { return leb(len(items)) + strings.Join(items, "") }

// padded has the five-byte size that Go's linker and llvm-objcopy write.
func padded(s string) string {
	n := len(s)
	return string([]byte{byte(n) | 0x80, byte(n>>7) | 0x80, byte(n>>14) | 0x80, 0x80, 0}) + s
}

// A madeModule knows its functions from how it was put together.
type madeModule struct {
	data      []byte
	imports   int
	bodies    []string
	codeStart int
}

func makeModule(rng *rand.Rand) (m madeModule) {
	size := []func(string) string{sized, padded}[rng.IntN(2)]
	others := []string{"\x01\x70\x01\x01\x02", "\x01\x63\x00\x00\x01", "\x02\x0f\x01\x80\x80\x04\x10", "\x03\x7f\x01", "\x03\x64\x6e\x00", "\x04\x00\x01"}
	var imports, bodies, names []string
	for range rng.IntN(10) {
		kind := others[rng.IntN(len(others))]
		if rng.IntN(2) == 0 {
			kind, m.imports = "\x00\x00", m.imports+1
		}
		imports = append(imports, sized("env")+sized(fmt.Sprint("import", m.imports-1))+kind)
	}
	for i := range 1 + rng.IntN(80) {
		body := fmt.Sprintf("\x00<%d>%s\x0b", i, strings.Repeat("\x01", rng.IntN(200)))
		m.bodies, bodies = append(m.bodies, body), append(bodies, size(body))
		names = append(names, leb(m.imports+i)+sized(fmt.Sprint("name", i)))
	}
	exports := []string{sized("memory") + "\x02" + leb(m.imports), sized("run") + "\x00" + leb(m.imports), sized("alias") + "\x00" + leb(m.imports)}
	segments := []string{"\x00\x41\x80\x08\x0b" + sized("low"), "\x01" + sized("passive"), "\x00\x23\x00\x0b" + sized("moving"), "\x02\x00\x41\x80\x80\x80\x80\x78\x0b" + sized("high")}
	text := "\x00asm\x01\x00\x00\x00" + "\x00" + size(sized("build_id")+sized("\x01\x02")) + "\x02" + size(list(imports)) + "\x07" + size(list(exports)) + "\x0a" + size(list(bodies))
	m.codeStart = len(text) - len(list(bodies))
	m.data = []byte(text + "\x0b" + size(list(segments)) +
		"\x00" + size(sized("sourceMappingURL")+sized("a.map")) + "\x00" + size(sized("external_debug_info")+sized("a.debug")) +
		"\x00" + size(sized("name")+"\x00"+size(sized("app"))+"\x07"+size("\x00")+"\x01"+size(list(names))))
	return m
}

func newModule(t *testing.T, data []byte) *wasmmap.Module {
	t.Helper()
	m, err := wasmmap.NewModule(data)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestModuleReadsBackWhatWasPutIn(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for range 30 {
		made := makeModule(rng)
		m := newModule(t, made.data)
		var hits []uint64
		for i, body := range made.bodies {
			start := wasmmap.ModuleOffset(bytes.Index(made.data, []byte(body)))
			last := start + wasmmap.ModuleOffset(len(body)-1)
			f, err := m.FuncAt(last)
			if err != nil || int(f.Index) != made.imports+i || f.Start != start || string(f.Body) != body {
				t.Fatalf("body %d at %#x: got %+v and %v", i, start, f, err)
			}
			if _, err := m.FuncAt(start - 1); err != symbolize.ErrBetweenSymbols {
				t.Fatalf("the size before body %d gave %v", i, err)
			}
			code, _ := m.CodeOffset(start)
			if back, _ := m.ModuleOffset(code); int(code) != int(start)-made.codeStart || back != start {
				t.Fatalf("%#x became code offset %#x and then %#x", start, code, back)
			}
			expectNames(t, m.ByOffset(m.NamesByIndex()), map[uint64]string{uint64(start): fmt.Sprint("name", i)})
			hits = append(hits, uint64(last))
		}
		exports := map[uint64]string{uint64(made.imports): "run", uint64(made.imports + 1): ""}
		for i := range uint64(made.imports) {
			exports[i] = fmt.Sprint("env.import", i)
		}
		expectNames(t, m.ExportsByIndex(), exports)
		var segments []string
		for s, err := range m.Segments() {
			segments = append(segments, fmt.Sprintf("%#x %s %v", s.Addr, s.Data, err))
		}
		got := fmt.Sprintln(m.Name(), m.BuildID(), m.SourceMapURL(), m.DebugURL(), segments, m.Problems())
		if want := "app [1 2] a.map a.debug [0x400 low <nil> 0x80000000 high <nil>] []\n"; got != want {
			t.Fatalf("got %swant %s", got, want)
		}
		fresh, misses := newModule(t, made.data), []uint64{0, uint64(len(made.data)), 1 << 63}
		resolvertest.Check(t, fresh.ByOffset(fresh.NamesByIndex()), hits, misses)
		resolvertest.CheckNoAllocs(t, fresh.ByOffset(fresh.NamesByIndex()), append(hits, misses...))
	}
}

func TestCutModuleAnswersFromWhatIsLeft(t *testing.T) {
	made := makeModule(rand.New(rand.NewPCG(4, 4)))
	middle := len(made.bodies) / 2
	cut := bytes.Index(made.data, []byte(made.bodies[middle])) + 2
	m := newModule(t, made.data[:cut])
	if f, err := m.Func(wasmmap.FuncIndex(made.imports + middle - 1)); err != nil || string(f.Body) != made.bodies[middle-1] {
		t.Errorf("before the cut: got %+v and %v", f, err)
	}
	_, err := m.FuncAt(wasmmap.ModuleOffset(cut + 50))
	if _, ok := errors.AsType[*symbolize.DamageError](err); !ok || !strings.Contains(fmt.Sprint(m.Problems()), "cut short: section 10") {
		t.Errorf("after the cut: got %v, with problems %v", err, m.Problems())
	}

	m = newModule(t, made.data[:len(made.data)-1])
	expectNames(t, m.NamesByIndex(), map[uint64]string{uint64(made.imports): "name0"})
	if _, err := m.NamesByIndex().Resolve(nil, uint64(made.imports+len(made.bodies)-1)); err == nil || errors.Is(err, symbolize.ErrNotFound) {
		t.Errorf("the name that is cut gave %v", err)
	}
}

func TestNotAModule(t *testing.T) {
	for data, why := range map[string]string{"": "empty", "<html>": `"<htm"`, "\x00asm\x01": "cut short", "\x00asm\x0d\x00\x01\x00": "component", "\x00asm\x02\x00\x00\x00": "version 02"} {
		if _, err := wasmmap.NewModule([]byte(data)); !errors.Is(err, wasmmap.ErrFormat) || !strings.Contains(err.Error(), why) {
			t.Errorf("%q gave %v, want %s", data, err, why)
		}
	}
}

func TestCustomSectionLimit(t *testing.T) {
	data := "\x00asm\x01\x00\x00\x00"
	for i := range 1025 {
		data += "\x00" + sized(sized(fmt.Sprint(i))+"x")
	}
	if m := newModule(t, []byte(data)); m.CustomSection("1023") == nil || !strings.Contains(fmt.Sprint(m.Problems()), "limit of 1024") {
		t.Errorf("got %v", m.Problems())
	}
}

func useModule(t *testing.T, data []byte) {
	m, err := wasmmap.NewModule(data)
	if err != nil {
		return
	}
	names := m.ByOffset(symbolize.Chain(m.NamesByIndex(), m.ExportsByIndex()))
	for offset := range uint64(len(data)) {
		if frames, err := names.Resolve(nil, offset); err == nil && frames[0].Entry > offset {
			t.Fatalf("%+v starts after %#x", frames, offset)
		}
	}
	for range m.Segments() {
	}
	m.Problems()
	m.BuildID()
}

func TestDamagedModules(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for range 300 {
		data := slices.Clone(makeModule(rng).data)
		for range 4 { // the tables are near the two ends
			at := rng.IntN(min(len(data), 150))
			data[[]int{at, len(data) - 1 - at}[rng.IntN(2)]] = byte(rng.Uint32())
		}
		useModule(t, data)
	}
}

func FuzzModule(f *testing.F) {
	for seed := range uint64(3) {
		f.Add(makeModule(rand.New(rand.NewPCG(seed, 6))).data)
	}
	f.Fuzz(useModule)
}
