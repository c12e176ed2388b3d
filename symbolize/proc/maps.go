package proc

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

// A Mapping is a range of addresses and what is mapped there.
//
// The file must have BuildID if that is set, or else Device and Inode if those
// are. With neither, Path is trusted.
type Mapping struct {
	Start      uint64 `json:"start"`
	End        uint64 `json:"end"`
	Offset     uint64 `json:"offset"`             // of Start in the file
	Path       string `json:"path,omitempty"`     // as the process sees it, or a name such as "[vdso]"
	BuildID    string `json:"build_id,omitempty"` // in hexadecimal
	Device     uint64 `json:"device,omitempty"`   // major<<32 | minor
	Inode      uint64 `json:"inode,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	Deleted    bool   `json:"deleted,omitempty"` // Path no longer names the file
	// ImageStart is the address at which the file's image starts, or 0. With it,
	// a Breakpad file can answer without the binary.
	ImageStart uint64 `json:"image_start,omitempty"`
}

const (
	vdsoName      = "[vdso]"
	deletedSuffix = " (deleted)"
)

// hasFile tells files from the names that Linux and perf give to plain memory.
func (m *Mapping) hasFile() bool {
	if m.BuildID != "" || m.Path == vdsoName {
		return true
	}
	for _, prefix := range []string{"[", "//anon", "anon_inode:", "/anon_hugepage", "/SYSV", "/dev/zero"} {
		if strings.HasPrefix(m.Path, prefix) {
			return false
		}
	}
	return m.Path != ""
}

// ParseMaps reads a saved copy of /proc/PID/maps or smaps. It takes any line
// ends, UTF-16, blank lines, comments, and a log's prefix on each line.
//
// With an error it also returns all the mappings that it could read. The first
// line that is no mapping is reported as a [*symbolize.DamageError].
func ParseMaps(r io.Reader) (mappings []Mapping, err error) {
	lines := textio.NewReader(r)
	for {
		line, readErr := lines.Line()
		if readErr == io.EOF {
			return mappings, err
		} else if readErr != nil && !errors.Is(readErr, textio.ErrTooLong) {
			return mappings, readErr
		}
		text := strings.TrimSpace(string(line))
		if readErr == nil && (text == "" || text[0] == '#') {
			continue
		}
		if m, ok := findMapping(text); ok {
			mappings = append(mappings, m)
		} else if err == nil && !smapsField.MatchString(text) {
			cause := fmt.Sprintf("line %d is not START-END PERMS OFFSET DEVICE INODE PATH", lines.Number())
			err = &symbolize.DamageError{Section: "maps", Cause: cause}
		}
	}
}

var (
	mappingStart = regexp.MustCompile(`[[:xdigit:]]+-[[:xdigit:]]+[ \t]+[r-][w-][x-][ps][ \t]`)
	smapsField   = regexp.MustCompile(`(^|\s)(\w+:\s+\d+ kB|(THPeligible|ProtectionKey):\s+\d+|VmFlags:.*)$`)
)

func findMapping(line string) (Mapping, bool) {
	if m, ok := parseMapping(line); ok {
		return m, true
	}
	if at := mappingStart.FindStringIndex(line); at != nil {
		return parseMapping(line[at[0]:])
	}
	return Mapping{}, false
}

// parseMapping takes a line as the kernel writes it, without its end.
func parseMapping(line string) (m Mapping, ok bool) {
	field := func() string {
		end := strings.IndexAny(line, " \t")
		if end < 0 {
			end = len(line)
		}
		text := line[:end]
		line = strings.TrimLeft(line[end:], " \t")
		return text
	}
	ok = true
	number := func(text string, base, bits int) uint64 {
		n, err := strconv.ParseUint(text, base, bits)
		ok = ok && err == nil
		return n
	}
	start, end, _ := strings.Cut(field(), "-")
	m.Start, m.End = number(start, 16, 64), number(end, 16, 64)
	perms := field()
	m.Offset = number(field(), 16, 64)
	major, minor, _ := strings.Cut(field(), ":")
	m.Device = number(major, 16, 32)<<32 | number(minor, 16, 32)
	m.Inode = number(field(), 10, 64)
	if !ok || len(perms) != 4 || m.Start >= m.End {
		return Mapping{}, false
	}
	m.Executable = perms[2] == 'x'
	m.Path, m.Deleted = strings.CutSuffix(line, deletedSuffix)
	m.Path = strings.Clone(strings.ReplaceAll(m.Path, `\012`, "\n"))
	return m, true
}

// parseKernelMaps splits at "\n" alone, since a path may hold any other byte.
func parseKernelMaps(text string) (mappings []Mapping) {
	for line := range strings.SplitSeq(text, "\n") {
		if m, ok := parseMapping(line); ok {
			mappings = append(mappings, m)
		}
	}
	return mappings
}
