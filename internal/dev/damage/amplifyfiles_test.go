package damage

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"hash/adler32"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// A part is a section of a file that is being made.
type part struct {
	name        string
	data        []byte
	kind        elf.SectionType // SHT_PROGBITS if 0
	flags       elf.SectionFlag
	link, info  string // the names of other sections
	entrySize   uint64
	aliases     int    // how many more headers have the same bytes
	claimedSize uint64 // if not 0, the section lies in a hole after the file
}

// native puts DWARF into an ELF file.
func native(shape func(*generator) debugInfo) func(*generator) *subject {
	return func(g *generator) *subject { return g.object(g.elf(g.packAll(shape(g).sections)...)) }
}

// dataStart is where an ELF file's own bytes are loaded.
const dataStart = 0x4000_0000

// elf returns an executable, or an object file if it has relocations. Section 1 is the code.
func (g *generator) elf(parts ...part) []byte {
	const headersSize = 64 + 2*56
	names := []byte("\x00.text\x00")
	parts = append(slices.Clip(parts), part{name: ".shstrtab", kind: elf.SHT_STRTAB})
	nameAt, number := map[string]int{}, map[string]uint32{}
	for i, p := range parts {
		nameAt[p.name], number[p.name] = len(names), uint32(i+2)
		names = append(names, p.name+"\x00"...)
	}
	parts[len(parts)-1].data = names

	file, kind := make([]byte, headersSize), elf.ET_EXEC
	sections := []elf.Section64{{}, {Name: 1, Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR), Addr: codeStart, Size: codeSize}}
	var aliases []elf.Section64
	for _, p := range parts {
		s := elf.Section64{
			Name: uint32(nameAt[p.name]), Type: uint32(max(p.kind, elf.SHT_PROGBITS)), Flags: uint64(p.flags), Off: uint64(len(file)),
			Size: uint64(len(p.data)), Link: number[p.link], Info: number[p.info], Addralign: 1, Entsize: p.entrySize,
		}
		if p.flags&elf.SHF_ALLOC != 0 {
			s.Addr = dataStart + s.Off
		}
		if p.claimedSize != 0 {
			s.Off, s.Size = 1<<20, p.claimedSize
		}
		if p.kind == elf.SHT_RELA {
			kind = elf.ET_REL
		}
		file = padded(append(file, p.data...))
		sections = append(sections, s)
		aliases = append(aliases, slices.Repeat([]elf.Section64{s}, p.aliases)...)
	}
	header := elf.Header64{
		Type: uint16(kind), Machine: uint16(elf.EM_X86_64), Version: 1, Phoff: 64, Shoff: uint64(len(file)), Ehsize: 64,
		Phentsize: 56, Phnum: 2, Shentsize: 64, Shnum: uint16(len(sections) + len(aliases)), Shstrndx: uint16(len(sections) - 1),
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	copy(file, pack(header, []elf.Prog64{
		{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: codeStart, Memsz: codeSize},
		{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_W), Vaddr: dataStart, Filesz: uint64(len(file)), Memsz: uint64(len(file))},
	}))
	return append(file, pack(sections, aliases)...)
}

func deflated(data []byte) []byte {
	var out bytes.Buffer
	w := zlib.NewWriter(&out)
	w.Write(data)
	w.Close()
	return out.Bytes()
}

var zstdEncoder, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))

func compressedPart(p part, method elf.CompressionType, size uint64, stream []byte) part {
	p.flags |= elf.SHF_COMPRESSED
	p.data = append(pack(elf.Chdr64{Type: uint32(method), Size: size, Addralign: 1}), stream...)
	return p
}

// packAll compresses sections. Some are padded, which defeats a limit on the ratio.
func (g *generator) packAll(parts []part) (packed []part) {
	for _, p := range parts {
		data := g.spoil(p.data)
		method, stream := elf.COMPRESS_ZLIB, []byte(nil)
		if g.oneIn(2) {
			method, stream = elf.COMPRESS_ZSTD, zstdEncoder.EncodeAll(data, nil)
		} else {
			stream = deflated(data)
		}
		if missing := len(data)/256 - len(stream); missing > 0 && (g.full || g.oneIn(2)) {
			const skippableFrame = 0x184d2a50 // and after a zlib stream nothing is read
			stream = slices.Concat(stream, words(skippableFrame, missing), make([]byte, missing))
		}
		packed = append(packed, compressedPart(p, method, uint64(len(data)), stream))
	}
	return packed
}

