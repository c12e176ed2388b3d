package elfnote_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/symkit/symkit/elfnote"
)

var targets = map[string]elfnote.Target{
	"x86":         {Machine: uint16(elf.EM_X86_64), WordSize: 8, ByteOrder: binary.LittleEndian},
	"i386":        {Machine: uint16(elf.EM_386), WordSize: 4, ByteOrder: binary.LittleEndian},
	"aarch64":     {Machine: uint16(elf.EM_AARCH64), WordSize: 8, ByteOrder: binary.LittleEndian},
	"arm":         {Machine: uint16(elf.EM_ARM), WordSize: 4, ByteOrder: binary.LittleEndian},
	"riscv64":     {Machine: uint16(elf.EM_RISCV), WordSize: 8, ByteOrder: binary.LittleEndian},
	"s390x":       {Machine: uint16(elf.EM_S390), WordSize: 8, ByteOrder: binary.BigEndian},
	"powerpc64":   {Machine: uint16(elf.EM_PPC64), WordSize: 8, ByteOrder: binary.BigEndian},
	"powerpc64le": {Machine: uint16(elf.EM_PPC64), WordSize: 8, ByteOrder: binary.LittleEndian},
	"mips":        {Machine: uint16(elf.EM_MIPS), WordSize: 4, ByteOrder: binary.BigEndian},
}

// operand writes where an argument is, in one notation for all machines.
func operand(a elfnote.Arg) string {
	var terms []string
	add := func(present bool, format string, args ...any) {
		if present {
			terms = append(terms, fmt.Sprintf(format, args...))
		}
	}
	add(a.Segment != "", "%s", a.Segment)
	add(a.Base != "", "%s%s", a.Base, strings.TrimSuffix(fmt.Sprint(">>", a.Shift), ">>0"))
	add(a.Index != "", "%s%s*%d", a.Index, a.Extend, a.Scale)
	add(a.Symbol != "", "%s", strings.TrimSuffix(a.Symbol+"@"+a.Modifier, "@"))
	add(a.Value != 0 || terms == nil, "%d", a.Value)
	return fmt.Sprintf([]string{"?%.0s", "=%s", "%s", "[%s]"}[a.Kind], strings.Join(terms, "+"))
}

