package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/gdbjit"
)

// The process chooses what it maps, and so how much there is to search.
const (
	maxLists       = 4
	maxFiles       = 4096
	maxSymbolTable = 256 << 20 // of one file, with the names
	maxSearched    = 4 << 30   // of all tables, while the Space lasts
)

// jitObjects resolves from the lists of GDB's JIT interface. They are looked for
// at the first address that is in no ELF file.
type jitObjects struct {
	process *process
	current atomic.Pointer[jitLists] // nil before that
	skipped problems.List

	mu          once.Lock
	descriptors map[*file]*descriptor // of the files searched, nil where there is none
	searched    uint64
	lists       []*jitList // ahead of current, if a context ended the reading
	mem         processMemory
}

// jitLists is the outcome of one reading. It never changes.
type jitLists struct {
	all      []*jitList
	failure  error // why some code may be missing
	searched int   // files
}

type jitList struct {
	*gdbjit.Reader
	file *file
	addr uint64 // of its descriptor
}

// A descriptor is the head of a list, as a file defines it. Its addresses count
// from where the first byte of the file is loaded.
type descriptor struct {
	addr                       uint64
	segmentAddr, segmentOffset uint64         // of the segment that has it
	layout                     gdbjit.Process // without Memory and Descriptor
}

// processMemory is open only during a reading, so a Space has nothing to close.
type processMemory struct {
	ctx  context.Context
	file io.ReaderAt
}

func (m *processMemory) ReadAt(p []byte, addr int64) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	return m.file.ReadAt(p, addr)
}

func (j *jitObjects) resolve(ctx context.Context, dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	if r := j.process.space.view.Load().find(addr); r != nil && r.file != nil && r.file.identify().err == nil {
		return dst, symbolize.ErrNotFound
	}
	if j.current.Load() == nil {
		if err := j.read(ctx, false); err != nil {
			return dst, err
		}
	}
	lists := j.current.Load()
	for _, list := range lists.all {
		if frames, err := list.Resolve(dst, addr); err == nil {
			return frames, nil
		}
	}
	if lists.failure != nil {
		return dst, lists.failure
	}
	return dst, symbolize.ErrNotFound
}

func (j *jitObjects) refresh(ctx context.Context) {
	if j.current.Load() != nil {
		j.read(ctx, true)
	}
}