func (g *generator) zdebug(p part) (name string, data []byte) {
	data = g.spoil(p.data)
	head := binary.BigEndian.AppendUint64([]byte("ZLIB"), uint64(len(data)))
	return strings.Replace(p.name, ".debug_", ".zdebug_", 1), append(head, deflated(data)...)
}

func miniDebugInfo(file []byte) part {
	var out bytes.Buffer
	w, _ := xz.WriterConfig{DictCap: 1 << 16, CheckSum: xz.CRC32}.NewWriter(&out)
	w.Write(file)
	w.Close()
	return part{name: ".gnu_debugdata", data: out.Bytes()}
}

// symbols are a great many equal ones, and some whose names are tails of one string.
func (g *generator) symbols() []part {
	symbol := func(name, i int) []byte {
		return pack(elf.Sym64{Name: uint32(name), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: 1, Value: uint64(codeStart + 4*i), Size: 3})
	}
	text := append([]byte{0}, g.longString()...)
	tails := list(g.count(), func(i int) []byte { return symbol(1+i%(len(text)-2), i) })
	equal := repeat(symbol(pick(g.Rand, 1, len(text)-2), 0), g.bulk(elf.Sym64Size/2))
	return []part{
		{name: ".symtab", kind: elf.SHT_SYMTAB, link: ".strtab", entrySize: elf.Sym64Size, data: slices.Concat(make([]byte, elf.Sym64Size), tails, equal)},
		{name: ".strtab", kind: elf.SHT_STRTAB, data: text},
	}
}

func (g *generator) packedSymbols() *subject { return g.object(g.elf(g.packAll(g.symbols())...)) }

func (g *generator) miniSymbols() *subject {
	return g.object(g.elf(miniDebugInfo(g.elf(g.packAll(g.symbols())...))))
}

func (g *generator) miniDWARF() *subject {
	inner := g.packAll(append(g.anyDWARF().sections, g.symbols()...))
	return g.object(g.elf(append(g.packAll(g.anyDWARF().sections), miniDebugInfo(g.elf(inner...)))...))
}

// relocated has relocations for .debug_info, which write 0
// where the first unit has it already.
func (g *generator) relocated(aliases int) *subject {
	const abbreviationsOffset = 6
	one := pack(elf.Rela64{Off: abbreviationsOffset, Info: elf.R_INFO(0, uint32(elf.R_X86_64_32))})
	table := part{
		name: ".rela.debug_info", kind: elf.SHT_RELA, link: ".symtab", info: ".debug_info", entrySize: uint64(len(one)),
		data: repeat(one, g.bulk(len(one))), aliases: aliases,
	}
	s := g.object(g.elf(g.packAll(slices.Concat(g.anyDWARF().sections, g.symbols(), []part{table}))...))
	s.addrs = append(s.addrs, 0, 4, 8) // an object file's code is laid out anew
	return s
}

func (g *generator) packedRelocations() *subject { return g.relocated(0) }

func (g *generator) aliasedSections() *subject {
	if g.oneIn(3) {
		return g.relocated(g.upTo(500))
	}
	parts := g.packAll(append(g.anyDWARF().sections, g.symbols()...))
	for i := range parts {
		parts[i].aliases = g.upTo(150)
	}
	return g.object(g.elf(parts...))
}

// zstdFrame stores data, which is under 128 KiB, and then runs of 128 KiB of zeros.
func zstdFrame(windowLog int, data []byte, emptyBlocks, runs int) []byte {
	const raw, run, last = 0 << 1, 1 << 1, 1
	block := func(kind, size int) []byte { return words(size<<3 | kind)[:3] }
	return slices.Concat(pack(uint32(0xfd2fb528)), []byte{0, byte(windowLog-10) << 3}, repeat(block(raw, 0), emptyBlocks),
		block(raw, len(data)), data, repeat(append(block(run, 128<<10), 0), runs), block(raw|last, 0))
}