func TestOperands(t *testing.T) {
	for target, cases := range map[string]map[string]string{
		"x86": {
			"$5": "=5", "$-0x10": "=-16", "$gv+4": "=gv+4", "%dil": "rdi", "%si": "rsi", "%r10d": "r10", "%r8b": "r8", "%ah": "rax>>8", "%bl": "rbx",
			"%xmm1": "xmm1", "(%rax)": "[rax]", "-80(%rbx)": "[rbx+-80]", "(%rax,%r8,4)": "[rax+r8*4]", "8(%rax,%rbx)": "[rax+rbx*1+8]",
			"table(,%rcx,8)": "[rcx*8+table]", "gv(%rip)": "[gv]", "8+gs(%rip)": "[gs+8]", "gs+8(%rip)": "[gs+8]", "gs-8(%rip)": "[gs+-8]",
			".LC1(%rip)": "[.LC1]", "count.0": "[count.0]", "%fs:tv@tpoff": "[fs+tv@tpoff]", "%fs:(%rax)": "[fs+rax]", "%fs:40": "[fs+40]",
			"8(%rip)": "?", "%st(1)": "?", "%r7": "?", "%r10dd": "?", "(%eax)": "?", "(%rax,%rbx,3)": "?", "a+b(%rip)": "?", "8-a(%rip)": "?", "$": "?", "()": "?",
		},
		"i386": {"%cx": "ecx", "48(%esp)": "[esp+48]", "4+gs@GOTOFF(%eax)": "[eax+gs@GOTOFF+4]", "%gs:tv@ntpoff": "[gs+tv@ntpoff]", "%rax": "?", "%r8": "?"},
		"aarch64": {
			"3": "=3", "-7": "=-7", "xzr": "=0", "x0": "x0", "w30": "x30", "sp": "sp", "d1": "v1", "[x3]": "[x3]", "[sp, 12]": "[sp+12]", "[x5, #-8]": "[x5+-8]",
			"[x0, x1]": "[x0+x1*1]", "[x0, x1, lsl 3]": "[x0+x1*8]", "[x0, w1, sxtw 2]": "[x0+x1sxtw*4]", "[x0, #:lo12:gv+8]": "[x0+gv@lo12+8]",
			"x31": "?", "[x0, 8]!": "?", "[x0], 8": "?", "[x0, w1]": "?", "[]": "?",
		},
		"arm":       {"#5": "=5", "r5": "r5", "fp": "r11", "[r4, #-32]": "[r4+-32]", "[sp, #20]": "[r13+20]", "[r1, r2, lsl #2]": "[r1+r2*4]", "[r1, -r2]": "?", "pc": "?"},
		"riscv64":   {"3": "=3", "zero": "=0", "a0": "a0", "fp": "s0", "fa1": "fa1", "12(sp)": "[sp+12]", "%tprel_lo(.LANCHOR1)(a5)": "[a5+.LANCHOR1@tprel_lo]", "%lo(gs+8)(a0)": "[a0+gs@lo+8]", "a8": "?"},
		"s390x":     {"3": "=3", "%r2": "r2", "%f0": "f0>>32", "-80(%r11)": "[r11+-80]", "0(%r6,%r5)": "[r5+r6*1]", "8(%r0,%r5)": "[r5+8]", "%r16": "?"},
		"powerpc64": {"3": "r3", "%r3": "r3", "i-7": "=-7", "0(9)": "[r9]", "6,7": "[r6+r7*1]", "0,7": "[r7*1]", "gv@toc@l(9)": "[r9+gv@toc@l]", "32": "?"},
		"mips":      {"$4": "?"},
	} {
		for text, want := range cases {
			// An operand that is not understood leaves its neighbours alone.
			args := elfnote.ParseArgs("8@"+text+" 4f@"+text+"  -2@"+text, targets[target])
			if len(args) != 3 || operand(args[1]) != want || args[1].Text != "4f@"+text || !args[1].Float || args[2].Size != 2 || !args[2].Signed {
				t.Errorf("%s %s: got %+v, want %s", target, text, args, want)
			}
		}
	}
}

func TestArgumentsWithoutSizes(t *testing.T) {
	args := elfnote.ParseArgs("%rdi 8(%rsp) $3", targets["x86"])
	if len(args) != 3 || operand(args[1]) != "[rsp+8]" || args[1].Size != 8 {
		t.Errorf("got %+v", args)
	}
	if args = elfnote.ParseArgs(strings.Repeat("8@$1 ", 65), targets["x86"]); len(args) != 64 || args[63].Text != "8@$1 8@$1" {
		t.Errorf("65 arguments gave %d, the last %+v", len(args), args[len(args)-1])
	}
}

