package objfile

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sort"

	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/wasmdebug"
)

const wasmMagic = "\x00asm"

// A wasmFile takes offsets into the code section for its link-time addresses, as
// DWARF and LLVM do. Its file offsets are module offsets.
type wasmFile struct {
	*wasmmap.Module
	data []byte
	code Segment
}

func (f *File) openWasm(r io.ReaderAt, size int64) (Container, error) {
	m, err := f.readWasm(context.Background(), r, size)
	if err != nil {
		return nil, err
	}
	f.memory.Add(len(m.data))
	return m, nil
}

// readWasm reads a module whole, since its decoders take bytes.
func (f *File) readWasm(ctx context.Context, r io.ReaderAt, size int64) (*wasmFile, error) {
	whole := section.New("WebAssembly module", io.NewSectionReader(section.NewReader(r, f.account), 0, size))
	magic, err := whole.Bytes(0, min(whole.Size, uint64(len(wasmMagic))))
	if err != nil {
		return nil, err
	}
	if string(magic) != wasmMagic {
		return nil, ErrFormat
	}
	m, w := new(wasmFile), section.Window{Context: ctx}
	if m.data, err = w.Read(whole, 0, whole.Size, 0); err != nil {
		return nil, err
	}
	if m.Module, err = wasmmap.NewModule(m.data); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrFormat, err)
	}
	start, _ := m.ModuleOffset(0)
	length := uint64(sort.Search(len(m.data), func(offset int) bool {
		_, inCode := m.ModuleOffset(wasmmap.CodeOffset(offset))
		return !inCode
	}))
	m.code = Segment{MemSize: length, Offset: uint64(start), FileSize: length}
	return m, nil
}

func (m *wasmFile) Identity() (debugfind.Identity, error) {
	id := m.BuildID()
	return debugfind.Identity{Format: "wasm", BuildID: id, CodeID: hex.EncodeToString(id)}, nil
}

func (m *wasmFile) Layout() Layout {
	if m.code.MemSize == 0 { // a debug file without code
		return Layout{}
	}
	return Layout{Segments: []Segment{m.code}}
}

func (m *wasmFile) Section(name string) (*io.SectionReader, error) {
	data := m.CustomSection(name)
	if data == nil {
		return nil, fs.ErrNotExist
	}
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil
}

func (m *wasmFile) hasDWARF() bool { return m.CustomSection(".debug_info") != nil }

func (m *wasmFile) hasLines() bool { return m.hasDWARF() || m.CustomSection("go:buildid") != nil }

func (m *wasmFile) Providers() []Provider {
	return []Provider{{Name: "wasm", HasLines: true, mayLackLines: !m.hasLines(), Open: m.open}}
}

func (m *wasmFile) open(ctx context.Context, t *Target) (_ symbolize.Resolver, err error) {
	var module *wasmdebug.Module
	if !m.hasLines() {
		module, err = m.withDebugFile(ctx, t)
		t.HasLines = module != nil
	}
	if module == nil && (err == nil || err == symbolize.ErrNoDebugFile) {
		module, err = wasmdebug.New(m.data, wasmdebug.Budget(t.file.budget))
	}
	if err != nil {
		return nil, err
	}
	return symbolize.Shift(module, -m.code.Offset), nil
}

// withDebugFile takes only a name from the module's URL. It checks a candidate
// against the code, since wasm-opt changes that and keeps the build ID.
func (m *wasmFile) withDebugFile(ctx context.Context, t *Target) (module *wasmdebug.Module, err error) {
	want, _ := t.Identity()
	req := debugfind.Request{Kind: debugfind.Debug, Name: m.DebugURL(), Identity: want}
	err = t.Find(ctx, req, func(found *debugfind.File) error {
		debug, err := t.file.readWasm(ctx, found.Reader, found.Size)
		if err != nil {
			return err
		}
		if !debug.hasDWARF() {
			return errNoDebugInfo
		}
		read := func() ([]byte, error) { return debug.data, nil }
		candidate, err := wasmdebug.New(m.data, wasmdebug.Budget(t.file.budget), wasmdebug.DebugFile(read))
		if err != nil {
			return err
		}
		for _, problem := range symbolize.Problems(candidate.WithContext(ctx)) {
			if errors.Is(problem, wasmdebug.ErrDebugFileMismatch) || errors.Is(problem, wasmdebug.ErrRuinedDWARF) {
				return fmt.Errorf("%w: %w", ErrMismatch, problem)
			}
		}
		if ctx.Err() == nil {
			module = candidate
		}
		return ctx.Err()
	})
	return module, err
}
