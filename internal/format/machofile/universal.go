package machofile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/section"
)

// ErrArch means that a file lacks the architecture that was asked for.
var ErrArch = errors.New("no such architecture")

type arch struct{ cpu, subtype uint32 }

const (
	cpuX86, cpuARM, cpuPPC = 7, 12, 18
	cpu64, cpu64With32     = 1 << 24, 2 << 24
)

var archNames = map[arch]string{
	{cpuX86, 3}: "i386", {cpuX86 | cpu64, 3}: "x86_64", {cpuX86 | cpu64, 8}: "x86_64h",
	{cpuARM, 6}: "armv6", {cpuARM, 9}: "armv7", {cpuARM, 11}: "armv7s", {cpuARM, 12}: "armv7k",
	{cpuARM | cpu64, 0}: "arm64", {cpuARM | cpu64, 1}: "arm64v8", {cpuARM | cpu64, 2}: "arm64e", {cpuARM | cpu64With32, 1}: "arm64_32",
	{cpuPPC, 0}: "ppc", {cpuPPC, 10}: "ppc7400", {cpuPPC, 100}: "ppc970", {cpuPPC | cpu64, 0}: "ppc64",
}

// appleName also takes the names that Go and LLVM use.
func appleName(name string) string {
	return cmp.Or(otherNames[name], name)
}

var otherNames = map[string]string{"amd64": "x86_64", "386": "i386", "arm": "armv7", "aarch64": "arm64"}

func readArch(c *cursor.Cursor) arch {
	const capabilities = 0xff000000
	return arch{cpu: c.U32(), subtype: c.U32() &^ capabilities}
}

func (a arch) String() string {
	if name, known := archNames[a]; known {
		return name
	}
	return fmt.Sprintf("cpu%d.%d", a.cpu, a.subtype)
}

// resembles reports whether name is of the same processor, as arm64e is of arm64's.
func (a arch) resembles(name string) bool {
	name = appleName(name)
	for other, its := range archNames {
		if its == name {
			return other.cpu == a.cpu
		}
	}
	return a.String() == name
}

// A slice is the part of a universal file for one architecture.
type slice struct {
	arch
	extent
}

// A Java class has the same magic number, and where the count of slices would
// be, a version of at least 45.
const maxSlices = 44

// readSlices returns none for a file that is not universal.
func readSlices(r io.ReaderAt, size int64) ([]slice, error) {
	const name, magic32, magic64, largestEntry = "universal header", 0xcafebabe, 0xcafebabf, 32
	data, err := section.Load(name, r, size, 0, uint64(min(size, 8+maxSlices*largestEntry)))
	if err != nil {
		return nil, err
	}
	c := cursor.Cursor{Data: data, BigEndian: true}
	magic, count, word := c.U32(), c.U32(), 4
	if magic != magic32 && magic != magic64 || count > maxSlices {
		return nil, nil
	}
	if magic == magic64 {
		word = 8
	}
	slices := make([]slice, count)
	for i := range slices {
		slices[i] = slice{arch: readArch(&c), extent: extent{offset: c.Uint(word), size: c.Uint(word)}}
		c.Skip(uint64(word)) // alignment
	}
	switch {
	case c.Short():
		return nil, damage(name, len(data), "the file is cut short")
	case count == 0:
		return nil, damage(name, 4, "it lists no architecture")
	}
	return slices, nil
}

// Archs lists the architectures of a universal file, and none for another.
func Archs(r io.ReaderAt, size int64) (names []string, err error) {
	slices, err := readSlices(r, size)
	for _, s := range slices {
		names = append(names, s.arch.String())
	}
	return names, err
}

func chooseSlice(r io.ReaderAt, size int64, name string) (extent, error) {
	slices, err := readSlices(r, size)
	switch {
	case err != nil || len(slices) == 0:
		return extent{size: uint64(size)}, err
	case len(slices) == 1 && name == "":
		return slices[0].extent, nil
	}
	wanted := cmp.Or(name, runtime.GOARCH)
	for _, s := range slices {
		if s.arch.String() == appleName(wanted) {
			return s.extent, nil
		}
	}
	for _, s := range slices {
		if name == "" && s.resembles(wanted) {
			return s.extent, nil
		}
	}
	return extent{}, missingArch(wanted, slices)
}

// LinkedPart returns what a linker would take of an object or archive to make f:
// all of it, unless it is universal.
func (f *File) LinkedPart(r *io.SectionReader) (*io.SectionReader, error) {
	slices, err := readSlices(r, r.Size())
	if err != nil || len(slices) == 0 {
		return r, err
	}
	var best *slice
	for i, s := range slices {
		if s.arch == f.arch || best == nil && s.cpu == f.arch.cpu {
			best = &slices[i]
		}
	}
	if best == nil {
		return nil, missingArch(f.Arch(), slices)
	}
	return section.Extent("universal header", r, r.Size(), best.offset, best.size)
}

func missingArch(wanted string, slices []slice) error {
	var present []string
	for _, s := range slices {
		present = append(present, s.arch.String())
	}
	return fmt.Errorf("%w: the file has %s, but not %s", ErrArch, strings.Join(present, ", "), wanted)
}
