package wasmmap

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/symbolize"
)

// ErrFormat means that bytes are no WebAssembly module.
var ErrFormat = errors.New("not a WebAssembly module")

// A formatError is an [ErrFormat] for a file that may well be sound.
type formatError struct{ cause *symbolize.UnsupportedError }

func newFormatError(feature string) error {
	const versionOffset = 4
	return formatError{&symbolize.UnsupportedError{Section: "header", Offset: versionOffset, Feature: feature}}
}

func (e formatError) Error() string        { return fmt.Sprint(ErrFormat, ": ", e.cause) }
func (e formatError) Is(target error) bool { return target == ErrFormat }
func (e formatError) Unwrap() error        { return e.cause }

// Section IDs.
const (
	customSection = 0
	importSection = 2
	exportSection = 7
	codeSection   = 10
	dataSection   = 11
	sectionIDs    = 14
)

// A Module is a WebAssembly file. Each of its sections is decoded on first
// need, and it is safe for concurrent use.
type Module struct {
	data     []byte
	standard [sectionIDs]moduleSection
	custom   map[string]moduleSection
	damage   error // what ended the list of sections

	imports once.Cell[importTable]
	code    once.Cell[codeTable]
	names   once.Cell[nameSection]
	exports once.Cell[nameTable]
}

type moduleSection struct {
	name    string
	start   ModuleOffset // of the payload; 0 if the section is absent
	payload []byte
}

// NewModule finds the sections in data, which must not change afterwards.
//
// It fails only with [ErrFormat], which for a component or a later version is
// also a [*symbolize.UnsupportedError]. A module that is damaged or cut answers
// from what is readable, and [Module.Problems] tells the rest.
func NewModule(data []byte) (*Module, error) {
	const magic, version, component = "\x00asm", "\x01\x00\x00\x00", "\x01\x00"
	rest, isWasm := bytes.CutPrefix(data, []byte(magic))
	switch {
	case len(data) == 0:
		return nil, fmt.Errorf("%w: it is empty", ErrFormat)
	case !isWasm:
		return nil, fmt.Errorf("%w: it starts with %q", ErrFormat, data[:min(len(data), 4)])
	case len(rest) < len(version):
		return nil, fmt.Errorf("%w: it is cut short", ErrFormat)
	case string(rest[2:4]) == component:
		return nil, newFormatError("a component, whose modules must be taken out first,")
	case string(rest[:4]) != version:
		return nil, newFormatError(fmt.Sprintf("version % x", rest[:4]))
	}
	m := &Module{data: data, custom: make(map[string]moduleSection)}
	m.damage = m.findSections(cursor.Cursor{Data: data, Pos: len(magic + version)})
	return m, nil
}

// maxCustomSections is far above the dozen that DWARF brings.
const maxCustomSections = 1024

// findSections takes them in any order, since Go's linker has its own.
func (m *Module) findSections(c cursor.Cursor) error {
	standardNames := map[byte]string{importSection: "import section", exportSection: "export section", codeSection: "code section", dataSection: "data section"}
	for c.Left() > 0 {
		at, id, size := c.Pos, c.U8(), c.ULEB()
		if c.Short() {
			return &symbolize.DamageError{Section: "module", Offset: uint64(at), Cause: "it is cut short within a section's header"}
		}
		start := c.Pos
		payload := cursor.Cursor{Data: c.Bytes(min(size, uint64(c.Left())))}
		if id == customSection {
			name := payload.Bytes(payload.ULEB())
			if _, seen := m.custom[string(name)]; !seen && !payload.Short() {
				if len(m.custom) == maxCustomSections {
					return &symbolize.DamageError{Section: "module", Offset: uint64(at), Cause: fmt.Sprint("it has more custom sections than the limit of ", maxCustomSections)}
				}
				s := moduleSection{name: string(name), start: ModuleOffset(start + payload.Pos), payload: payload.Data[payload.Pos:]}
				m.custom[s.name] = s
			}
		} else if id < sectionIDs && m.standard[id].start == 0 {
			m.standard[id] = moduleSection{name: standardNames[id], start: ModuleOffset(start), payload: payload.Data}
		}
		if held := uint64(len(payload.Data)); held < size {
			return &symbolize.DamageError{Section: "module", Offset: uint64(at), Cause: fmt.Sprintf("it is cut short: section %d has %d of its %d bytes", id, held, size)}
		}
	}
	return nil
}

func (s *moduleSection) cursor() cursor.Cursor { return cursor.Cursor{Data: s.payload} }

func (s *moduleSection) damage(offset int, format string, args ...any) error {
	return &symbolize.DamageError{Section: s.name, Offset: uint64(offset), Cause: fmt.Sprintf(format, args...)}
}

// each calls read for each item of the list that starts at c, until one fails.
func (s *moduleSection) each(c *cursor.Cursor, item string, read func()) error {
	if s.start == 0 {
		return nil
	}
	at := c.Pos
	for count := c.ULEB(); count > 0 && !c.Short(); count-- {
		at = c.Pos
		read()
	}
	if c.Short() {
		return s.damage(at, "%s is cut short or malformed", item)
	}
	return nil
}

func readIndex(c *cursor.Cursor) FuncIndex {
	index := c.ULEB()
	if index > math.MaxUint32 {
		c.Fail()
	}
	return FuncIndex(index)
}

// CustomSection returns the payload of the first custom section of that name,
// such as ".debug_info", or nil. It is part of the module's bytes.
func (m *Module) CustomSection(name string) []byte { return m.custom[name].payload }

func (m *Module) customString(section string) []byte {
	c := cursor.Cursor{Data: m.CustomSection(section)}
	return c.Bytes(c.ULEB())
}

// BuildID returns the ID that the linker wrote if asked to, or nil. It is a
// weak identity: wasm-opt rewrites all the code and keeps it.
func (m *Module) BuildID() []byte { return bytes.Clone(m.customString("build_id")) }

// DebugURL returns where the module says that its separate DWARF is, or "".
// That is untrusted input, and nothing in this library fetches it.
func (m *Module) DebugURL() string { return string(m.customString("external_debug_info")) }

// SourceMapURL is like [Module.DebugURL] for the source map.
func (m *Module) SourceMapURL() string { return string(m.customString("sourceMappingURL")) }

// Problems decodes the sections that this package knows, and returns the
// damage in them.
func (m *Module) Problems() (problems []error) {
	for _, err := range []error{m.damage, m.importTable().damage, m.codeTable().damage, m.nameSection().damage, m.exportTable().damage} {
		if err != nil {
			problems = append(problems, err)
		}
	}
	return problems
}
