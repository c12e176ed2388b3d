package report

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/escape"
)

// An appleCrash is the text of a .crash file. Its frames have addresses in the
// process, which only the list of images at its end explains.
//
//	Thread 0 Crashed:
//	0   My App   0x0000000102a04db0 0x102a00000 + 19888
//	1   UIKit    0x000000018e1bdbde -[UIView layout] + 110
//
//	Binary Images:
//	0x102a00000 - 0x102a0ffff My App arm64  <4c4c44ef55553144a1dd1545e8c7f82e> /var/My App.app/My App
type appleCrash struct {
	inStacks, inImages bool
	atTop              bool // of a thread, whose first frame is no return address
	afterInlined       bool // so that the system has said all about the next frame
	isIntel            bool // so that no address is signed
	frames             []func()
	images             regions
}

var (
	appleHeading = regexp.MustCompile(`\b(?:(Thread) \d+(?: Crashed)?|Last Exception Backtrace|Application Specific Backtrace(?: \d+)?):`)
	appleFrame   = regexp.MustCompile(`(?:^|\s)\d+\s+(\S.*?)\s+0x([[:xdigit:]]{1,16})\s+(\S.*)$`)
	appleSymbol  = regexp.MustCompile(`^(.*?) \+ (\d+|0x[[:xdigit:]]+)(?: \(.*\))?$`)
	appleDone    = regexp.MustCompile(`(?::\d+\)|\[inlined\])$`)
	appleList    = regexp.MustCompile(`\((0x[[:xdigit:]]{1,16}(?: 0x[[:xdigit:]]{1,16})+)\)$`)
	appleImage   = regexp.MustCompile(`0x([[:xdigit:]]{1,16})\s*-\s*(?:0x([[:xdigit:]]{1,16})|\?+)\s+\+?(.*?)\s*(?:<([[:xdigit:]-]{32,36})>\s*(.*))?$`)
	appleArch    = regexp.MustCompile(`\s(arm64\w*|armv\w+|x86_64h?|i386)(?:\s|$)`)

	errNoImage = lackf("no image that the report lists with a UUID covers the address")
)

func (c *appleCrash) scan(r *rewriter, l line) bool {
	text := l.text[:trimmedLen(l.text)]
	if text == "" {
		return false
	}
	if c.inImages {
		if m := appleImage.FindStringSubmatch(text); m != nil {
			c.image(m)
			return true
		}
		c.finish(r)
	}
	atTop := c.atTop
	c.atTop = false
	switch {
	case strings.Contains(text, "Incident Identifier:") || strings.Contains(text, "Code Type:"):
		c.finish(r) // the report before was cut
		c.isIntel = strings.Contains(text, "X86")
	case strings.HasSuffix(text, "Binary Images:"):
		c.inImages = true
	case c.inStacks && strings.Contains(text, "0x") && c.frame(r, l, text, atTop):
		return true
	case strings.Contains(text, "Thread ") || strings.Contains(text, " Backtrace"):
		if m := appleHeading.FindStringSubmatch(text); m != nil {
			c.inStacks, c.atTop = true, m[1] != ""
		}
	}
	return false
}

func (c *appleCrash) image(m []string) {
	module := moduleAt(m[5], m[4])
	module.Format, module.Name = "Mach-O", cmp.Or(module.Name, m[3])
	if arch := appleArch.FindStringSubmatch(m[3]); arch != nil {
		module.Arch = arch[1]
	}
	if !module.IsAnonymous() && c.waiting() {
		c.images.add(region{start: hexValue(m[1]), last: hexValue(m[2]), module: &module})
	}
}

