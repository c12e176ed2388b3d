package elfnote

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

func (a *Arg) parseARM64(operand string) bool {
	if operand == "xzr" || operand == "wzr" {
		return a.parseConstant("0")
	}
	return a.parseBracketed(operand, func(name string) string {
		if name == "sp" || name == "" {
			return name
		}
		if number, ok := numbered(name, name[:1], 31); ok && (name[0] == 'x' || name[0] == 'w') {
			return "x" + number
		}
		if number, ok := numbered(name, name[:1], 32); ok && strings.Contains("vqdsh", name[:1]) {
			return "v" + number
		}
		return ""
	})
}

var armAliases = map[string]string{"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12", "sp": "r13", "lr": "r14"}

func (a *Arg) parseARM(operand string) bool {
	return a.parseBracketed(operand, func(name string) string {
		if _, ok := numbered(name, "r", 15); ok { // pc reads as a later address
			return name
		}
		return armAliases[name]
	})
}

// parseBracketed reads the operands of both Arm architectures.
func (a *Arg) parseBracketed(operand string, register func(string) string) bool {
	inside, ok := strings.CutPrefix(operand, "[")
	if !ok {
		if a.Base = register(operand); a.Base != "" {
			a.Kind = Register
			return true
		}
		return a.parseConstant(strings.TrimPrefix(operand, "#")) && a.Symbol == ""
	}
	inside, ok = strings.CutSuffix(inside, "]")
	parts := fields(inside)
	a.Kind, a.Base = Memory, register(parts[0])
	if !ok || a.Base == "" || len(parts) > 3 {
		return false
	}
	if len(parts) == 1 {
		return true
	}
	if a.Index = register(parts[1]); a.Index == "" {
		offset, low := strings.CutPrefix(strings.TrimPrefix(parts[1], "#"), ":lo12:")
		ok = offset != "" && a.parseSum(offset) && len(parts) == 2
		if low {
			a.Modifier = "lo12"
		}
		return ok && low == (a.Symbol != "")
	}
	a.Scale = 1
	if len(parts) == 2 {
		return parts[1][0] != 'w'
	}
	how, amount, _ := strings.Cut(parts[2], " ")
	if how == "sxtw" || how == "uxtw" {
		a.Extend = how
	} else if how != "lsl" {
		return false
	}
	shift, err := strconv.ParseUint(cmp.Or(strings.TrimPrefix(amount, "#"), "0"), 10, 4)
	a.Scale <<= shift
	return err == nil
}

func (a *Arg) parseRISCV(operand string) bool {
	if operand == "zero" {
		return a.parseConstant("0")
	}
	displacement, base, isMemory := cutParens(operand)
	if !isMemory {
		if a.Base = riscvRegister(operand); a.Base != "" {
			a.Kind = Register
			return true
		}
		return a.parseConstant(operand) && a.Symbol == ""
	}
	a.Kind, a.Base = Memory, riscvRegister(base)
	if modifier, sum, ok := cutParens(displacement); ok { // such as %lo(table+8)
		ok = a.parseSum(sum) && a.Symbol != "" && a.Modifier == ""
		a.Modifier = strings.TrimPrefix(modifier, "%")
		return ok && a.Base != "" && isSymbol(a.Modifier)
	}
	return a.Base != "" && a.parseSum(displacement) && a.Symbol == ""
}

var riscvFamilies = map[string]int{"a": 8, "s": 12, "t": 7, "fa": 8, "fs": 12, "ft": 12}

func riscvRegister(name string) string {
	family := strings.TrimRight(name, "0123456789")
	if _, ok := numbered(name, family, riscvFamilies[family]); ok || slices.Contains([]string{"ra", "sp", "gp", "tp"}, name) {
		return name
	}
	if name == "fp" {
		return "s0"
	}
	return ""
}

func (a *Arg) parseS390(operand string) bool {
	register := func(text, prefix string) string {
		if _, ok := numbered(text, prefix, 16); ok {
			return text[1:]
		}
		return ""
	}
	displacement, registers, isMemory := cutParens(operand)
	if isMemory {
		parts := fields(registers)
		slices.Reverse(parts) // the index comes first
		return a.parseSum(displacement) && a.Symbol == "" && a.setAddressRegisters(parts, func(text string) string { return register(text, "%r") }, 2)
	}
	if a.Base = cmp.Or(register(operand, "%r"), register(operand, "%f")); a.Base == "" {
		return a.parseConstant(operand) && a.Symbol == ""
	}
	a.Kind = Register
	if a.Base[0] == 'f' && a.Size == 4 {
		a.Shift = 32
	}
	return true
}

// parsePPC takes a bare number for a register. Constants start with "i".
func (a *Arg) parsePPC(operand string) bool {
	register := func(text string) string {
		if number, ok := numbered(strings.TrimPrefix(strings.TrimPrefix(text, "%"), "r"), "", 32); ok {
			return "r" + number
		}
		return ""
	}
	if a.Base = register(operand); a.Base != "" {
		a.Kind = Register
		return true
	}
	if displacement, base, ok := cutParens(operand); ok {
		return a.parseSum(displacement) && a.setAddressRegisters([]string{base}, register, 1)
	}
	if parts := fields(operand); len(parts) > 1 {
		return a.setAddressRegisters(parts, register, 1)
	}
	return operand[0] == 'i' && a.parseConstant(operand[1:]) && a.Symbol == ""
}

// setAddressRegisters takes a base and perhaps an index. In the first zeroes
// of these places, r0 stands for no register.
func (a *Arg) setAddressRegisters(parts []string, register func(string) string, zeroes int) bool {
	a.Kind = Memory
	if len(parts) > 2 {
		return false
	}
	for i, part := range parts {
		switch name := register(part); {
		case name == "":
			return false
		case name == "r0" && i < zeroes:
		case i == 0:
			a.Base = name
		default:
			a.Index, a.Scale = name, 1
		}
	}
	return true
}
