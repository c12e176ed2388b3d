package kernel

import (
	"io/fs"
	"slices"

	"github.com/symkit/symkit/symbolize"
)

// Info tells where a kernel's lines come from, or why there are none.
type Info struct {
	BuildID []byte            // of the kernel, if known
	Vmlinux string            // the path of the file in use, or ""
	Bias    uint64            // KASLR: an address in the list less that in Vmlinux
	Modules map[string]string // the paths of the module files that lookups have opened
	// Problems has the first lines that could not be read, and the debug
	// files that were refused.
	Problems []error
}

// Info looks for the vmlinux, if no lookup has yet.
func (k *Kernel) Info() Info {
	s := k.current.Load()
	if s == nil {
		return Info{Problems: []error{fs.ErrClosed}}
	}
	core, _ := s.debug(k.ctx, 0)
	info := Info{Vmlinux: core.path, Bias: core.offset, Modules: map[string]string{}}
	info.Problems = append(info.Problems, s.problems...)
	for _, m := range s.images {
		if m == nil {
			continue
		}
		if m.name == "" {
			info.BuildID = []byte(m.buildID)
		}
		if d := m.found.Load(); d != nil {
			info.Problems = append(info.Problems, d.problems...)
			if m.name != "" && d.file != nil {
				info.Modules[m.name] = d.path
			}
		}
	}
	return info
}

// Problems implements [symbolize.ProblemReporter], with those of [Kernel.Info]
// and of the debug files that are open. It looks for none.
func (k *Kernel) Problems() []error {
	s := k.current.Load()
	if s == nil {
		return nil
	}
	all := slices.Clone(s.problems)
	for _, m := range s.images {
		if m == nil {
			continue
		}
		if d := m.found.Load(); d != nil {
			all = append(all, d.problems...)
			all = append(all, symbolize.Problems(d.shifted)...)
		}
	}
	return all
}
