package demangle

import (
	"github.com/symkit/symkit/symbolize"
)

// Wrap returns a resolver that answers as r does, with each Function passed
// through [Demangler.Name]. Batches reach r whole, and are demangled on all
// cores. The other optional interfaces are forwarded too, and Memory leaves out
// the demangled names, which the users of d share.
func (d *Demangler) Wrap(r symbolize.Resolver) symbolize.Resolver {
	return symbolize.MapFrames(r, func(frames []symbolize.Frame) {
		for i := range frames {
			frames[i].Function = d.Name(frames[i].Function)
		}
	})
}
