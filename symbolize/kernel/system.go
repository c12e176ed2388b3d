package kernel

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/regular"
)

const (
	maxSystemFile = 1 << 20
	noteBuildID   = 3
)

func (c *config) systemFile(path string) ([]byte, error) {
	f, _, err := regular.OpenIn(c.root, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxSystemFile))
}

// release is what "uname -r" prints, or "" for a saved list.
func (c *config) release() string {
	if !c.running {
		return ""
	}
	text, _ := c.systemFile("/proc/sys/kernel/osrelease")
	return strings.TrimSpace(string(text))
}

// buildIDOf returns the ID of a module or, for "", the kernel, if it is known.
func (c *config) buildIDOf(module string) []byte {
	path := "/sys/kernel/notes"
	switch {
	case !c.running && module == "":
		return c.buildID
	case !c.running:
		return nil
	case module != "":
		path = "/sys/module/" + module + "/notes/.note.gnu.build-id"
	}
	notes, _ := c.systemFile(path)
	for note, err := range elfnote.Parse(notes, binary.NativeEndian, 4) {
		if err == nil && note.Owner == "GNU" && note.Type == noteBuildID {
			return note.Data
		}
	}
	return nil
}

// sectionsOf reads where a module's sections are. The address in /proc/modules
// would not do: it need not be that of .text, and says nothing of the others.
func (c *config) sectionsOf(module string) (map[string]uint64, error) {
	if sections := c.moduleFiles[module].sections; sections != nil {
		return sections, nil
	}
	if !c.running {
		return nil, fmt.Errorf("module %q: a saved list needs the addresses of its sections", module)
	}
	dir := "/sys/module/" + module + "/sections/"
	path, err := regular.HostPath(c.root, dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	sections := map[string]uint64{}
	for _, entry := range entries {
		text, err := c.systemFile(dir + entry.Name())
		if err != nil {
			return nil, err
		}
		if addr, ok := parseAddr([]byte(strings.TrimSpace(string(text)))); ok && addr != 0 {
			sections[entry.Name()] = addr
		}
	}
	if len(sections) == 0 {
		return nil, fmt.Errorf("%s: %w", path, ErrHidden)
	}
	return sections, nil
}

// moduleName is the kernel's spelling of a module's file name.
func moduleName(name string) string { return strings.ReplaceAll(name, "-", "_") }
