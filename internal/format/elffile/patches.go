package elffile

// A patch is what one type of relocation does to a field.
type patch struct {
	size int // in bytes, or one of the two below
	op   operation
}

const (
	sixBits = -1
	uleb128 = -2
)

type operation uint8

const (
	absolute operation = iota
	// SuperH and Xtensa keep an addend in the field, though their records have one.
	absoluteInPlace
	// With linker relaxation, lengths are differences of two symbols.
	assign
	add
	subtract
	// The assembler has written the difference already, and only a linker that
	// shortens code would change it. Or no lookup reads such a field.
	keep
)

// Machines that differ only in their relocations.
const (
	sparc       = 2
	m68k        = 4
	iamcu       = 6
	parisc      = 15
	sparc32Plus = 18
	superH      = 42
	sparcV9     = 43
	h8300       = 46
	h8300H      = 47
	h8S         = 48
	ia64        = 50
	m68HC12     = 53
	m68HC11     = 70
	avr         = 83
	openRISC    = 92
	arcCompact  = 93
	xtensa      = 94
	msp430      = 105
	hexagon     = 164
	arcV2       = 195
	z80         = 220
	amdGPU      = 224
	lanai       = 244
	bpf         = 247
	ve          = 251
	cSKY        = 252
	alpha       = 0x9026
)

var (
	abs8, abs16, abs24 = patch{size: 1}, patch{size: 2}, patch{size: 3}
	abs32, abs64       = patch{size: 4}, patch{size: 8}
	kept               = patch{op: keep}

	i386Patches   = map[uint32]patch{1: abs32, 20: abs16, 22: abs8}
	sparcPatches  = map[uint32]patch{1: abs8, 2: abs16, 3: abs32, 23: abs32, 32: abs64, 54: abs64, 55: abs16}
	arcPatches    = map[uint32]patch{1: abs8, 2: abs16, 3: abs24, 4: abs32}
	h8Patches     = map[uint32]patch{1: abs32, 17: abs16, 24: abs8}
	m68HC1Patches = map[uint32]patch{1: abs8, 5: abs16, 6: abs32}
)

// patches has, by machine, the types that debug sections use for addresses,
// lengths and offsets. The numbers are those of each processor's psABI.
var patches = map[uint16]map[uint32]patch{
	alpha:      {1: abs32, 2: abs64},
	AMD64:      {1: abs64, 10: abs32, 11: abs32, 12: abs16, 14: abs8},
	amdGPU:     {3: abs64, 6: abs32},
	arcCompact: arcPatches,
	arcV2:      arcPatches,
	// 9 is a variable's offset from the static base.
	ARM: {2: abs32, 5: abs16, 8: abs8, 9: kept, 38: abs32},
	// The small numbers are for ILP32, and 256 is another that does nothing.
	ARM64: {1: abs32, 2: abs16, 256: kept, 257: abs64, 258: abs32, 259: abs16},
	// 5 is the value of a pointer to a function.
	avr: {1: abs32, 4: abs16, 5: kept, 26: abs8, 30: kept, 31: kept, 32: kept},
	// LLVM before 13 wrote 1 and 10. GNU's assembler before 2.41 wrote 8, 9, 11 and 12.
	bpf:     {1: abs64, 2: abs64, 3: abs32, 4: abs32, 8: abs8, 9: abs16, 10: abs32, 11: abs32, 12: abs64},
	cSKY:    {1: abs32},
	h8300:   h8Patches,
	h8300H:  h8Patches,
	h8S:     h8Patches,
	hexagon: {6: abs32, 7: abs16, 8: abs8},
	I386:    i386Patches,
	iamcu:   i386Patches,
	// From 0x64 they count from the start of a section, which for a debug section is 0.
	ia64:  {0x24: abs32, 0x25: abs32, 0x26: abs64, 0x27: abs64, 0x64: abs32, 0x65: abs32, 0x66: abs64, 0x67: abs64},
	lanai: {4: abs32},
	LoongArch: {
		1: abs32, 2: abs64,
		47: {1, add}, 48: {2, add}, 49: {3, add}, 50: {4, add}, 51: {8, add},
		52: {1, subtract}, 53: {2, subtract}, 54: {3, subtract}, 55: {4, subtract}, 56: {8, subtract},
		100: kept,
		105: {sixBits, add}, 106: {sixBits, subtract}, 107: {uleb128, add}, 108: {uleb128, subtract},
	},
	m68HC11:  m68HC1Patches,
	m68HC12:  m68HC1Patches,
	m68k:     {1: abs32, 2: abs16, 3: abs8},
	MIPS:     {1: abs16, 2: abs32, 18: abs64},
	msp430:   {1: abs32, 5: abs16},
	openRISC: {1: abs32, 2: abs16, 3: abs8},
	// 41 and 104 count from the start of a section. 64 and 65 are pointers to functions.
	parisc: {1: abs32, 41: abs32, 64: kept, 65: kept, 80: abs64, 104: abs64},
	PPC:    {1: abs32, 3: abs16, 24: abs32, 25: abs16},
	PPC64:  {1: abs32, 3: abs16, 24: abs32, 25: abs16, 38: abs64, 43: abs64},
	RISCV: {
		1: abs32, 2: abs64,
		33: {1, add}, 34: {2, add}, 35: {4, add}, 36: {8, add},
		37: {1, subtract}, 38: {2, subtract}, 39: {4, subtract}, 40: {8, subtract},
		51: kept,
		52: {sixBits, subtract}, 53: {sixBits, assign}, 54: {1, assign}, 55: {2, assign}, 56: {4, assign},
		60: {uleb128, assign}, 61: {uleb128, subtract},
	},
	S390:        {1: abs8, 3: abs16, 4: abs32, 22: abs64},
	sparc:       sparcPatches,
	sparc32Plus: sparcPatches,
	sparcV9:     sparcPatches,
	// 24 to 26 mark differences, and 29 to 32 guide relaxation.
	superH: {1: {4, absoluteInPlace}, 24: kept, 25: kept, 26: kept, 29: kept, 30: kept, 31: kept, 32: kept},
	ve:     {1: abs32, 2: abs64},
	xtensa: {1: {4, absoluteInPlace}, 17: kept, 18: kept, 19: kept, 57: kept, 58: kept, 59: kept, 60: kept, 61: kept, 62: kept},
	z80:    {1: abs8, 4: abs16, 5: abs24, 6: abs32},
}