func (c *appleCrash) frame(r *rewriter, l line, text string, atTop bool) bool {
	if m := appleList.FindStringSubmatchIndex(text); m != nil && !appleFrame.MatchString(text) {
		c.hold(r, func() { c.list(r, l, m) })
		return true
	}
	m := appleFrame.FindStringSubmatchIndex(text)
	if m == nil {
		return false
	}
	rest := group(text, m, 3)
	done := c.afterInlined || appleDone.MatchString(rest)
	if c.afterInlined = strings.HasSuffix(rest, "[inlined]"); done {
		r.pass()
		return true
	}
	symbol := appleSymbol.FindStringSubmatch(rest)
	if symbol == nil {
		return false
	}
	c.hold(r, func() {
		frame, ok := c.locate(hexValue(group(text, m, 2)), !atTop)
		if !ok {
			r.refuse(group(text, m, 1), errNoImage)
			return
		}
		given := appleName{name: symbol[1]}
		given.offset, _ = strconv.ParseUint(symbol[2], 0, 64)
		if strings.HasPrefix(given.name, "0x") || given.name == frame.Module.Name {
			given = appleName{}
		}
		r.add(l, m[6], m[7], frame, func(answer *lookup) string {
			if given.fits(answer) && !answer.hasLines() {
				return ""
			}
			return strings.Join(appleLines(answer, given), l.again(m[6]))
		})
	})
	return true
}

// hold keeps a frame until the images are known.
func (c *appleCrash) hold(r *rewriter, add func()) {
	if len(c.frames) == maxLookups {
		r.overflow()
		return
	}
	c.frames = append(c.frames, add)
}

func (c *appleCrash) locate(addr uint64, isReturn bool) (Frame, bool) {
	module, relative := c.images.find(addr)
	if !c.isIntel {
		module, relative = c.images.findSigned(addr)
	}
	if module == nil {
		return Frame{}, false
	}
	return Frame{Module: *module, Kind: Relative, Addr: relative, Return: isReturn}, true
}

// list turns an exception's "(0x1a2b 0x3c4d)" into lines, if any of it is named.
func (c *appleCrash) list(r *rewriter, l line, m []int) {
	addrs := strings.Fields(group(l.text, m, 1))
	answers := make([]*lookup, len(addrs))
	for i, addr := range addrs {
		if frame, ok := c.locate(hexValue(addr), true); ok {
			answers[i] = r.look(frame)
		} else {
			r.refuse("???", errNoImage)
		}
	}
	r.edit(l, m[0], m[1], func() (text string, anyNamed bool) {
		var lines []string
		for i, answer := range answers {
			addr := hexValue(addrs[i])
			name, rests := "???", []string{fmt.Sprintf("0x0 + %d", addr)}
			if answer != nil {
				name, rests[0] = answer.Module.Name, fmt.Sprintf("%#x + %d", addr-answer.Addr, answer.Addr)
			}
			if answer != nil && answer.Err == nil {
				rests, anyNamed = appleLines(answer, appleName{}), true
			}
			for _, rest := range rests {
				lines = append(lines, fmt.Sprintf("%-3d %-30.100s\t%s %s", i, escape.String(name), addrs[i], rest))
			}
		}
		return strings.Join(lines, l.again(m[0])), anyNamed
	})
}

func (c *appleCrash) waiting() bool { return c.frames != nil }

func (c *appleCrash) finish(*rewriter) {
	for _, add := range c.frames {
		add()
	}
	*c = appleCrash{}
}

// An appleName is the symbol that the system found for a frame, if any.
type appleName struct {
	name   string
	offset uint64
}

// fits reports whether it is the function of the answer. Then it stays, since the
// system also demangles Swift. In a stripped file it may be a neighbour's.
func (n appleName) fits(answer *lookup) bool {
	offset, ok := answer.offset()
	return n.name != "" && (!ok || offset == n.offset)
}

// best returns the name and offset to show for the outermost function.
func (n appleName) best(answer *lookup) appleName {
	if n.fits(answer) {
		return n
	}
	offset, _ := answer.offset()
	return appleName{cmp.Or(answer.Frames[len(answer.Frames)-1].Function, "??"), offset}
}

func appleLines(answer *lookup, given appleName) (lines []string) {
	for _, f := range answer.Frames {
		text, mark := function(f), " [inlined]"
		if !f.Inlined {
			best := given.best(answer)
			text, mark = escape.String(best.name)+" + "+strconv.FormatUint(best.offset, 10), ""
		}
		if answer.hasLines() {
			text += fmt.Sprintf(" (%s:%d)", escape.String(cmp.Or(f.File, "??")), f.Line)
		}
		lines = append(lines, text+mark)
	}
	return lines
}
