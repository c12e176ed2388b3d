package wasmdebug

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/wasmmap"
)

func trapFrames(t testing.TB, entry uint64) []symbolize.Frame {
	check, leaf := marked(t, "", "wasm-check").Line, marked(t, "", "wasm-leaf").Line
	return []symbolize.Frame{
		{Function: checkSymbol, File: "/src/trap.cpp", Line: check, Column: 5, StartLine: check - 2, Entry: entry, Inlined: true, Source: "dwarf"},
		{Function: leafSymbol, File: "/src/trap.cpp", Line: leaf, Column: 5, StartLine: leaf - 1, Entry: entry, Source: "dwarf"},
	}
}

func TestDWARF(t *testing.T) {
	// The entry of leaf, its trap, and the calls in middle and run.
	wasm32, wasm64 := [4]uint64{leafStart, trapAt, middleCall, runCall}, [4]uint64{0x62, 0x6c, 0x47, 0x87}
	padding := custom("padding", make([]byte, 90))
	moved := wasm32
	for i := range moved {
		moved[i] += uint64(len(padding))
	}
	stripped := read(t, "stripped.wasm")
	for name, c := range map[string]struct {
		module []byte
		debug  string
		at     [4]uint64
	}{
		"version 4":         {read(t, "dwarf4.wasm"), "", wasm32},
		"version 5":         {read(t, "dwarf5.wasm"), "", wasm32},
		"wasm64":            {read(t, "wasm64.wasm"), "", wasm64},
		"wasm64, version 4": {read(t, "wasm64-dwarf4.wasm"), "", wasm64},
		"file with code":    {stripped, "dwarf4.wasm", wasm32},
		"file without code": {stripped, "debug-only.wasm", wasm32},
		"no build ID":       {read(t, "stripped-no-id.wasm"), "dwarf5.wasm", wasm32},
		"empty unit":        {slices.Concat(stripped, emptyUnit), "debug-only.wasm", wasm32},
		"moved code":        {slices.Concat([]byte(header), padding, stripped[len(header):]), "dwarf4.wasm", moved},
	} {
		t.Run(name, func(t *testing.T) {
			var opts []Option
			if c.debug != "" {
				opts = append(opts, DebugFile(given(read(t, c.debug))))
			}
			m := open(t, c.module, opts...)
			resolvertest.Check(t, m, c.at[:], []uint64{0, c.at[0] - 1, 1<<32 - 1})
			equal(t, resolve(t, m, c.at[1]), trapFrames(t, c.at[0]))
			equal(t, positions(resolve(t, m, c.at[2])), []position{marked(t, middleSymbol, "wasm-middle")})
			equal(t, positions(resolve(t, m, c.at[3])), []position{marked(t, "run", "wasm-run")})
			for offset := range uint64(len(c.module)) {
				if frames, _ := m.Resolve(nil, offset); len(frames) > 0 && !slices.Contains([]string{leafSymbol, middleSymbol, "run"}, frames[len(frames)-1].Function) {
					t.Errorf("at %#x: %v, which is not live", offset, frames)
				}
			}
			wantProblems(t, m)
		})
	}
}

func TestUnusableDWARF(t *testing.T) {
	// As a tool leaves it that rewrites code and copies custom sections.
	stale := slices.Concat(read(t, "optimized.wasm"), read(t, "debug-only.wasm")[len(header):])
	for name, c := range map[string]struct {
		module, debug []byte
		want          error
	}{
		"other ID":                {read(t, "stripped.wasm"), read(t, "dwarf5.wasm"), ErrDebugFileMismatch},
		"other code":              {read(t, "stripped-no-id.wasm"), read(t, "other-build.wasm"), ErrDebugFileMismatch},
		"other ranges":            {read(t, "stripped.wasm"), read(t, "other-build-debug-only.wasm"), ErrDebugFileMismatch},
		"same ID, other code":     {read(t, "optimized.wasm"), read(t, "dwarf4.wasm"), ErrDebugFileMismatch},
		"ranges before wasm-opt":  {read(t, "optimized.wasm"), read(t, "debug-only.wasm"), ErrDebugFileMismatch},
		"zeroed":                  {read(t, "dwarf-ruined-by-wasm-opt.wasm"), nil, ErrRuinedDWARF},
		"zeroed, in a debug file": {read(t, "optimized.wasm"), read(t, "dwarf-ruined-by-wasm-opt.wasm"), ErrRuinedDWARF},
		"stale":                   {stale, nil, ErrRuinedDWARF},
		"no DWARF":                {read(t, "stripped.wasm"), read(t, "stripped.wasm"), errNoDWARF},
		"no module":               {read(t, "stripped.wasm"), []byte("<html>"), wasmmap.ErrFormat},
	} {
		t.Run(name, func(t *testing.T) {
			var opts []Option
			if c.debug != nil {
				opts = append(opts, DebugFile(given(c.debug)))
			}
			m := open(t, c.module, opts...)
			leaf, _ := m.wasm.Func(leafIndex)
			if _, err := m.Resolve(nil, uint64(leaf.Start)); !errors.Is(err, c.want) && c.want != errNoDWARF {
				t.Errorf("got %v, want %v", err, c.want)
			}
			wantProblems(t, m, c.want)

			m = open(t, c.module, append(opts, SymbolMap(wasmmap.SymbolMapFromBytes(read(t, "dwarf4.symbols"))))...)
			middle, _ := m.wasm.Func(middleIndex)
			var offsets []uint64
			for i := range middle.Body {
				offsets = append(offsets, uint64(middle.Start)+uint64(i))
				equal(t, resolve(t, m, offsets[i]), []symbolize.Frame{{Function: middleName, Entry: offsets[0], Source: "symbolmap"}})
			}
			resolvertest.Check(t, m, offsets, nil)
			resolvertest.CheckNoAllocs(t, m, offsets)
		})
	}
}

func TestOwnDWARFAnswersBesideAWrongFile(t *testing.T) {
	m := open(t, read(t, "dwarf4.wasm"), DebugFile(given(read(t, "other-build.wasm"))))
	equal(t, resolve(t, m, trapAt), trapFrames(t, leafStart))
	wantProblems(t, m, ErrDebugFileMismatch)
}

func TestOneFunctionOutOfPlace(t *testing.T) {
	// Move the border between the first two bodies by a byte.
	module := read(t, "dwarf4.wasm")
	module[leafStart] = module[leafStart-1] - 1
	module[middleStart-1]++
	m := open(t, module)
	equal(t, resolve(t, m, runCall)[0].Source, "dwarf")
	equal(t, resolve(t, m, trapAt)[0].Source, "name")
	wantProblems(t, m, ErrRuinedDWARF)
}

func TestDamagedDWARFIsNotBlamedOnWasmOpt(t *testing.T) {
	module := read(t, "dwarf4.wasm")
	const versionAt = len(".debug_info") + 4
	module[bytes.Index(module, []byte(".debug_info"))+versionAt] = 99
	m := open(t, module)
	equal(t, resolve(t, m, middleCall)[0].Function, middleName)
	problems := m.Problems()
	if _, ok := errors.AsType[*symbolize.DamageError](errors.Join(problems...)); !ok || len(problems) != 1 {
		t.Errorf("problems %v, want the damage", problems)
	}
}
