package elfnote

import "strings"

func (a *Arg) parseAMD64(operand string) bool { return a.parseX86(operand, "r") }
func (a *Arg) parseI386(operand string) bool  { return a.parseX86(operand, "e") }

// parseX86 reads AT&T syntax. The names of whole registers start with whole.
func (a *Arg) parseX86(operand, whole string) bool {
	if constant, ok := strings.CutPrefix(operand, "$"); ok {
		return a.parseConstant(constant)
	}
	if strings.HasPrefix(operand, "%fs:") || strings.HasPrefix(operand, "%gs:") {
		a.Segment, operand = operand[1:3], operand[4:]
	} else if operand[0] == '%' {
		a.Kind = Register
		a.Base, a.Shift = x86Register(operand, whole)
		return a.Base != ""
	}
	a.Kind = Memory
	displacement, registers, ok := cutParens(operand)
	if !a.parseSum(displacement) || operand == "" {
		return false
	}
	if !ok || registers == "%rip" && a.Symbol != "" {
		return true
	}
	// A narrower register in an address would change how the sum wraps.
	addressRegister := func(text string) (string, bool) {
		name, _ := x86Register(text, whole)
		return name, name != "" && text[1:] == name && name[0] != 'x'
	}
	parts := fields(registers)
	if parts[0] != "" || len(parts) == 1 {
		if a.Base, ok = addressRegister(parts[0]); !ok {
			return false
		}
	}
	if len(parts) == 1 {
		return true
	}
	a.Index, ok = addressRegister(parts[1])
	a.Scale = 1
	if len(parts) > 2 {
		a.Scale = map[string]int{"1": 1, "2": 2, "4": 4, "8": 8}[parts[2]]
	}
	return ok && a.Scale != 0 && len(parts) <= 3
}

// x86Register returns the whole register that text names a part of, or "".
func x86Register(text, whole string) (name string, shift int) {
	name, ok := strings.CutPrefix(text, "%")
	if !ok || len(name) < 2 {
		return "", 0
	}
	if _, ok := numbered(name, "xmm", 32); ok {
		return name, 0
	}
	if number, ok := numbered(strings.TrimRight(name, "bwd"), "r", 16); ok && whole == "r" && (len(number) == 2 || number >= "8") && len(name) <= len(number)+2 {
		return "r" + number, 0
	}
	for _, word := range [...]string{"ax", "bx", "cx", "dx", "si", "di", "bp", "sp"} {
		stem := strings.TrimSuffix(word, "x")
		switch {
		case name == word || name == "e"+word || name == whole+word || name == stem+"l":
			return whole + word, 0
		case name == stem+"h" && stem != word:
			return whole + word, 8
		}
	}
	return "", 0
}
