package elfnote

import (
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/format/elffile"
)

// A Kind says where the value of an argument is.
type Kind uint8

// The kinds of argument.
const (
	Unknown  Kind = iota // an operand that only [Arg.Text] tells
	Constant             // Value + Symbol
	Register             // Base >> Shift
	Memory               // at Segment + Base + Index*Scale + Value + Symbol
)

func (k Kind) String() string {
	return [...]string{"unknown", "constant", "register", "memory", "invalid"}[min(k, Memory+1)]
}

// An Arg is an argument of a probe.
//
// Registers have the name of the whole register, whichever part the compiler
// named, since Size decides the width:
//
//	x86-64   rax rbx ... r15, xmm0 ...
//	i386     eax ebx ... esp, xmm0 ...
//	arm64    x0 ... x30, sp, v0 ...
//	arm      r0 ... r15
//	riscv64  ra sp gp tp t0 s0 a0 ..., fa0 ...
//	s390x    r0 ... r15, f0 ...
//	ppc64    r0 ... r31
type Arg struct {
	Text string // all of it, such as "-4@8(%rax)"

	Size   int // in bytes
	Signed bool
	Float  bool

	Kind  Kind
	Value int64  // the constant, or the displacement
	Base  string // a register
	Shift int    // 8 for x86's %ah and the like, 32 for a float in half of an s390x register
	Index string // a register
	Scale int    // 0 without an Index
	// Extend is "sxtw" or "uxtw" if only the low 32 bits of Index count.
	Extend string
	// Segment is "fs" or "gs" for x86's thread-local storage.
	Segment string

	// Symbol stands for its address. For "symbol(%rip)" there is no Base.
	Symbol string
	// Modifier, such as "tpoff" or "pcrel_lo", makes Symbol stand for what the
	// linker computes for that kind of reference.
	Modifier string

	wordSize  uint8
	bigEndian bool
}

// maxArgs is far above the 12 that SystemTap's macros take.
const maxArgs = 64

// ParseArgs decodes the argument text of a probe. The same text means
// different things on different machines. What it does not understand, and all
// after the 63rd argument, has the kind [Unknown].
func ParseArgs(text string, target Target) (args []Arg) {
	text = strings.TrimSpace(text)
	_, _, sized := cutSize(text)
	for text != "" {
		end := argEnd(text, sized)
		if len(args) == maxArgs-1 {
			return append(args, Arg{Text: text})
		}
		args = append(args, parseArg(strings.TrimSpace(text[:end]), target))
		text = strings.TrimSpace(text[end:])
	}
	return args
}

// argEnd finds the next size, since Arm's operands hold spaces.
func argEnd(text string, sized bool) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '[':
			depth++
		case ']':
			depth--
		case ' ':
			if _, _, next := cutSize(text[i+1:]); next || !sized && depth == 0 {
				return i
			}
		}
	}
	return len(text)
}

// cutSize reads the "[-]SIZE[f]@" before an operand.
func cutSize(text string) (a Arg, operand string, ok bool) {
	text, a.Signed = strings.CutPrefix(text, "-")
	digits := 0
	for ; digits < min(len(text), 3) && text[digits]-'0' < 10; digits++ {
		a.Size = 10*a.Size + int(text[digits]-'0')
	}
	text, a.Float = strings.CutPrefix(text[digits:], "f")
	operand, ok = strings.CutPrefix(text, "@")
	return a, operand, ok && digits > 0
}

var operandParsers = map[uint16]func(a *Arg, operand string) bool{
	elffile.I386:  (*Arg).parseI386,
	elffile.AMD64: (*Arg).parseAMD64,
	elffile.ARM:   (*Arg).parseARM,
	elffile.ARM64: (*Arg).parseARM64,
	elffile.RISCV: (*Arg).parseRISCV,
	elffile.S390:  (*Arg).parseS390,
	elffile.PPC:   (*Arg).parsePPC,
	elffile.PPC64: (*Arg).parsePPC,
}

func parseArg(text string, target Target) Arg {
	a, operand, sized := cutSize(text)
	if !sized { // as old SystemTap wrote them
		a, operand = Arg{Size: target.WordSize}, text
	}
	a.Text, a.wordSize = text, uint8(target.WordSize)
	a.bigEndian = target.ByteOrder != nil && cursor.IsBigEndian(target.ByteOrder)
	parsed := a
	if parse := operandParsers[target.Machine]; parse != nil && operand != "" && parse(&parsed, operand) {
		return parsed
	}
	return a
}

// parseNumber takes the assembler's numbers, both signed and unsigned.
func parseNumber(text string) (int64, bool) {
	digits, negative := strings.CutPrefix(text, "-")
	n, err := strconv.ParseUint(digits, 0, 64)
	if negative {
		n = -n
	}
	return int64(n), err == nil && !strings.Contains(digits, "_")
}

// parseSum reads numbers and at most one symbol, which may have a modifier, as
// in "8+table@GOTOFF" or "table-8".
func (a *Arg) parseSum(text string) bool {
	for text != "" {
		end := 1 + strings.IndexAny(text[1:], "+-")
		if end == 0 {
			end = len(text)
		}
		term := strings.TrimPrefix(text[:end], "+")
		if n, ok := parseNumber(term); ok {
			a.Value += n
		} else if name, modifier, _ := strings.Cut(term, "@"); a.Symbol == "" && isSymbol(name) && (modifier == "" || isSymbol(strings.ReplaceAll(modifier, "@", ""))) {
			a.Symbol, a.Modifier = name, modifier
		} else {
			return false
		}
		text = text[end:]
	}
	return true
}

func isSymbol(name string) bool {
	return name != "" && name[0]-'0' >= 10 && !strings.ContainsFunc(name, func(r rune) bool {
		return r < 0x80 && r != '_' && r != '.' && r != '$' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	})
}

func (a *Arg) parseConstant(text string) bool {
	a.Kind = Constant
	return text != "" && a.parseSum(text)
}

// cutParens splits "before(inside)" at its last opening parenthesis.
func cutParens(text string) (before, inside string, ok bool) {
	open := strings.LastIndexByte(text, '(')
	if open < 0 || !strings.HasSuffix(text, ")") {
		return text, "", false
	}
	return text[:open], text[open+1 : len(text)-1], true
}

// numbered returns the number after prefix, if it is below limit.
func numbered(name, prefix string, limit int) (number string, ok bool) {
	number, ok = strings.CutPrefix(name, prefix)
	n, err := strconv.Atoi(number)
	return number, ok && err == nil && n >= 0 && n < limit && strconv.Itoa(n) == number
}

// fields splits at commas, and stops at more than any operand has.
func fields(text string) []string {
	parts := strings.SplitN(text, ",", 4)
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return parts
}