// read brings the lists up to date. Its error is that of ctx.
func (j *jitObjects) read(ctx context.Context, again bool) error {
	if err := j.mu.Lock(ctx); err != nil {
		return err
	}
	defer j.mu.Unlock()
	if j.current.Load() != nil && !again {
		return nil
	}
	if err := j.findLists(ctx); err != nil {
		return err
	}
	failure := j.readLists(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	j.current.Store(&jitLists{all: j.lists, failure: failure, searched: len(j.descriptors)})
	return nil
}

func (j *jitObjects) readLists(ctx context.Context) (failure error) {
	if len(j.lists) == 0 {
		return nil
	}
	p := j.process
	mem, err := os.Open(filepath.Join(p.place.Load().dir, "mem"))
	if err != nil {
		return fmt.Errorf("the code listed through GDB's JIT interface: %w", p.failed(err))
	}
	defer mem.Close()
	// The file stays with the process that had the PID when it was opened.
	if _, err := p.check(); err != nil {
		return err
	}
	j.mem = processMemory{ctx, mem}
	defer func() { j.mem = processMemory{} }()
	for _, list := range j.lists {
		if err := list.Refresh(); err != nil && failure == nil {
			failure = fmt.Errorf("GDB's JIT interface: %w", err)
		}
	}
	return failure
}

// findLists keeps the lists of the files that are still mapped, and adds those of
// new ones. Its error is that of ctx.
func (j *jitObjects) findLists(ctx context.Context) error {
	v := j.process.space.view.Load()
	if j.descriptors == nil {
		j.descriptors = map[*file]*descriptor{}
	}
	for f := range j.descriptors {
		if v.files[f.fileID] != f {
			delete(j.descriptors, f)
		}
	}
	for _, r := range v.regions {
		if _, done := j.descriptors[r.file]; done || r.file == nil || !r.Executable {
			continue
		}
		if len(j.descriptors) == maxFiles {
			j.skipped.Add(fmt.Errorf("looking for GDB's JIT interface: the process has more libraries than the limit of %d", maxFiles))
			break
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		j.search(r.file)
	}
	var lists []*jitList
	for i := range v.regions {
		r := &v.regions[i]
		d := j.descriptors[r.file]
		addr, ok := d.place(v, r)
		if !ok {
			continue
		}
		if len(lists) == maxLists {
			j.skipped.Add(fmt.Errorf("GDB's JIT interface: the process has more lists than the limit of %d", maxLists))
			break
		}
		lists = append(lists, j.listAt(addr, r.file, d))
	}
	j.lists = lists
	return nil
}

func (j *jitObjects) listAt(addr uint64, f *file, d *descriptor) *jitList {
	if i := slices.IndexFunc(j.lists, func(l *jitList) bool { return l.addr == addr && l.file == f }); i >= 0 {
		return j.lists[i]
	}
	layout := d.layout
	layout.Memory, layout.Descriptor = &j.mem, addr
	return &jitList{Reader: gdbjit.NewBoundedReader(layout), file: f, addr: addr}
}

// place returns the descriptor's address in the process, if r is the first region of
// a loaded copy of its file. A JIT may also map its own library whole, to read it.
func (d *descriptor) place(v *view, r *region) (addr uint64, ok bool) {
	if d == nil || r.Offset != 0 {
		return 0, false
	}
	segment := r.Start + d.segmentAddr
	data := v.find(segment)
	ok = data != nil && data.file == r.file && data.offsetOf(segment) == d.segmentOffset && (data != r || r.Executable)
	return r.Start + d.addr, ok
}

// search notes whether a file defines a descriptor. It does not go through the
// store, which would look for the debug file of every library in the process.
func (j *jitObjects) search(f *file) {
	d, err := j.readDescriptor(f.fileID)
	if err != nil && err != elffile.ErrNotELF {
		j.skipped.Add(fmt.Errorf("looking for GDB's JIT interface in %q: %w", f.path, err))
	}
	if !errors.Is(err, syscall.EMFILE) { // which may pass
		j.descriptors[f] = d
	}
}

// readDescriptor takes a file that is out of reach as having none. Most of those
// are the memory files of a JIT.
func (j *jitObjects) readDescriptor(id fileID) (*descriptor, error) {
	if id.path == vdsoName {
		return nil, nil
	}
	for _, at := range j.process.sources(id) {
		r, info, err := at.Open()
		if errors.Is(err, syscall.EMFILE) {
			return nil, err
		} else if err != nil {
			continue
		}
		defer r.Close()
		if id.inode == 0 || isFile(r, info, id.device, id.inode) {
			return j.findDescriptor(r, info.Size())
		}
	}
	return nil, nil
}

// findDescriptor makes one pass over the symbols, which costs less than an index.
func (j *jitObjects) findDescriptor(r io.ReaderAt, size int64) (*descriptor, error) {
	f, err := elffile.Open(r, size)
	if err != nil {
		return nil, err
	}
	for _, kind := range []uint32{elffile.SectionDynamicSymbols, elffile.SectionSymbols} {
		if err := j.afford(f, kind); err != nil {
			return nil, err
		}
		table, err := f.Symbols(kind)
		if err != nil {
			return nil, err
		}
		for i := range table.Len() {
			// It has two numbers and two pointers, and on Android some more.
			s := table.At(i)
			if !s.Defined || s.Type != elffile.SymbolObject || s.Size < uint64(8+2*f.WordSize) || s.Size > 64 {
				continue
			}
			name, err := table.Names.String(uint64(s.Name))
			if err != nil {
				return nil, err
			}
			if name, _, _ = strings.Cut(name, "@"); name == gdbjit.DescriptorSymbol {
				return newDescriptor(f, s.Addr), nil
			}
		}
	}
	return nil, nil
}

// newDescriptor returns nil if nothing is loaded at addr.
func newDescriptor(f *elffile.File, addr uint64) *descriptor {
	loaded := slices.DeleteFunc(slices.Clone(f.Segments), func(s elffile.Segment) bool { return s.Type != elffile.SegmentLoad })
	i := slices.IndexFunc(loaded, func(s elffile.Segment) bool { return addr-s.Addr < s.MemSize })
	if i < 0 {
		return nil
	}
	start := loaded[0].Addr - loaded[0].Offset
	return &descriptor{
		addr: addr - start, segmentAddr: loaded[i].Addr - start, segmentOffset: loaded[i].Offset,
		layout: gdbjit.Process{WordSize: f.WordSize, ByteOrder: f.ByteOrder(), Packed: f.Machine == elffile.I386},
	}
}

// afford counts a table and its names against the limits.
func (j *jitObjects) afford(f *elffile.File, kind uint32) error {
	if !f.HasSymbols(kind) {
		return nil
	}
	size := uint64(f.Size) // where there are no section headers to tell
	if s := f.SectionOfType(kind); s != nil && uint64(s.Link) < uint64(len(f.Sections)) {
		size = min(s.Size, size) + min(f.Sections[s.Link].Size, size)
	}
	if size > maxSymbolTable || j.searched+size > maxSearched {
		return errors.New("its symbols are over the limit of 256 MiB for a file, or 4 GiB for a process")
	}
	j.searched += size
	return nil
}

func (j *jitObjects) memory() (total int64) {
	lists := j.current.Load()
	if lists == nil {
		return 0
	}
	for _, list := range lists.all {
		total += list.Memory()
	}
	return total + int64(lists.searched*meter.MapEntry)
}

var errQuietJulia = errors.New("this Julia has listed no code: it does so only with ENABLE_GDBLISTENER=1 in its environment")

func (j *jitObjects) problems() []error {
	all := j.skipped.All()
	lists := j.current.Load()
	if lists == nil {
		return all
	}
	listed := 0
	for _, list := range lists.all {
		all = append(all, list.Problems()...)
		listed += list.Map().Len()
	}
	switch {
	case lists.failure != nil:
		all = append(all, lists.failure)
	case listed == 0 && slices.ContainsFunc(j.process.space.view.Load().regions, isJulia):
		all = append(all, errQuietJulia)
	}
	return all
}

func isJulia(r region) bool { return strings.HasPrefix(path.Base(r.Path), "libjulia-codegen.") }
