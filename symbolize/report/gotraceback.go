package report

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/symbolize"
)

// A goTraceback has the C code of a Go program as addresses in the process, which
// need no moving back. The Go frames after them show where the program was loaded.
//
//	PC=0x4a1234 m=0 sigcode=1 addr=0x0
//	signal arrived during cgo execution
//	non-Go function at pc=0x4a1234
//	runtime.cgocall(0x4a1200, 0xc000051f30)
//		/go/src/runtime/cgocall.go:167 +0x4b fp=0xc000051f08 sp=0xc000051ed0 pc=0x46aa8b
type goTraceback struct {
	previous line // the latest that was not blank
	frames   []cFrame
	anchor   Frame // a Go frame, if its PC is set
	since    int   // lines after the last C frame
}

// A cFrame waits for the anchor, and is then entered by add.
type cFrame struct {
	pc  uint64
	add func(Frame)
}

const nonGo = "non-Go function"

var (
	goSignal   = regexp.MustCompile(`\bPC=0x([[:xdigit:]]{1,16}) m=\d+ sigcode=|\[signal .* pc=0x([[:xdigit:]]{1,16})\]`)
	goPC       = regexp.MustCompile(`(non-Go function at )?\bpc=0x([[:xdigit:]]{1,16})\s*$`)
	goPosition = regexp.MustCompile(`:\d+ \+0x([[:xdigit:]]{1,16}) fp=\w+ sp=\w+ pc=0x([[:xdigit:]]{1,16})\s*$`)
	goHasPlace = regexp.MustCompile(`:\d+ pc=`)
	// goFunction matches functions whose symbols have the name that is printed.
	goFunction = regexp.MustCompile(`(?:^|\s)(runtime\.cgocall|runtime\.gopark|main\.[A-Za-z]\w*)\([^()]*\)\s*$`)
)

func (g *goTraceback) scan(r *rewriter, l line) bool {
	const patience = 64 // lines within which the Go frames come
	if trimmedLen(l.text) == 0 {
		return false
	}
	previous := g.previous
	g.since++
	if g.frames != nil && (g.since > patience || len(g.frames) >= fullBatch || g.anchor.PC != 0 && strings.Contains(l.text, "goroutine ")) {
		g.finish(r)
	}
	g.previous = l
	switch {
	case strings.Contains(l.text, "signal arrived during "):
		g.signal(r, previous)
	case strings.Contains(previous.text, "unexpected signal during runtime execution"):
		g.signal(r, l)
		g.previous = line{}
	case strings.Contains(l.text, "pc=0x"):
		return g.frame(r, previous, l)
	}
	return false
}

// signal takes the address at which C code was interrupted.
func (g *goTraceback) signal(r *rewriter, l line) {
	m := goSignal.FindStringSubmatch(l.text)
	if m == nil || strings.Contains(l.text, arrow) || strings.Contains(l.text, `"`) {
		return
	}
	end := trimmedLen(l.text)
	g.hold(m[1]+m[2], func(frame Frame) { r.annotate(l, end, end, false, frame) })
}

func (g *goTraceback) frame(r *rewriter, previous, l line) bool {
	if m := goPosition.FindStringSubmatch(l.text); m != nil {
		if name := goFunction.FindStringSubmatch(previous.text); name != nil && g.frames != nil {
			g.goFrame(r, Frame{Module: named(goProgramName), Kind: FromSymbol, Symbol: name[1], Addr: hexValue(m[1]), PC: hexValue(m[2])})
		}
		return true
	}
	m := goPC.FindStringSubmatchIndex(l.text)
	if m == nil {
		return false
	}
	pc := group(l.text, m, 2)
	name, isSplit := strings.CutSuffix(previous.text[:trimmedLen(previous.text)], nonGo)
	switch {
	case m[2] >= 0:
		g.hold(pc, func(frame Frame) {
			r.add(l, m[2], m[3], frame, func(answer *lookup) string {
				return goLines(l, m[2], answer, pc) + l.again(m[2]) + "\t" + goPlace(answer.Frames[len(answer.Frames)-1])
			})
		})
	case isSplit: // from a symbolizer that knew no name
		g.hold(pc, func(frame Frame) {
			answer := r.add(previous, len(name), len(name)+len(nonGo), frame, func(answer *lookup) string { return goLines(previous, len(name), answer, pc) })
			r.edit(l, m[0], m[0], func() (string, bool) {
				if answer == nil || answer.Err != nil || goHasPlace.MatchString(l.text) {
					return "", false
				}
				return goPlace(answer.Frames[len(answer.Frames)-1]), true
			})
		})
	default:
		return false
	}
	return true
}

// goFrame takes the runtime's first frame as the anchor. The program's own show
// whether the file is the one that ran.
func (g *goTraceback) goFrame(r *rewriter, frame Frame) {
	if strings.HasPrefix(frame.Symbol, "main.") {
		r.probe(frame)
	} else if g.anchor.PC == 0 {
		g.anchor = frame
	}
}

func (g *goTraceback) hold(pc string, add func(Frame)) {
	g.frames, g.since = append(g.frames, cFrame{hexValue(pc), add}), 0
}

// waiting includes a line that the next may show to be a frame.
func (g *goTraceback) waiting() bool {
	text := g.previous.text
	return g.frames != nil || strings.HasSuffix(text[:trimmedLen(text)], nonGo) || strings.Contains(text, " sigcode=") || strings.Contains(text, "[signal ")
}

func (g *goTraceback) finish(r *rewriter) {
	for _, c := range g.frames {
		frame := Frame{Module: named(goProgramName), Addr: c.pc}
		if a := g.anchor; a.PC != 0 {
			frame.Kind, frame.Symbol, frame.Addr, frame.PC = FromSymbol, a.Symbol, c.pc-(a.PC-a.Addr), c.pc
		}
		c.add(frame)
	}
	*g = goTraceback{}
}

// goLines writes the inlined calls as Go does, and the name of the last function.
func goLines(l line, head int, answer *lookup, pc string) string {
	var out strings.Builder
	for _, f := range answer.Frames {
		out.WriteString(function(f))
		if f.Inlined {
			out.WriteString(l.again(head) + "\t" + goPlace(f) + "pc=0x" + pc + l.again(head))
		}
	}
	return out.String()
}

func goPlace(f symbolize.Frame) string {
	if f.File == "" {
		return ""
	}
	return escape.String(f.File) + ":" + strconv.Itoa(f.Line) + " "
}
