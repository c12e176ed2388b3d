package damage

import (
	"bytes"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A region is a part of a file that starts with something worth damaging.
type region struct{ Start, Size int }

// regionsOf finds the headers and sections of a sound file with readers that
// are not ours.
func regionsOf(data []byte) (regions []region) {
	add := func(start, size uint64) {
		if size > 0 && start < uint64(len(data)) {
			regions = append(regions, region{int(start), int(min(size, uint64(len(data))-start))})
		}
	}
	addMachO := func(f *macho.File, base uint64) {
		for range 3 {
			add(base, 32+uint64(f.Cmdsz))
		}
		for _, s := range f.Sections {
			add(base+uint64(s.Offset), s.Size)
		}
		if s := f.Segment("__LINKEDIT"); s != nil {
			add(base+s.Offset, s.Filesz)
			add(base+s.Offset, min(s.Filesz, 1024))
		}
	}
	add(0, 128)
	r := bytes.NewReader(data)
	if f, err := elf.NewFile(r); err == nil {
		add(52, 56*uint64(len(f.Progs)))
		table := uint64(f.ByteOrder.Uint32(data[32:]))
		if f.Class == elf.ELFCLASS64 {
			table = f.ByteOrder.Uint64(data[40:])
		}
		for i, s := range f.Sections {
			if s.Type != elf.SHT_NOBITS && (s.Flags&elf.SHF_ALLOC == 0 || s.Type != elf.SHT_PROGBITS || strings.Contains(s.Name, "go") || len(f.Sections) < 16 || i%4 == 0) {
				add(s.Offset, s.FileSize)
			}
			if i%6 == 0 {
				add(table, 64*uint64(len(f.Sections)))
			}
		}
	} else if f, err := macho.NewFile(r); err == nil {
		addMachO(f, 0)
	} else if fat, err := macho.NewFatFile(r); err == nil {
		for _, arch := range fat.Arches {
			add(0, 8+20*uint64(len(fat.Arches)))
			addMachO(arch.File, uint64(arch.Offset))
		}
	} else if f, err := pe.NewFile(r); err == nil && bytes.HasPrefix(data, []byte("MZ")) {
		for range 3 {
			add(uint64(binary.LittleEndian.Uint32(data[60:])), 264+40*uint64(len(f.Sections)))
		}
		add(uint64(f.PointerToSymbolTable), 18*uint64(f.NumberOfSymbols))
		for _, s := range f.Sections {
			add(uint64(s.Offset), uint64(min(s.Size, s.VirtualSize)))
		}
	} else if bytes.HasPrefix(data, []byte("\x00asm")) {
		for at := uint64(8); at+1 < uint64(len(data)); {
			size, n := binary.Uvarint(data[at+1:])
			add(at, 1+uint64(n)+size)
			at += 1 + uint64(n) + size
		}
	} else {
		add(0, uint64(len(data)))
		add(0, uint64(len(data)))
	}
	return regions
}

// A mutator damages one copy of a file.
type mutator struct {
	*rand.Rand
	data    []byte
	regions []region
}

// mutate damages data in one to four places, and says how.
func mutate(rng *rand.Rand, data []byte, regions []region) (damaged []byte, how string) {
	m := &mutator{rng, data, regions}
	kinds := []func(int) string{
		m.flip, m.flip, m.field, m.field, m.field, m.field, m.leb128, m.leb128, m.number,
		m.cut, m.fill, m.overwrite, m.repeat, m.remove, m.swap,
	}
	var steps []string
	for n := 1 + rng.IntN(2)*rng.IntN(4); n > 0 && len(m.data) > 0; n-- {
		at := m.place()
		steps = append(steps, fmt.Sprintf("%s at %#x", pick(rng, kinds...)(at), at))
	}
	return m.data, strings.Join(steps, ", ")
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

// place is near the start of a region, within one, or anywhere.
func (m *mutator) place() int {
	r := pick(m.Rand, m.regions...)
	switch m.IntN(5) {
	case 0:
		r = region{0, len(m.data)}
	case 1, 2:
		r.Size = min(r.Size, 64)
	}
	return (r.Start + m.IntN(r.Size)) % len(m.data)
}

func (m *mutator) block(at int) []byte {
	return m.data[at:min(at+1+m.IntN(1<<m.IntN(14)), len(m.data))]
}

// boundary returns a value at which a count, size or offset tends to go wrong.
func (m *mutator) boundary(bits int, old uint64) uint64 {
	top := uint64(1) << (bits - 1)
	near := uint64(m.IntN(3) - 1)
	return pick(m.Rand, 0, 1, top+near, 2*top-1, 2*top-uint64(2+m.IntN(16)), uint64(len(m.data))+near,
		1<<m.IntN(bits)+near, 1<<m.IntN(min(bits, 32)), old+1, old-1, old*2, old<<8)
}

func (m *mutator) flip(at int) string {
	block, n := m.block(at), 1+m.IntN(2)*m.IntN(16)
	for i := range n {
		block[min(i, 1)*m.IntN(len(block))] ^= 1 << m.IntN(8)
	}
	return fmt.Sprintf("%d flipped bits", n)
}

func (m *mutator) field(at int) string {
	size := pick(m.Rand, 1, 2, 4, 4, 4, 8, 8)
	if m.IntN(4) > 0 { // DWARF aligns nothing
		at &^= size - 1
	}
	field := m.data[at:min(at+size, len(m.data))]
	var word [8]byte
	copy(word[:], field)
	binary.LittleEndian.PutUint64(word[:], m.boundary(8*size, binary.LittleEndian.Uint64(word[:])))
	if copy(field, word[:]); m.IntN(4) == 0 {
		slices.Reverse(field)
	}
	return fmt.Sprintf("the field %x", field)
}

func (m *mutator) leb128(at int) string {
	old, _ := binary.Uvarint(m.data[at:])
	value := binary.AppendUvarint(nil, m.boundary(pick(m.Rand, 32, 64), old))
	if m.IntN(8) == 0 {
		value = append(bytes.Repeat([]byte{0xff}, 9+m.IntN(8)), 0x7f)
	}
	copy(m.data[at:], value)
	return fmt.Sprintf("the LEB128 %x", value)
}

// number replaces the next run of digits, for the formats that are text.
func (m *mutator) number(at int) string {
	at += max(bytes.IndexAny(m.block(at), "0123456789"), 0)
	end := len(m.data) - len(bytes.TrimLeft(m.data[at:], "0123456789abcdef"))
	text := fmt.Sprintf(pick(m.Rand, "%d", "%x", "-%d", "%d999"), m.boundary(pick(m.Rand, 32, 64), 0))
	m.data = slices.Replace(m.data, at, end, []byte(text)...)
	return "the number " + text
}

func (m *mutator) cut(at int) string {
	m.data = m.data[:at]
	return "a cut"
}

func (m *mutator) fill(at int) string {
	block, with := m.block(at), pick[byte](m.Rand, 0, 0, 0xff, 0x80, m.data[at])
	for i := range block {
		block[i] = with
	}
	return fmt.Sprintf("%d bytes of %#x", len(block), with)
}

func (m *mutator) overwrite(at int) string {
	from := m.place()
	return fmt.Sprintf("a copy of %d bytes from %#x", copy(m.data[at:], m.block(from)), from)
}

func (m *mutator) repeat(at int) string {
	block, times := m.block(at), pick(m.Rand, 1, 1, 2, 300)
	m.data = slices.Insert(m.data, at, bytes.Repeat(block, times)...)
	return fmt.Sprintf("%d bytes repeated %d times", len(block), times)
}

func (m *mutator) remove(at int) string {
	size := len(m.block(at))
	m.data = slices.Delete(m.data, at, at+size)
	return fmt.Sprintf("%d bytes removed", size)
}

func (m *mutator) swap(at int) string {
	other := m.place()
	kept := bytes.Clone(m.block(at))
	size := copy(m.data[at:at+len(kept)], m.data[other:])
	copy(m.data[other:], kept[:size])
	return fmt.Sprintf("%d bytes swapped with %#x", size, other)
}
