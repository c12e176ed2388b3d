package report

import (
	"bytes"
	"regexp"
	"strings"
)

// An oops of Linux names a function, with an offset and its size. Build IDs come
// with CONFIG_STACKTRACE_BUILD_ID: the kernel's ends the line that starts "CPU:".
//
//	RIP: 0010:ext4_lookup+0x12/0x80 [ext4]
//	 ? ext4_lookup+0x12/0x80 [ext4 8d3f0c]
type oops struct {
	ids     map[string][]byte // by the name of the module
	recent  []*lookup         // program counters, which may come before their IDs
	faulted string            // the latest frame that is no return address
}

var (
	oopsFrame = regexp.MustCompile(`^.*(?:^|[^\w.$])(([A-Za-z_][\w.$]*)\+0x([[:xdigit:]]{1,8})/0x([[:xdigit:]]{1,8}))\b(?: \[([\w-]+)(?: ([[:xdigit:]]+))?\])?`)
	oopsCPU   = regexp.MustCompile(`CPU: \d+ .*Comm: .*?(?: ([[:xdigit:]]{40}))?\s*$`)
	// oopsExact matches the labels of program counters, on all processors.
	oopsExact = regexp.MustCompile(`\b(?:[RE]?IP|NIP|PC is at|pc|epc|ERA|PSW|WARNING)[ :]`)
)

func (o *oops) scan(r *rewriter, l line) bool {
	if strings.Contains(l.text, "[ cut here ]") || strings.Contains(l.text, "[ end trace ") || strings.Contains(l.text, "Linux version ") {
		*o = oops{} // what follows may be from another kernel
	}
	if strings.Contains(l.text, "Comm: ") {
		if m := oopsCPU.FindStringSubmatch(l.text); m != nil {
			o.learn(kernelName, moduleAt("", m[1]).BuildID)
		}
	}
	if !strings.Contains(l.text, "/0x") {
		return false
	}
	m := oopsFrame.FindStringSubmatchIndex(l.text)
	if m == nil {
		return false
	}
	text, before, after := group(l.text, m, 1), l.text[:m[2]], l.text[m[1]:]
	frame := Frame{Kind: FromSymbol, Symbol: group(l.text, m, 2), Addr: hexValue(group(l.text, m, 3)), SymbolSize: hexValue(group(l.text, m, 4))}
	if frame.Addr > frame.SymbolSize || strings.Contains(after, `"`) && !strings.HasPrefix(after, arrow) {
		return false // a quote may close a string, which nothing must follow
	}
	if oopsExact.MatchString(before) || strings.HasPrefix(after, " (P)") {
		o.faulted = strings.Clone(text)
	}
	// Some processors repeat the program counter at the top of the call trace.
	frame.Return = text != o.faulted && frame.Addr != 0
	frame.Module = o.module(group(l.text, m, 5), group(l.text, m, 6))
	if strings.Contains(after, arrow) {
		r.pass()
		return true
	}
	const maxRecent = 8
	if added := r.annotate(l, m[1], trimmedLen(l.text), true, frame); added != nil && !frame.Return {
		o.recent = append(o.recent[max(0, len(o.recent)-maxRecent):], added)
	}
	return true
}

func (o *oops) module(name, id string) Module {
	m := named(kernelName)
	if name != "" {
		m.Name = name + ".ko"
	}
	if id != "" {
		o.learn(m.Name, moduleAt("", id).BuildID)
	}
	m.Format, m.BuildID = "ELF", o.ids[m.Name]
	return m
}

// learn also gives the ID to the frames just before, which were printed without it.
func (o *oops) learn(name string, id []byte) {
	if bytes.Equal(o.ids[name], id) || len(name) > maxName || len(id) > maxName {
		return
	}
	if o.ids == nil || name == kernelName || len(o.ids) == maxModules {
		o.ids = map[string][]byte{}
	}
	o.ids[name] = id
	for _, l := range o.recent {
		if l.Module.Name == name && l.Module.IsAnonymous() {
			l.Module.BuildID = id
		}
	}
}
