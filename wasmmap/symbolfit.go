package wasmmap

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/symkit/symkit/wasmmap/internal/symbolmaps"
)

// fit compares the map with the little that a stripped module still tells: how
// many functions it has, and the names of its imports and exports.
func (t *symbolTable) fit(m *Module) symbolmaps.Fit {
	imported, err := m.ImportedFuncs()
	if err != nil || len(t.entries) == 0 {
		return symbolmaps.Fit{}
	}
	code := m.codeTable()
	counted := code.damage == nil && m.standard[codeSection].start != 0
	functions := uint64(imported) + uint64(len(code.bodies))
	last := t.entries[len(t.entries)-1]
	listed := uint64(last.index) + 1
	countDiffers := symbolmaps.Fit{Misfit: fmt.Sprintf("it has %d functions and the module has %d", listed, functions)}
	// Tools list every function. A map with gaps was never meant to be whole.
	short := counted && listed < functions && listed == uint64(len(t.entries))

	v := t.compareNames(m, listed)
	switch {
	case counted && listed > functions:
		return countDiffers
	// An export may have the name of some other function, but seldom does.
	case v.moved*4 > v.agreed, v.moved > 0 && short:
		return symbolmaps.Fit{Misfit: v.firstMoved}
	case !short || t.damage != nil || t.skipped > 0: // which has been reported
		return symbolmaps.Fit{}
	}
	cut := symbolmaps.Fit{End: listed, Cut: t.fault(len(t.text), "it is cut short: it has %d of the module's %d functions", listed, functions)}
	switch {
	case int(last.end) == len(t.text): // no line end says that the last name is whole
		cut.End--
		return cut
	case v.beyond > 0 && !isObject(t.text): // a whole map of another build would have those names
		return cut
	}
	return countDiffers
}

// A nameVote counts the module's imports and exports by where a map has their names.
type nameVote struct {
	agreed     int // at their own index
	moved      int // only at another
	beyond     int // nowhere, and their index is past its end
	firstMoved string
}

func (t *symbolTable) compareNames(m *Module, listed uint64) (v nameVote) {
	const maxMinified, maxCompared = 2, 1024
	missing := map[string]FuncIndex{}
	exports, imports := m.exportTable(), m.importTable().funcs
	for _, e := range exports.entries {
		name := exports.text[e.start:e.end]
		if uint64(e.index) < uint64(len(imports)) {
			name = imports[e.index].name
		}
		// Toolchains add underscores, and wrap functions: _start.command_export, legalstub$f.
		name = bytes.TrimLeft(name, "_")
		own := t.find(uint64(e.index))
		switch {
		case len(name) <= maxMinified || len(name) > maxCompared:
		case strings.Contains(own, string(name)):
			v.agreed++
		case own != "" || uint64(e.index) >= listed:
			missing[string(name)] = e.index
		}
	}
	for i := 0; i < len(t.entries) && len(missing) > 0; i++ {
		e := t.entries[i]
		name := bytes.TrimLeft(bytes.TrimSpace(t.text[e.start:e.end]), "_")
		index, ok := missing[string(name)]
		if !ok {
			continue
		}
		if v.moved == 0 {
			v.firstMoved = fmt.Sprintf("%.100q is function %d in it and %d in the module", name, e.index, index)
		}
		v.moved++
		delete(missing, string(name))
	}
	for _, index := range missing {
		if uint64(index) >= listed {
			v.beyond++
		}
	}
	return v
}
