package elffile

import (
	"io"
	"math"

	"github.com/symkit/symkit/internal/section"
)

// Tags of the dynamic segment.
const (
	tagPLTSize         = 2
	tagHash            = 4
	tagStrings         = 5
	tagSymbols         = 6
	tagRela            = 7
	tagRelaSize        = 8
	tagStringsSize     = 10
	tagRel             = 17
	tagRelSize         = 18
	tagPLTKind         = 20
	tagPLT             = 23
	tagAndroidRel      = 0x6000000f
	tagAndroidRelSize  = 0x60000010
	tagAndroidRela     = 0x60000011
	tagAndroidRelaSize = 0x60000012
	tagGNUHash         = 0x6ffffef5
	tagVersions        = 0x6ffffff0
)

func (f *File) segmentOfType(kind uint32) *Segment {
	for i := range f.Segments {
		if s := &f.Segments[i]; s.Type == kind && s.FileSize > 0 {
			return s
		}
	}
	return nil
}

// SegmentContents returns the bytes that the file holds for s.
func (f *File) SegmentContents(name string, s *Segment) (*io.SectionReader, error) {
	return f.extent(name, s.Offset, s.FileSize)
}

// Memory returns what is loaded from addr to the end of its segment, before
// relocation. It needs no section headers.
func (f *File) Memory(name string, addr uint64) (*section.Section, error) {
	if f.hollow {
		return f.keptMemory(name, addr)
	}
	for _, s := range f.Segments {
		if within := addr - s.Addr; s.Type == SegmentLoad && addr >= s.Addr && within < s.FileSize {
			r, err := f.extent(name, s.Offset+within, s.FileSize-within)
			if err != nil {
				return nil, err
			}
			return section.New(name, r), nil
		}
	}
	return nil, f.whole(name).Damage(0, "the file holds nothing for its address %#x", addr)
}

// MemoryBytes reads the size bytes that are loaded at addr.
func (f *File) MemoryBytes(name string, addr, size uint64) ([]byte, error) {
	s, err := f.Memory(name, addr)
	if err != nil {
		return nil, err
	}
	return s.Bytes(0, size)
}

func (f *File) dynamicTags() (map[uint64]uint64, error) {
	s := f.segmentOfType(SegmentDynamic)
	if s == nil {
		return nil, nil
	}
	const name = "dynamic segment"
	r, err := f.SegmentContents(name, s)
	if err != nil {
		return nil, err
	}
	data, err := section.New(name, r).All()
	tags := make(map[uint64]uint64)
	c := f.Cursor(data)
	for tag := f.Word(&c); tag != 0; tag = f.Word(&c) {
		value := f.Word(&c)
		if tag <= tagPLT || tag >= tagAndroidRel && tag <= tagAndroidRelaSize || tag == tagGNUHash || tag == tagVersions {
			tags[tag] = value
		}
	}
	return tags, err
}

// readDynamic finds the dynamic symbols as the loader does, for a file that
// has lost its section headers.
func (t *SymbolTable) readDynamic() error {
	f := t.file
	tags, err := f.dynamicTags()
	if err != nil || tags[tagSymbols] == 0 {
		return err
	}
	count, err := f.countDynamicSymbols(tags)
	if err != nil {
		return err
	}
	names, err := f.Memory(".dynstr", tags[tagStrings])
	if err != nil {
		return err
	}
	if names, err = names.Slice(0, tags[tagStringsSize]); err != nil {
		return err
	}
	t.Names = section.NewCache(names)
	if t.records, err = f.MemoryBytes(".dynsym", tags[tagSymbols], count*f.symbolSize()); err == nil && tags[tagVersions] != 0 {
		t.versions, err = f.MemoryBytes(".gnu.version", tags[tagVersions], 2*count)
	}
	return err
}

// countDynamicSymbols asks a hash table, since no tag has the number.
func (f *File) countDynamicSymbols(tags map[uint64]uint64) (uint64, error) {
	if tags[tagGNUHash] == 0 {
		header, err := f.MemoryBytes(".hash", tags[tagHash], 16)
		c := f.Cursor(header)
		buckets, count := c.U32(), uint64(c.U32())
		if f.Machine == S390 && buckets == 0 { // the high half: its ABI has words of 8 bytes here
			count = min(c.U64(), math.MaxUint32)
		}
		return count, err
	}
	s, err := f.Memory(".gnu.hash", tags[tagGNUHash])
	if err != nil {
		return 0, err
	}
	var w section.Window
	word := func(offset uint64) uint64 {
		data, failed := w.Read(s, offset, 4, 16<<10)
		if offset > uint64(f.Account().WorkLimit()) { // a hole in the file has no end of a chain
			failed = section.Exceeded(s.Name, offset, f.Account().OutOfWork())
		}
		if failed != nil {
			err = failed
		}
		c := f.Cursor(data)
		return uint64(c.U32())
	}
	buckets, unhashed := word(0), word(4)
	start := 16 + word(8)*uint64(f.WordSize)
	var last uint64
	for i := uint64(0); i < buckets && err == nil; i++ {
		last = max(last, word(start+4*i))
	}
	if last < unhashed || err != nil {
		return unhashed, err
	}
	for word(start+4*(buckets+last-unhashed))&1 == 0 && err == nil { // the low bit ends a chain
		last++
	}
	return last + 1, err
}
