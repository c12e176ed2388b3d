package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/jit/v8log"
	"github.com/symkit/symkit/symbolize/objfile"
)

// nativeNames names the frames of a V8 log that are in its libraries.
type nativeNames struct {
	console *console
	search  *searchFlags
	logged  time.Time // when the log was last written
	names   *demangle.Demangler
	files   map[v8log.Library]*objfile.File // nil for one that cannot be used
	frames  []symbolize.Frame
}

func newNativeNames(c *console, search *searchFlags, logged time.Time) *nativeNames {
	return &nativeNames{console: c, search: search, logged: logged, names: newDemangler(demangle.NoParams), files: map[v8log.Library]*objfile.File{}}
}

func (n *nativeNames) close() {
	for _, file := range n.files {
		if file != nil {
			file.Close()
		}
	}
}

// fill names the frames of a tick in place. Those that it cannot name keep their library.
func (n *nativeNames) fill(log *v8log.Reader, tick *v8log.Event) {
	stack := tick.Stack
	for i := range tick.Frames {
		f := &tick.Frames[i]
		if f.Inlined { // it shares the address of the next
			continue
		}
		if f.Function == "" && f.File != "" {
			f.Function = n.name(log, stack[0])
		}
		stack = stack[1:]
	}
}

func (n *nativeNames) name(log *v8log.Reader, addr uint64) string {
	library, _ := log.LibraryAt(addr)
	file := n.file(library)
	if file == nil {
		return ""
	}
	linked, err := file.AddrOfOffset(addr - library.Start)
	if err == nil {
		n.frames, err = file.Resolve(n.frames[:0], linked)
	}
	if err != nil {
		if !errors.Is(err, symbolize.ErrNotFound) {
			n.console.report(fmt.Errorf("%s: %w", library.Path, err))
		}
		return ""
	}
	return n.names.Name(n.frames[len(n.frames)-1].Function)
}

// file says once why a library cannot be used. That is no fault of the log, which
// may well be from another machine.
func (n *nativeNames) file(library v8log.Library) *objfile.File {
	file, tried := n.files[library]
	if tried || !path.IsAbs(library.Path) || len(n.files) > maxOpenModules {
		return file
	}
	var err error
	if len(n.files) == maxOpenModules {
		err = fmt.Errorf("ticks are in more libraries than the limit of %d", maxOpenModules)
	} else {
		file, err = n.open(library)
	}
	if err != nil {
		n.console.say("native code is left unnamed: " + err.Error())
	}
	n.files[library] = file
	return file
}

// open checks what it can, since the log has no build IDs.
func (n *nativeNames) open(library v8log.Library) (*objfile.File, error) {
	host, err := regular.HostPath(n.search.root, library.Path)
	if err != nil {
		return nil, err
	}
	// What is below a root has been copied there, and its times say nothing.
	if info, err := os.Stat(host); err == nil && n.search.root == "" && info.ModTime().After(n.logged) {
		return nil, fmt.Errorf("%s is newer than the log", host)
	}
	file, err := objfile.Open(host, append(n.search.fileOptions(), objfile.NamesOnly())...)
	if err != nil {
		return nil, err
	}
	switch {
	case file.Format() != "ELF":
		err = fmt.Errorf("%s is not ELF", host)
	case !hasSegmentEnding(file.Layout(), library.End-library.Start):
		err = fmt.Errorf("%s is not the build that was logged: its code has another size", host)
	default:
		return file, nil
	}
	file.Close()
	return nil, err
}

// hasSegmentEnding reports whether the mapping of some segment ends at that offset.
func hasSegmentEnding(layout *objfile.Layout, end uint64) bool {
	for _, s := range layout.Segments {
		for _, page := range []uint64{4 << 10, 16 << 10, 64 << 10} {
			if (s.Offset+s.FileSize+page-1)&^(page-1) == end {
				return true
			}
		}
	}
	return false
}
