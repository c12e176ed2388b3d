package report

import (
	"regexp"
	"strings"
)

// glibc prints return addresses: backtrace_symbols with a space before the
// bracket, and backtrace_symbols_fd without.
//
//	./app(run+0x1a) [0x55d412987ece]
//	/lib/libc.so.6(+0x27249)[0x7fc733726249]
//	./app() [0x401136]
type glibc struct {
	caller *lookup // the frame before, as given, if it may be a signal's trampoline
}

var glibcFrame = regexp.MustCompile(`([^\s()]+)(\(([^\s()+]*?)(?:([+-])(0x[[:xdigit:]]{1,16}|0))?\))? ?\[0x([[:xdigit:]]{1,16})\]$`)

func (g *glibc) scan(r *rewriter, l line) bool {
	if !strings.Contains(l.text, "[0x") {
		return false
	}
	end := trimmedLen(l.text)
	if before, _, done := strings.Cut(l.text, "]"+arrow); done {
		end = len(before) + 1
	}
	m := glibcFrame.FindStringSubmatchIndex(l.text[:end])
	if m == nil || m[4] < 0 && !strings.Contains(group(l.text, m, 1), "/") {
		return false
	}
	if end < trimmedLen(l.text) {
		g.caller = nil
		r.pass()
		return true
	}
	g.add(r, l, end, parseGlibc(l.text, m))
	return true
}

func parseGlibc(text string, m []int) Frame {
	path := strings.TrimPrefix(group(text, m, 1), "\ufeff")
	if whole := strings.TrimLeft(text[:m[3]], "\ufeff \t"); strings.HasPrefix(strings.TrimLeft(whole, "."), "/") {
		path = whole // with its spaces
	}
	frame := Frame{Module: moduleAt(path, ""), Symbol: group(text, m, 3), Addr: hexValue(group(text, m, 5)), PC: hexValue(group(text, m, 6)), Return: true}
	switch group(text, m, 4) {
	case "":
		frame.Symbol, frame.Addr = "", frame.PC // it was loaded where it was linked
	case "-":
		frame.Addr = -frame.Addr
	}
	if frame.Symbol != "" {
		frame.Kind = FromSymbol
	}
	return frame
}

// add takes the trampoline of a signal handler, and the instruction that the
// signal interrupted, as given. Neither follows a call.
func (g *glibc) add(r *rewriter, l line, end int, frame Frame) {
	caller, answer := g.caller, r.look(frame)
	if g.caller = nil; answer == nil {
		return
	}
	var exact *lookup
	frame.Return = false
	if strings.HasPrefix(frame.Module.Name, "libc.") || strings.HasPrefix(frame.Module.Name, "libpthread.") || isTrampoline(frame.Symbol) {
		exact = r.probe(frame)
		g.caller = exact
	} else if caller != nil {
		exact = r.probe(frame)
	}
	r.edit(l, end, end, func() (string, bool) {
		if exact.inTrampoline() || caller.inTrampoline() {
			answer.Result = exact.Result
		}
		if answer.Err != nil || frame.Symbol != "" && !answer.hasLines() && answer.Frames[0].Function == frame.Symbol {
			return "", false
		}
		return annotation(l, end, end, answer.Frames), true
	})
}

func (l *lookup) inTrampoline() bool {
	return l != nil && (isTrampoline(l.Symbol) || len(l.Frames) > 0 && isTrampoline(l.Frames[0].Function))
}

func isTrampoline(name string) bool {
	return name == "__restore_rt" || name == "__restore" || strings.HasPrefix(name, "__kernel_") && strings.Contains(name, "sig")
}