// everySection is a little DWARF with all the sections that a lookup may open.
func everySection() []part {
	var others []part
	for _, name := range []string{"aranges", "ranges", "rnglists", "addr", "str_offsets", "line_str", "types"} {
		others = append(others, debugSection(name))
	}
	return oneFunction(64, nil, others...).sections
}

func (g *generator) hugeWindows() *subject {
	parts := everySection()
	for i, p := range parts {
		runs := g.upTo(2000)
		frame := zstdFrame(17+g.upTo(14), p.data, 0, runs)
		parts[i] = compressedPart(p, elf.COMPRESS_ZSTD, uint64(len(p.data)+runs<<17), frame)
	}
	return g.object(g.elf(parts...))
}

// emptyBlocks puts streams that long give nothing within xz, which stores them
// in almost no room. The same are outside, shorter.
func (g *generator) emptyBlocks() *subject {
	stall := func(parts []part, most int) (stalled []part) {
		for _, p := range parts {
			n, size := g.upTo(most), len(p.data)
			if g.oneIn(2) {
				frames := append(repeat(zstdFrame(17+g.upTo(10), nil, 0, 0), n/4), zstdFrame(17, p.data, n, 0)...)
				stalled = append(stalled, compressedPart(p, elf.COMPRESS_ZSTD, uint64(size), frames))
				continue
			}
			stream := slices.Concat([]byte{0x78, 1}, repeat([]byte{0, 0, 0, 0xff, 0xff}, n), []byte{1}, pack(uint16(size), ^uint16(size)), p.data)
			stalled = append(stalled, compressedPart(p, elf.COMPRESS_ZLIB, uint64(size), binary.BigEndian.AppendUint32(stream, adler32.Checksum(p.data))))
		}
		return stalled
	}
	small := generator{Rand: g.Rand, plain: true}
	inner := g.elf(stall(small.symbols(), 100_000)...)
	return g.object(g.elf(append(stall(everySection(), 1200), miniDebugInfo(inner))...))
}

// emptyClaims has sections that claim much and hold nothing, beside dense DWARF
// that would use what they are granted.
func (g *generator) emptyClaims() *subject {
	parts := g.packAll(g.anyDWARF().sections)
	for _, p := range append(everySection(), part{name: ".symtab", kind: elf.SHT_SYMTAB, link: ".debug_str", entrySize: elf.Sym64Size}) {
		if !slices.ContainsFunc(parts, func(other part) bool { return other.name == p.name }) {
			parts = append(parts, compressedPart(p, elf.COMPRESS_ZLIB, uint64(g.upTo(1<<24))<<g.IntN(12), deflated(nil)))
		}
	}
	s := g.object(g.elf(parts...))
	s.mute = true
	return s
}

func (g *generator) sectionsInHole() *subject {
	small := generator{Rand: g.Rand, plain: true}
	parts := slices.Concat(everySection(), small.symbols(), []part{buildIDNote, {name: ".gnu_debugdata"}, {name: ".gopclntab"}})
	for i := range parts {
		if g.oneIn(3) {
			parts[i].claimedSize = elf.Sym64Size * uint64(g.upTo(holeSize/32))
		}
	}
	s := g.sparse(g.object(g.elf(parts...)))
	s.mute = true
	return s
}

func name16(name string) (field [16]byte) {
	copy(field[:], name)
	return field
}

