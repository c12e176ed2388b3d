package elffile

// Segment types and flags.
const (
	SegmentLoad    = 1
	SegmentDynamic = 2
	SegmentNote    = 4

	SegmentExecutable = 0x1
	SegmentWritable   = 0x2
)

// A Segment is a program header.
type Segment struct {
	Type, Flags uint32
	Offset      uint64
	Addr        uint64
	FileSize    uint64
	MemSize     uint64
	Align       uint64
}

func (f *File) readSegments(t table) error {
	if t.count == 0 {
		return nil
	}
	data, err := f.readTable("program header table", t, 8+6*f.WordSize)
	if err != nil {
		return err
	}
	f.Segments = make([]Segment, t.count)
	for i := range f.Segments {
		s, c := &f.Segments[i], f.Cursor(data[uint64(i)*t.stride:])
		s.Type = c.U32()
		if f.WordSize == 8 {
			s.Flags = c.U32()
		}
		s.Offset, s.Addr = f.Word(&c), f.Word(&c)
		f.Word(&c) // physical address
		s.FileSize, s.MemSize = f.Word(&c), f.Word(&c)
		if f.WordSize == 4 {
			s.Flags = c.U32()
		}
		s.Align = f.Word(&c)
	}
	return nil
}

// OffsetOf returns the file offset of addr, given the loaded segments.
func OffsetOf(loaded []Segment, addr uint64) (offset uint64, ok bool) {
	for _, s := range loaded {
		if addr >= s.Addr && addr-s.Addr < s.FileSize {
			return s.Offset + addr - s.Addr, true
		}
	}
	return 0, false
}
