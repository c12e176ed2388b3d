package debugfind

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// ErrMismatch means that a file belongs to another build.
var ErrMismatch = errors.New("it is from another build")

// An Identity says which build is meant. Whoever asks for a build fills in what
// they know, and one ID is enough.
type Identity struct {
	Format string // such as "ELF", "Mach-O", "PE" or "wasm"
	Arch   string // such as "x86_64" or "arm64"
	Name   string // of the executable or library, without its folder

	// BuildID is ELF's GNU build ID, Mach-O's UUID, wasm's build ID, or PE's
	// CodeView GUID and then its age in four bytes, in the order of printing.
	// Profilers also put a Go build ID or a file hash here, and [Match] knows that.
	BuildID   []byte
	GoBuildID string
	// CodeID is what symbol servers file the executable under, in hexadecimal: the
	// time stamp and size of a PE image, or else the build ID.
	CodeID string
	// DebugName is the name of the debug file, if that differs from Name, as a PDB's does.
	DebugName string
	// BreakpadID is Breakpad's debug ID, where it is not derived: see [Identity.DebugID].
	BreakpadID string
	BigEndian  bool   // of an ELF file, whose debug ID depends on it
	FileHash   []byte // see [FileHash]

	// Key is the caller's own name for the build. Finders get it, and no file
	// is checked against it.
	Key string
}

// DebugID returns the ID that Breakpad and symbol servers file debug files
// under, or "". That is BreakpadID, or else it is derived from BuildID. Without
// a Format, the build is taken to be ELF.
func (id Identity) DebugID() string {
	if id.BreakpadID != "" || len(id.BuildID) == 0 || id.Format == "GSYM" { // which does not tell the format of its build
		return id.BreakpadID
	}
	guid, age := make([]byte, 16), uint32(0)
	copy(guid, id.BuildID)
	switch {
	case id.Format == "PE" && len(id.BuildID) == 20:
		age = binary.BigEndian.Uint32(id.BuildID[16:])
	case (id.Format == "ELF" || id.Format == "") && !id.BigEndian:
		slices.Reverse(guid[0:4])
		slices.Reverse(guid[4:6])
		slices.Reverse(guid[6:8])
	}
	return fmt.Sprintf("%X%x", guid, age)
}

// String names the first ID that id has, such as "build ID 983da642".
func (id Identity) String() string {
	for _, kind := range idKinds {
		if value := kind.of(&id); value != "" {
			return fmt.Sprintf("%s %.200s", kind.name, value)
		}
	}
	return fmt.Sprintf("the name %q", cmp.Or(id.Key, id.Name))
}

// IsAnonymous reports whether id has neither an ID nor a key.
func (id Identity) IsAnonymous() bool { return id.Key == "" && Match(id, Identity{}) == nil }

// idKinds are the IDs that a file can be checked by, the most telling first.
var idKinds = [...]struct {
	name string
	of   func(*Identity) string
}{
	{"build ID", func(id *Identity) string { return fmt.Sprintf("%x", id.BuildID) }},
	{"Go build ID", func(id *Identity) string { return id.GoBuildID }},
	{"debug ID", func(id *Identity) string { return strings.ToUpper(id.DebugID()) }},
	{"code ID", func(id *Identity) string { return strings.ToUpper(id.CodeID) }},
	{"file hash", func(id *Identity) string { return fmt.Sprintf("%x", id.FileHash) }},
}

// gsymIDSize is how much of a build ID a GSYM file has room for.
const gsymIDSize = 20

// Match returns nil if a file whose identity is has belongs to the build want,
// and else an error that matches [ErrMismatch].
//
// The first ID that both have decides: build ID, Go build ID, debug ID, code ID,
// file hash. If they have none in common, the file is refused, unless want has
// no ID at all.
func Match(want, has Identity) error {
	if id := want.BuildID; len(id) > 0 {
		isCut := has.Format == "GSYM" && len(has.BuildID) == gsymIDSize && bytes.HasPrefix(id, has.BuildID)
		if isCut || string(id) == has.GoBuildID || bytes.Equal(id, has.FileHash) {
			return nil
		}
	}
	// The debug ID depends on the format, which one side may not know.
	if want.Format == "" {
		want.Format, want.BigEndian = has.Format, has.BigEndian
	}
	var lacking error
	for _, kind := range idKinds {
		wanted, own := kind.of(&want), kind.of(&has)
		switch {
		case wanted == "":
		case own == wanted:
			return nil
		case own != "":
			return fmt.Errorf("%w: its %s is %.200s, not %.200s", ErrMismatch, kind.name, own, wanted)
		case lacking == nil:
			lacking = fmt.Errorf("%w: it has no %s, and should have %.200s", ErrMismatch, kind.name, wanted)
		}
	}
	return lacking
}

// FileHash returns the ID that OpenTelemetry's profilers give the file of size
// bytes in r ("process.executable.build_id.htlhash"). It reads 8 KiB at most.
func FileHash(r io.ReaderAt, size int64) ([]byte, error) {
	sum := sha256.New()
	part := make([]byte, max(0, min(size, 4096)))
	for _, offset := range []int64{0, size - int64(len(part))} {
		if _, err := io.ReadFull(io.NewSectionReader(r, offset, int64(len(part))), part); err != nil {
			return nil, err
		}
		sum.Write(part)
	}
	sum.Write(binary.BigEndian.AppendUint64(nil, uint64(size)))
	return sum.Sum(nil)[:16], nil
}
