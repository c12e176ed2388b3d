package gsym

import "strings"

const (
	magic      = 0x4753594d // "GSYM", as a number in the file's byte order
	version    = 1
	headerSize = 48
	maxIDSize  = 20
)

// The kinds of part in a function's record.
const (
	partEnd = iota
	partLines
	partCalls
)

// Opcodes of line tables. Each from opFirstSpecial on advances both the address
// and the line, and adds a row.
const (
	opEnd = iota
	opSetFile
	opAdvanceAddr // and add a row
	opAdvanceLine
	opFirstSpecial
)

// maxInlineDepth bounds the frames of one answer. Real code reaches about 100.
const maxInlineDepth = 1024

// GSYM lists each contiguous part of a function by itself, and has no field for
// the entry. We keep that in the call line of the root of the inlined calls,
// which LLVM writes as 0 and never reads. Other values count from the part.
const (
	entryAtStart = iota
	entryUnknown
)

func encodeEntry(entry, start uint64) uint32 {
	switch distance := int64(entry - start); {
	case distance == 0:
		return entryAtStart
	case entry == 0 || distance <= -1<<30 || distance >= 1<<30:
		return entryUnknown
	default:
		return uint32(distance<<1^distance>>63) + entryUnknown
	}
}

func decodeEntry(code uint32, start uint64) uint64 {
	switch code {
	case entryAtStart:
		return start
	case entryUnknown:
		return 0
	}
	folded := uint64(code - entryUnknown)
	return start + (folded>>1 ^ -(folded & 1))
}

func alignUp(offset, size uint64) uint64 { return (offset + size - 1) / size * size }

// joinPath puts the two strings of a file entry together, as LLVM prints them.
func joinPath(dir, base string) string {
	switch {
	case dir == "" || base == "" || strings.HasSuffix(dir, "/") || strings.HasSuffix(dir, `\`):
		return dir + base
	case strings.Contains(dir, `\`) && !strings.Contains(dir, "/"):
		return dir + `\` + base
	}
	return dir + "/" + base
}

// splitPath is the inverse of joinPath. A path that would not come back as it
// was stays in one piece.
func splitPath(path string) (dir, base string) {
	if at := strings.LastIndexAny(path, `/\`); at > 0 && joinPath(path[:at], path[at+1:]) == path {
		return path[:at], path[at+1:]
	}
	return "", path
}
