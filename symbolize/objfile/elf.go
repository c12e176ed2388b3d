package objfile

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"io"
	"strings"
	"sync"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

type elfFile struct {
	*elffile.File
	memory *meter.Meter
	// These are for a relocatable file.
	relocations func() map[int]*elffile.Section
	symbolTable once.Cell[*elffile.SymbolTable]
}

func (f *File) openELF(r io.ReaderAt, size int64) (Container, error) {
	elf, err := elffile.Open(r, size)
	if err == elffile.ErrNotELF {
		return nil, ErrFormat
	} else if err != nil {
		return nil, err
	}
	f.memory.Add(meter.Slice(elf.Sections), elf.NamesSize, meter.Slice(elf.Segments))
	elf.Decompress = f.inflated.Open
	if elf.Type == elffile.Relocatable {
		elf.Place(f.sectionAddrs)
	}
	return &elfFile{File: elf, memory: &f.memory, relocations: sync.OnceValue(elf.RelocationTables)}, nil
}

func (m *elfFile) buildID() ([]byte, error) {
	id, err := elfnote.BuildID(m.File, m.Size)
	if err == elfnote.ErrNoBuildID {
		return nil, nil
	}
	return id, err
}

func (m *elfFile) byteOrder() binary.ByteOrder { return m.ByteOrder() }

func (m *elfFile) Identity() (debugfind.Identity, error) {
	id := debugfind.Identity{Format: "ELF", Arch: m.Arch(), BigEndian: m.BigEndian}
	var err error
	id.BuildID, err = m.buildID()
	id.CodeID = hex.EncodeToString(id.BuildID)
	id.GoBuildID, _ = elfnote.GoBuildID(m.File, m.Size) // the same notes, so the same error
	if id.BuildID == nil && err == nil {
		id.BreakpadID, err = m.codeHash()
	}
	return id, err
}

// codeHash returns Breakpad's debug ID for a file without a build ID, which is
// the first page of its code folded into 16 bytes.
func (m *elfFile) codeHash() (string, error) {
	text := m.File.Section(".text")
	if text == nil || text.Size == 0 {
		return "", nil
	}
	code, err := section.Load(text.Name, m.File, m.Size, text.Offset, min(text.Size, 4096))
	if err != nil {
		return "", err
	}
	folded := make([]byte, 16)
	for i, b := range code {
		folded[i%len(folded)] ^= b
	}
	return debugfind.Identity{BuildID: folded, BigEndian: m.BigEndian}.DebugID(), nil
}

func (m *elfFile) Providers() []Provider {
	_, _, mayBeGo := m.GoSections()
	return nativeProviders(mayBeGo, symtab.DynamicSource)
}

func (m *elfFile) checkWhole() error {
	for _, s := range m.Sections {
		if size := uint64(m.Size); s.Type != elffile.SectionNoBits && s.Type != 0 && s.Size > size-min(size, s.Offset) {
			return &symbolize.DamageError{Section: s.Name, Offset: size - min(size, s.Offset), Cause: "the file is cut short"}
		}
	}
	return nil
}

func (m *elfFile) hasSection(name string) bool { return m.find(name) >= 0 }

// find takes the last debug section of a name. In a .dwo file gcc puts each type
// in a section of its own before the unit, and elsewhere in a group.
func (m *elfFile) find(name string) (index int) {
	index = -1
	for i := range m.Sections {
		s := &m.Sections[i]
		switch {
		case s.Type == elffile.SectionNoBits || !isSection(s.Name, name):
		case !strings.HasPrefix(name, ".debug_"):
			return i
		case s.Flags&elffile.FlagGroup == 0:
			index = i
		}
	}
	return index
}

func (m *elfFile) symbolCount() uint64 {
	if !m.HasSymbols(elffile.SectionSymbols) {
		return 0
	}
	return m.SectionOfType(elffile.SectionSymbols).Size / uint64(8+2*m.WordSize)
}

func (m *elfFile) symbols(context.Context, native) (*symtab.Table, error) {
	return symtab.Static(m.File, m.Size)
}
func (m *elfFile) exports(context.Context) (*symtab.Table, error) {
	return symtab.Dynamic(m.File, m.Size)
}

func (m *elfFile) goTable(ctx context.Context) (*pclntab.Table, error) {
	bound, release := m.Under(ctx)
	defer release()
	return pclntab.FromELF(bound, m.Size)
}

func (m *elfFile) missReason(hasSymbols bool) symbolize.Miss {
	switch {
	case hasSymbols:
		return symbolize.ErrBetweenSymbols
	case m.hasSection(debugLinkSection):
		return symbolize.ErrNoDebugFile
	}
	return symbolize.ErrStripped
}
