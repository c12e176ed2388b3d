package breakpad

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strconv"
	"strings"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

// Format is for [objfile.Formats]. With it, a .sym file opens like any other, and
// serves as the debug file of a stripped binary.
var Format = objfile.Format{Name: "Breakpad", Open: openContainer}

type container struct{ file *File }

func openContainer(r io.ReaderAt, size int64) (objfile.Container, error) {
	f, err := OpenReader(r, size)
	if err == ErrFormat {
		return nil, objfile.ErrFormat
	}
	if err != nil {
		return nil, err
	}
	return container{f}, nil
}

func (c container) Identity() (debugfind.Identity, error)   { return c.file.Module().identity(), nil }
func (container) Section(string) (*io.SectionReader, error) { return nil, fs.ErrNotExist }

func (c container) Layout() objfile.Layout {
	return objfile.Layout{Relative: true, SameBelow: c.file.Module().lowestBase()}
}

// lowestBase returns the lowest base but 0 at which linkers put such a module
// unless told otherwise. An address below it shows that the module is linked at 0.
func (m Module) lowestBase() uint64 {
	id := m.identity()
	isLibrary := strings.HasSuffix(m.Name, ".so") || strings.Contains(m.Name, ".so.") || strings.HasSuffix(m.Name, ".dylib")
	switch {
	case id.Format == "PE": // which is never linked at 0
		return 0
	case isLibrary:
		return math.MaxUint64
	case id.Format == "Mach-O" && (id.Arch == "x86_64" || id.Arch == "arm64" || id.Arch == "arm64e"):
		return 1 << 32
	case id.Format == "Mach-O":
		return 0x1000
	case id.Arch == "x86_64" || id.Arch == "i386":
		return 0x200000 // lld's
	}
	return 0x8000 // GNU ld's, on ARM
}

func (c container) Providers() []objfile.Provider {
	open := func(context.Context, *objfile.Target) (symbolize.Resolver, error) { return c.file, nil }
	return []objfile.Provider{{Name: Source, HasLines: true, Open: open}}
}

// identity gives what the binary itself would, so that either matches the other.
func (m Module) identity() debugfind.Identity {
	id := debugfind.Identity{Arch: m.Arch, Name: m.Name, CodeID: m.CodeID, BreakpadID: m.DebugID}
	if m.Arch == "x86" {
		id.Arch = "i386"
	}
	guid, age, ok := parseDebugID(m.DebugID)
	if ok {
		id.BreakpadID = formatDebugID(guid, age)
	}
	switch strings.ToLower(m.OS) {
	case "windows":
		id.Format, id.Name, id.DebugName = "PE", m.CodeFile, m.Name
		if ok {
			id.BuildID = binary.BigEndian.AppendUint32(guid, age)
		}
	case "mac", "ios":
		id.Format, id.BuildID, id.CodeID = "Mach-O", guid, hex.EncodeToString(guid)
	default:
		// The debug ID has only the start of the build ID.
		id.Format, id.CodeID = "ELF", strings.ToLower(m.CodeID)
		if buildID, err := hex.DecodeString(m.CodeID); err == nil && len(buildID) > 0 {
			id.BuildID = buildID
		}
	}
	return id
}

// parseDebugID takes an ID in either case, and one that lacks its age.
func parseDebugID(id string) (guid []byte, age uint32, ok bool) {
	const digits = 32
	if len(id) < digits {
		return nil, 0, false
	}
	guid, guidErr := hex.DecodeString(id[:digits])
	number, ageErr := strconv.ParseUint("0"+id[digits:], 16, 32)
	if guidErr != nil || ageErr != nil {
		return nil, 0, false
	}
	return guid, uint32(number), true
}

func formatDebugID(guid []byte, age uint32) string { return fmt.Sprintf("%X%x", guid, age) }