func (g *generator) machO(parts []part, trie []byte) []byte {
	const segmentCommand, trieCommand, arm64, executable, instructions = 0x19, 0x80000033, 0x0100000c, 2, 0x80000400
	const segmentSize, sectionSize = 72, 80
	segment := func(name string, addr, size uint64, offset, stored, sections int) []byte {
		return pack(uint32(segmentCommand), uint32(segmentSize+sections*sectionSize), name16(name), addr, size, uint64(offset), uint64(stored), words(5, 5, sections, 0))
	}
	start := 32 + 2*segmentSize + (1+len(parts))*sectionSize + 16
	var headers, contents []byte
	for _, p := range parts {
		name, data := g.zdebug(p)
		at := start + len(contents)
		headers = append(headers, pack(name16("__"+name[1:]), name16("__DWARF"), uint64(dataStart+at), uint64(len(data)), words(at, 0, 0, 0, 0, 0, 0, 0))...)
		contents = append(contents, data...)
	}
	return slices.Concat(pack([]uint32{0xfeedfacf, arm64, 0, executable, 3, uint32(start - 32), 0, 0}),
		segment("__TEXT", 0, codeStart+codeSize, 0, start, 1),
		pack(name16("__text"), name16("__TEXT"), uint64(codeStart), uint64(codeSize), words(0, 0, 0, 0), []uint32{instructions, 0, 0, 0}),
		segment("__DWARF", uint64(dataStart+start), uint64(len(contents)), start, len(contents), len(parts)), headers,
		pack(uint32(trieCommand), words(16, start+len(contents), len(trie))), contents, trie)
}

// exportTrie is a chain, in which each name is longer than the last. Nodes may
// have two edges to the next, which doubles the names each time.
func (g *generator) exportTrie() *subject {
	wide := func(n int) []byte { return []byte{byte(n) | 0x80, byte(n>>7) | 0x80, byte(n >> 14)} }
	stem, edges := append(repeat([]byte("n"), g.upTo(40_000)), 0), 1+g.IntN(4)/3
	trie := slices.Concat([]byte{0, 1}, stem, wide(5+len(stem)))
	for i := range g.upTo(4000) {
		next := len(trie) + 6 + 5*edges
		trie = append(trie, slices.Concat([]byte{4, 0}, wide(codeStart+4*i), []byte{byte(edges)}, repeat(append([]byte("e\x00"), wide(next)...), edges))...)
	}
	s := g.object(g.machO(nil, append(trie, 0, 0)))
	s.mute = edges > 1
	return s
}

// pe has the exports, if any, at dataStart.
func (g *generator) pe(parts []part, exports []byte) []byte {
	const amd64, plus, optionalSize, code, initialized = 0x8664, 0x20b, 240, 0x60000020, 0x40000040
	start := 64 + 24 + optionalSize + 40*(2+len(parts))
	header := func(name string, addr, size, offset, stored, flags int) []byte {
		field := name16(name)
		return append(field[:8], words(size, addr, stored, offset, 0, 0, 0, flags)...)
	}
	headers := append(header(".text", codeStart, codeSize, 0, 0, code), header(".edata", dataStart, len(exports), start, len(exports), initialized)...)
	contents, names := slices.Clone(exports), []byte(nil)
	for i, p := range parts {
		name, data := g.zdebug(p)
		headers = append(headers, header("/"+strconv.Itoa(4+len(names)), dataStart+(i+1)<<20, len(data), start+len(contents), len(data), initialized)...)
		contents = append(contents, data...)
		names = append(names, name+"\x00"...)
	}
	optional := make([]byte, optionalSize)
	copy(optional, pack(uint16(plus)))
	copy(optional[32:], words(0x1000, 0x200))
	copy(optional[56:], words(dataStart+1<<28, start))
	copy(optional[108:], words(16))
	if exports != nil {
		copy(optional[112:], words(dataStart, 40))
	}
	return slices.Concat([]byte("MZ"), make([]byte, 58), words(64), []byte("PE\x00\x00"),
		pack(uint16(amd64), uint16(2+len(parts)), words(0, start+len(contents), 0), uint16(optionalSize), uint16(0x2022)),
		optional, headers, contents, words(4+len(names)), names)
}

// peExports have names that are tails of one string.
func (g *generator) peExports() *subject {
	n, length := g.upTo(5000), g.upTo(45_000)
	addrs := dataStart + 40
	names, ordinals, text := addrs+4*n, addrs+8*n, addrs+10*n
	return g.object(g.pe(nil, slices.Concat(words(0, 0, 0, text, 1, n, n, addrs, names, ordinals),
		list(n, func(i int) []byte { return words(codeStart + 4*i) }),
		list(n, func(i int) []byte { return words(text + i%length) }),
		list(n, func(i int) []byte { return pack(uint16(i)) }),
		repeat([]byte("n"), length), []byte{0})))
}
