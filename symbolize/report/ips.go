package report

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

// An ips is Apple's report in JSON: a header, and a body with the threads and the
// images. Only the objects of frames are rewritten, with Apple's own keys.
//
//	{"imageOffset":19888,"imageIndex":0}
type ips struct {
	first line // of the object that is being read
	text  strings.Builder
	depth int
}

var jsonStart = regexp.MustCompile(`^\x{feff}?\s*\{\s*(?:"|$)`)

func (p *ips) scan(r *rewriter, l line) bool {
	if p.waiting() && r.draft.Held() > maxHeld { // a line may have been too long to be seen
		p.finish(r)
	}
	if !p.waiting() {
		if !strings.Contains(l.text, "{") || !jsonStart.MatchString(l.text) {
			return false
		}
		p.first = l
	}
	isJSON := p.follow(l.text)
	p.text.WriteString(l.text)
	p.text.WriteString(l.end)
	if !isJSON || p.depth <= 0 {
		p.finish(r)
	}
	return isJSON
}

// follow tracks the nesting, and reports whether the line could be part of JSON.
func (p *ips) follow(text string) bool {
	inString := false
	text = strings.TrimPrefix(text, "\ufeff")
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{':
			p.depth++
		case c == '}':
			p.depth--
		case strings.IndexByte(" \t[]:,0123456789.+-Etruefalsn", c) < 0:
			return false
		}
	}
	return !inString
}

func (p *ips) waiting() bool { return p.text.Len() > 0 }

func (p *ips) finish(r *rewriter) {
	first, text := p.first, p.text.String()
	*p = ips{}
	frames := strings.Count(text, `"imageOffset"`)
	if frames == 0 {
		return
	}
	start := len(text) - len(textio.TrimMark([]byte(text)))
	found := false
	// A program may have put the header and the body on one line.
	for body := range (jsonValue{text[start:], start}).sequence() {
		found = rewriteIPS(r, first, body) || found
	}
	if found {
		return
	}
	for range frames {
		r.refuse("the .ips report", &symbolize.DamageError{Section: "JSON", Cause: "it is cut, malformed or over 16 MiB, or has no usedImages"})
	}
}

type ipsImage struct {
	Module
	base uint64
}

// An ipsReport is the body of one report.
type ipsReport struct {
	*rewriter
	first  line
	images []ipsImage
	loaded regions
}

func rewriteIPS(r *rewriter, first line, body jsonValue) bool {
	report := &ipsReport{rewriter: r, first: first}
	list, ok := body.member("usedImages")
	if !ok {
		return false
	}
	for _, value := range list.children() {
		if len(report.images) < maxRegions {
			report.image(value)
		}
	}
	for key, value := range body.children() {
		switch key {
		case "lastExceptionBacktrace":
			report.stack(value, false)
		case "threads":
			for _, thread := range value.children() {
				frames, _ := thread.member("frames")
				report.stack(frames, true)
			}
		}
	}
	return true
}

func (p *ipsReport) image(value jsonValue) {
	var image struct {
		Base, Size             uint64
		UUID, Arch, Path, Name string
	}
	if json.Unmarshal([]byte(value.text), &image) != nil {
		image.Size = 0 // its frames still go by its index
	}
	m := moduleAt(image.Path, image.UUID)
	m.Format, m.Arch, m.Name = "Mach-O", image.Arch, cmp.Or(image.Name, m.Name, "???")
	p.images = append(p.images, ipsImage{m, image.Base})
	if !m.IsAnonymous() && image.Size != 0 {
		p.loaded.add(region{start: image.Base, last: image.Base + image.Size - 1, module: &m})
	}
}

func (p *ipsReport) stack(frames jsonValue, atTop bool) {
	afterInlined := false // so that the system has said all about the next frame
	for _, value := range frames.children() {
		var f struct {
			ImageIndex, ImageOffset *uint64
			SymbolLocation          uint64
			Symbol, SourceFile      string
			Inline                  bool
		}
		err := json.Unmarshal([]byte(value.text), &f)
		switch {
		case err != nil || f.ImageIndex == nil || f.ImageOffset == nil:
		case f.Inline || afterInlined || f.SourceFile != "":
			p.pass()
		default:
			p.frame(value, *f.ImageIndex, Frame{Kind: Relative, Addr: *f.ImageOffset, Return: !atTop}, appleName{f.Symbol, f.SymbolLocation})
		}
		atTop, afterInlined = false, f.Inline
	}
}

func (p *ipsReport) frame(value jsonValue, index uint64, frame Frame, given appleName) {
	if index >= uint64(len(p.images)) {
		p.refuse("???", errNoImage)
		return
	}
	image := p.images[index]
	frame.Module = image.Module
	if frame.Module.IsAnonymous() {
		// The system puts a signed address in no image, and gives all of it.
		module, relative := p.loaded.findSigned(image.base + frame.Addr)
		if module == nil || !strings.HasPrefix(module.Arch, "arm64") {
			p.refuse(frame.Module.Name, errNoImage)
			return
		}
		frame.Module, frame.Addr = *module, relative
	}
	p.add(p.first, value.at, value.at+len(value.text), frame, func(answer *lookup) string {
		if given.fits(answer) && !answer.hasLines() {
			return ""
		}
		return ipsFrames(value, answer, given.best(answer))
	})
}

// ipsFrames gives an object for each inlined call, and then the frame with its own members.
func ipsFrames(frame jsonValue, answer *lookup, outer appleName) string {
	var place, own []string
	for key, value := range frame.children() {
		member := quote(key) + ":" + value.text
		switch key {
		case "symbol", "symbolLocation", "sourceFile", "sourceLine":
		case "imageOffset", "imageIndex":
			place, own = append(place, member), append(own, member)
		default:
			own = append(own, member)
		}
	}
	var objects []string
	for _, f := range answer.Frames {
		members := slices.Concat(place, []string{`"symbol":` + quote(cmp.Or(f.Function, "??")), `"inline":true`})
		if !f.Inlined {
			members = append(own, `"symbol":`+quote(outer.name), `"symbolLocation":`+strconv.FormatUint(outer.offset, 10))
		}
		if answer.hasLines() {
			members = append(members, `"sourceFile":`+quote(cmp.Or(f.File, "??")))
		}
		if f.Line != 0 {
			members = append(members, `"sourceLine":`+strconv.Itoa(f.Line))
		}
		objects = append(objects, "{"+strings.Join(members, ",")+"}")
	}
	return strings.Join(objects, ",")
}
