package machofile

import (
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/section"
)

// ErrNotArchive is the error for a file that is no static library.
var ErrNotArchive = errors.New("it is not an archive")

// A Member is a file in an archive.
type Member struct {
	Offset, Size int64
	Changed      int64 // in seconds since 1970
}

// Members lists a static library of BSD's or GNU's kind by name, which several
// members can share. With damage, it still returns those that come before.
func Members(r *io.SectionReader) (map[string][]Member, error) {
	const table, magic, headerSize, perMember = "archive", "!<arch>\n", 60, 128
	load := func(offset, size uint64) (string, error) {
		if err := section.AccountOf(r).Bulk().Afford(int64(perMember + size)); err != nil {
			return "", section.Exceeded(table, offset, err)
		}
		data, err := section.Load(table, r, r.Size(), offset, size)
		return string(data), err
	}
	start, err := load(0, uint64(min(r.Size(), int64(len(magic)))))
	if err != nil {
		return nil, err
	} else if start != magic {
		return nil, ErrNotArchive
	}
	members, longNames := map[string][]Member{}, ""
	for at, whole := uint64(len(magic)), uint64(r.Size()); at < whole; at += at & 1 {
		header, err := load(at, headerSize)
		if err != nil {
			return members, err
		}
		field := func(start, end int) string { return strings.TrimRight(header[start:end], " ") }
		size, err := strconv.ParseUint(field(48, 58), 10, 63)
		if err != nil || header[58:] != "`\n" || size > whole-at-headerSize {
			return members, section.New(table, nil).Damage(at, "a member has no header, or is cut short")
		}
		name, offset := field(0, 16), at+headerSize
		at = offset + size
		if length, ok := numberAfter("#1/", name); ok && length <= min(size, maxMemberName) { // BSD: the name comes first
			name, err = load(offset, length)
			name, offset = strings.TrimRight(name, "\x00"), offset+length
		} else if place, ok := numberAfter("/", name); ok && place < uint64(len(longNames)) { // GNU: it is in a table
			name, _, _ = strings.Cut(longNames[place:min(place+maxMemberName, uint64(len(longNames)))], "\n")
		} else if name == "//" {
			longNames, err = load(offset, size)
		}
		if err != nil {
			return members, err
		}
		changed, _ := strconv.ParseInt(field(16, 28), 10, 64) // GNU's tables have none
		name = strings.Clone(strings.TrimSuffix(name, "/"))
		members[name] = append(members[name], Member{Offset: int64(offset), Size: int64(at - offset), Changed: changed})
	}
	return members, nil
}

const maxMemberName = 1024

func numberAfter(prefix, s string) (n uint64, ok bool) {
	digits, found := strings.CutPrefix(s, prefix)
	n, err := strconv.ParseUint(digits, 10, 63)
	return n, found && err == nil
}