// arguments.txt is what 14 compilers and targets made of arguments.c.
func TestCompilersArguments(t *testing.T) {
	samples, err := os.ReadFile("testdata/arguments.txt")
	if err != nil {
		t.Fatal(err)
	}
	var heading, name string
	count := 0
	for line := range strings.Lines(string(samples)) {
		probe, text, found := strings.Cut(strings.TrimSpace(line), ": ")
		if !found {
			if heading, name = line, strings.TrimSuffix(strings.Fields(line)[0], "-64"); strings.Contains(line, "-m32") {
				name = "i386"
			}
			continue
		}
		target, char := targets[name], "1"
		if target.Machine == uint16(elf.EM_X86_64) || name == "i386" {
			char = "-1"
		}
		long := int64(target.WordSize)
		types := strings.NewReplacer("L", fmt.Sprint(long), "C", char).Replace(map[string]string{
			"consts": "-4 -L -4 8", "regs": "C 2 -L L", "mem": "-4 -L -4 -4", "globals": "-4 -L -L L L", "floats": "8f 4f 8f", "tls": "-4", "offsets": "L -4 L -4",
		}[probe])
		p := elfnote.Probe{Args: elfnote.ParseArgs(text, target)}
		var got []string
		for i, a := range p.Args {
			count++
			got = append(got, map[bool]string{true: "-"}[a.Signed]+fmt.Sprint(a.Size)+map[bool]string{true: "f"}[a.Float])
			if spelt := spell(a, name); a.Kind == elfnote.Unknown || !slices.Equal(spelt, tokens(a.Text)) {
				t.Errorf("%s%s decodes to %q", heading, a.Text, spelt)
			}
			if want := []string{"gv+0", fmt.Sprint("gs+", long), fmt.Sprint("sv+", 3*long), "", ""}[i]; probe == "globals" && a.Symbol != "" && fmt.Sprint(a.Symbol, "+", a.Value) != want {
				t.Errorf("%s%s: got %+v, want %s", heading, a.Text, a, want)
			}
		}
		if strings.Join(got, " ") != types {
			t.Errorf("%s%s: got the types %q, want %s", heading, text, got, types)
		}
		want := map[string][]int64{"consts": {5, -7, 0, -1}, "offsets": {long, 3968, 1112, 96}}[probe]
		if values, err := p.Constants(); !slices.Equal(values, want) || (err == nil) != (want != nil) {
			t.Errorf("%s%s: got the constants %v and %v, want %v", heading, text, values, err, want)
		}
	}
	if count < 400 {
		t.Errorf("only %d arguments", count)
	}
}

var wholeX86 = strings.NewReplacer("%dil", "%rdi", "%si", "%rsi", "%e", "%r")

// tokens returns the names and nonzero numbers of an operand, in order of spelling.
func tokens(text string) []string {
	_, text, _ = strings.Cut(wholeX86.Replace(text), "@")
	all := regexp.MustCompile(`-?\d+|[.\pL_][.\w]+`).FindAllString(regexp.MustCompile(`^i`).ReplaceAllString(text, ""), -1)
	return slices.Sorted(slices.Values(slices.DeleteFunc(all, func(s string) bool { return s == "0" || s == "rip" })))
}

// spell is like tokens for a decoded operand, to show that none is lost or made up.
func spell(a elfnote.Arg, target string) []string {
	register := func(name string) string {
		if strings.HasPrefix(target, "powerpc") {
			return strings.TrimPrefix(name, "r")
		}
		return "%" + name
	}
	text := fmt.Sprintln("@", a.Segment, register(a.Base), register(a.Index), a.Symbol, a.Modifier, a.Value)
	if a.Scale > 1 {
		text += fmt.Sprint(a.Scale)
	}
	return tokens(text)
}

