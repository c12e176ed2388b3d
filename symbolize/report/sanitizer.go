package report

import (
	"regexp"
	"strings"
)

// A sanitizer prints link-time addresses that it has moved back already. Each
// answer takes the form that it would have had with a symbolizer at hand.
//
//	#0 0x55ff1d74aab2  (/opt/app+0x10bab2) (BuildId: 8d3f0c)
//	#0 <null> <null> (app+0xe460f) (BuildId: 8d3f0c)
//	SUMMARY: AddressSanitizer: heap-use-after-free (/opt/app+0x10bab2) (BuildId: 8d3f0c)
//	(/opt/app+0x30ece): runtime error: signed integer overflow
type sanitizer struct{}

var (
	sanitizerOffset  = regexp.MustCompile(`\+0x([[:xdigit:]]{1,16})\)(?:\s+\(BuildId: ([[:xdigit:]]+)\))?`)
	sanitizerFrame   = regexp.MustCompile(`#\d+\s+0x[[:xdigit:]]+(\s+)(in .*)?$`)
	sanitizerThread  = regexp.MustCompile(`#\d+ (.*) <null> $`)
	sanitizerSummary = regexp.MustCompile(`SUMMARY: \w+Sanitizer: [^#]*$`)
	appleArchSuffix  = regexp.MustCompile(`:(arm64\w*|armv\w+|x86_64h?|i386)$`)
)

func (sanitizer) scan(r *rewriter, l line) bool {
	if !strings.Contains(l.text, "0x") || !strings.ContainsAny(l.text, "#(") {
		return false
	}
	frame, start, end := sanitizerLocation(l.text)
	if end == 0 {
		done := strings.Contains(l.text, " in ") && sanitizerFrame.MatchString(l.text)
		if done {
			r.pass()
		}
		return done
	}
	before, after := l.text[:start], strings.TrimRight(l.text[end:], " \t")
	location := l.text[start:end]
	if m := sanitizerFrame.FindStringSubmatchIndex(before); m != nil && after == "" {
		r.add(l, m[2], end, frame, func(answer *lookup) string { return sanitizerLines(l, m[2], answer, m[4] >= 0, location) })
	} else if m := sanitizerThread.FindStringSubmatchIndex(before); m != nil && after == "" {
		r.add(l, m[2], end, frame, func(answer *lookup) string {
			return threadSanitizerLines(l, m[2], answer, group(before, m, 1) != "<null>", location)
		})
	} else if sanitizerSummary.MatchString(before) && (after == "" || strings.HasPrefix(after, " in ")) {
		r.add(l, start, trimmedLen(l.text), frame, func(answer *lookup) string {
			switch f := answer.Frames[0]; {
			case f.File != "":
				return position(f) + " in " + function(f)
			case after == "":
				return location + " in " + function(f)
			}
			return ""
		})
	} else if strings.HasPrefix(after, ": runtime error: ") {
		r.add(l, start, end, frame, func(answer *lookup) string {
			if answer.Frames[0].File == "" {
				return ""
			}
			return position(answer.Frames[0])
		})
	} else {
		return false
	}
	return true
}

// sanitizerLocation finds "(PATH+0xOFFSET)" with its build ID. Without one, end is 0.
func sanitizerLocation(text string) (frame Frame, start, end int) {
	plus := strings.LastIndex(text, "+0x")
	if plus < 0 {
		return Frame{}, 0, 0
	}
	m := sanitizerOffset.FindStringSubmatch(text[plus:])
	if start = opening(text[:plus]); m == nil || start < 0 {
		return Frame{}, 0, 0
	}
	path := text[start+1 : plus]
	arch := appleArchSuffix.FindString(path)
	frame = Frame{Module: moduleAt(strings.TrimSuffix(path, arch), m[2]), Addr: hexValue(m[1])}
	if arch != "" {
		frame.Module.Format, frame.Module.Arch = "Mach-O", arch[1:]
	}
	return frame, start, plus + len(m[0])
}

// opening returns the index of the last parenthesis that is left open, or -1.
func opening(text string) int {
	for i, depth := len(text)-1, 0; i >= 0; i-- {
		switch text[i] {
		case ')':
			depth++
		case '(':
			if depth--; depth < 0 {
				return i
			}
		}
	}
	return -1
}

func sanitizerLines(l line, head int, answer *lookup, hasSymbol bool, location string) string {
	if !answer.hasLines() {
		if hasSymbol {
			return ""
		}
		return " in " + function(answer.Frames[0]) + " " + location
	}
	var lines []string
	for _, f := range answer.Frames {
		lines = append(lines, " in "+function(f)+" "+position(f))
	}
	return strings.Join(lines, l.again(head))
}

func threadSanitizerLines(l line, head int, answer *lookup, hasSymbol bool, location string) string {
	if !answer.hasLines() {
		if hasSymbol {
			return ""
		}
		return function(answer.Frames[0]) + " <null> " + location
	}
	var lines []string
	for _, f := range answer.Frames {
		lines = append(lines, function(f)+" "+position(f)+" "+location)
	}
	return strings.Join(lines, l.again(head))
}