func TestEval(t *testing.T) {
	memory := make([]byte, 0x2000)
	copy(memory[0x1010:], []byte{0xfe, 0xff, 0x01, 0x02})
	lookUp := func(values map[string]uint64) func(string) (uint64, bool) {
		return func(name string) (uint64, bool) { v, ok := values[name]; return v, ok }
	}
	symbols := lookUp(map[string]uint64{"gv": 0x1008, "tvtpoff": math.MaxUint64 - 0xf, "_GLOBAL_OFFSET_TABLE_": 0x1000})
	thread := elfnote.Thread{
		Register: lookUp(map[string]uint64{
			"rax": 0x1234_5678_8000_ff80, "rbx": 0x1000, "rcx": 2, "fs": 0x1020, "xmm0": uint64(math.Float32bits(1.5)), "eax": 0x1000, "ecx": 2,
			"edx": 0xffff_fff0, "x0": 0x1018, "x1": 0x5_ffff_fffe, "x2": 0x1000, "a0": 0x1000, "r5": 0x1010, "f0": uint64(math.Float32bits(1.5)) << 32,
		}),
		Memory: bytes.NewReader(memory),
		Symbol: func(name, modifier string) (uint64, bool) { return symbols(name + modifier) },
	}
	for target, cases := range map[string]map[string]any{
		"x86": {
			"-1@%al": -128, "1@%al": 128, "1@%ah": 255, "-4@%rax": -0x7fff0080, "4@$-1": int64(math.MaxUint32), "8@$gv+8": 0x1010, "4f@%xmm0": 1.5,
			"-2@(%rbx,%rcx,8)": -2, "4@8+gv(%rip)": 0x0201fffe, "2@%fs:tv@tpoff": 0xfffe,
			"8@%r9": "register r9", "8@absent(%rip)": "symbol absent", "8@(%rax)": "reading memory at 0x1234", "16@%rax": "16 bytes", "8@%st": "not understood",
		},
		"i386":    {"-2@8+gv@GOTOFF(%eax)": -2, "-2@gv@GOTOFF(%eax,%ecx,4)": -2, "-2@4128(%edx)": -2, "8f@%ecx": "half"},
		"aarch64": {"-2@[x0, w1, sxtw 2]": -2, "-2@[x2, #:lo12:gv+8]": -2},
		"riscv64": {"-2@%lo(gv+8)(a0)": -2},
		"s390x":   {"2@0(%r5)": 0xfeff, "4f@%f0": 1.5},
	} {
		for text, want := range cases {
			arg := elfnote.ParseArgs(text, targets[target])[0]
			value, err := arg.Eval(thread)
			got := fmt.Sprint(int64(value))
			if arg.Float {
				got = fmt.Sprint(arg.Float64(value))
			}
			if cause, fails := want.(string); fails && !strings.Contains(fmt.Sprint(err), cause) || !fails && (err != nil || got != fmt.Sprint(want)) {
				t.Errorf("%s %s: got %s and %v, want %v", target, text, got, err, want)
			}
		}
	}
}

func checkAnyText(t *testing.T, text string) {
	for name, target := range targets {
		var kept string
		for _, a := range elfnote.ParseArgs(text, target) {
			a.Eval(elfnote.Thread{})
			a.Eval(elfnote.Thread{Register: func(string) (uint64, bool) { return 1, true }, Memory: strings.NewReader(text)})
			kept += a.Text
			bare := elfnote.Arg{Text: a.Text, Size: a.Size, Signed: a.Signed, Float: a.Float}
			if a.Kind == elfnote.Unknown && !cmp.Equal(a, bare, cmpopts.IgnoreUnexported(a)) {
				t.Fatalf("%s: %+v is half decoded", name, a)
			}
		}
		if strings.Join(strings.Fields(kept), "") != strings.Join(strings.Fields(text), "") && strings.ToValidUTF8(text, "") == text {
			t.Fatalf("%s: %q became %q", name, text, kept)
		}
	}
}

func TestRandomArgumentsLoseNoText(t *testing.T) {
	rng, parts := rand.New(rand.NewPCG(2, 2)), strings.Split("8@|-4f@| | |%rax|%r|x0|[|]|(|)|,|$|#|-|+|7|gv|@|%fs:|:lo12:|lsl|i|%", "|")
	for range 1500 {
		text := parts[0]
		for range rng.IntN(9) {
			text += parts[rng.IntN(len(parts))]
		}
		checkAnyText(t, text)
	}
}

func FuzzArgs(f *testing.F) {
	f.Add("-4@8+gs@GOTOFF(%eax,%ebx,4) 8@%fs:tv@tpoff 1@%ah")
	f.Add("8f@[x0, w1, sxtw 2] 4@[x0, #:lo12:a] 2@%lo(a+1)(a0) 8@6,7 8@0(%r1,%r2) 4@i5")
	f.Fuzz(checkAnyText)
}

func TestLongSumIsNotCopiedForEachTerm(t *testing.T) {
	const terms = 1000
	text, target := "8@$1"+strings.Repeat("+1", terms-1), elfnote.Target{Machine: uint16(elf.EM_X86_64), WordSize: 8}
	var args []elfnote.Arg
	if n := testing.AllocsPerRun(1, func() { args = elfnote.ParseArgs(text, target) }); n > 10 || args[0].Value != terms {
		t.Errorf("got %d after %v allocations, want %d", args[0].Value, n, terms)
	}
}
