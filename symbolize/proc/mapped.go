package proc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/regular"
)

// identify finds a file that the process has mapped.
func (p *process) identify(f *file) (*identity, error) {
	found, err := p.search(f)
	// Once the process is gone, a new file may get the same inode.
	if _, err := p.check(); err != nil {
		return nil, err
	}
	return found, err
}

func (p *process) search(f *file) (*identity, error) {
	first := p.firstRegion(f.fileID) // nil if it has been unloaded
	if f.path == vdsoName {
		if first == nil {
			return nil, errNotMapped
		}
		return p.readVDSO(first)
	}
	var cause error
	for _, s := range p.sources(f.fileID) {
		found, err := f.examine(s)
		if err == nil || err == errNotELF {
			return found, err
		}
		cause = cmp.Or(cause, err)
	}
	if first == nil {
		return nil, explain(cause)
	}
	// The headers are in memory too, and a copy with that build ID will do.
	if first.Offset == 0 {
		head, _ := readMemory(p.place.Load().dir, &first.Mapping, maxHeaders)
		dropSectionTable(head)
		if found, err := readHeaders(bytes.NewReader(head), int64(len(head))); err == nil && found.buildID != nil {
			found.layout.FileSize = 0 // which the headers do not tell
			return found, nil
		}
	}
	if first.Deleted && !errors.Is(cause, fs.ErrPermission) {
		return nil, errDeleted
	}
	return nil, explain(cause)
}

// dropSectionTable makes an ELF header say that there are no sections, since
// their table is not loaded. Notes are then found by their segments.
func dropSectionTable(head []byte) {
	const headerSize, classAt = 64, 4
	switch {
	case len(head) < headerSize:
	case head[classAt] == 1:
		clear(head[0x20:0x24]) // e_shoff
		clear(head[0x30:0x34]) // e_shnum and e_shstrndx
	default:
		clear(head[0x28:0x30])
		clear(head[0x3c:0x40])
	}
}

func (p *process) firstRegion(id fileID) *region {
	regions := p.space.view.Load().regions
	for i := range regions {
		if f := regions[i].file; f != nil && f.path == id.path && f.device == id.device && f.inode == id.inode {
			return &regions[i]
		}
	}
	return nil
}

// sources returns the paths that may lead to a file. Its own comes first,
// since a debug link is looked for beside the path that is opened.
func (p *process) sources(id fileID) []regular.Path {
	at := p.place.Load()
	sources := []regular.Path{at.inside(id.path)}
	if id.inode == 0 { // nothing would tell a wrong file from the right one
		return sources
	}
	if at.root != "" {
		sources = append(sources, regular.Path{Name: id.path})
	}
	r := p.firstRegion(id)
	if r != nil {
		sources = append(sources, regular.Path{Name: filepath.Join(at.dir, "map_files", fmt.Sprintf("%x-%x", r.Start, r.End))})
	}
	sources = append(sources, regular.Path{Name: filepath.Join(at.dir, "exe")})
	if r != nil && r.Deleted || strings.HasPrefix(id.path, "/memfd:") {
		sources = append(sources, descriptorsOf(at.dir, id.path)...)
	}
	return sources
}

// descriptorsOf returns the process's descriptors for deleted files of that name.
// Unlike map_files, these are open to its own user.
func descriptorsOf(dir, path string) (links []regular.Path) {
	const maxDescriptors = 1 << 16
	folder, err := os.Open(filepath.Join(dir, "fd"))
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(maxDescriptors) // those that could be read are still worth a try
	for _, name := range names {
		link := filepath.Join(folder.Name(), name)
		if target, _ := os.Readlink(link); target == path+deletedSuffix {
			links = append(links, regular.Path{Name: link})
		}
	}
	return links
}

const (
	maxHeaders = 64 << 10
	maxVDSO    = 1 << 20
)

func (p *process) readVDSO(r *region) (*identity, error) {
	image, err := readMemory(p.place.Load().dir, &r.Mapping, maxVDSO)
	// Reading memory takes more rights than reading maps, but all 64-bit
	// processes have the same vDSO.
	if errors.Is(err, fs.ErrPermission) && strconv.IntSize == 64 && r.Start > math.MaxUint32 {
		text, _ := os.ReadFile("/proc/self/maps")
		for _, own := range parseKernelMaps(string(text)) {
			if own.Path == vdsoName && own.End-own.Start == r.End-r.Start {
				image, err = readMemory("/proc/self", &own, maxVDSO)
			}
		}
	}
	if err != nil {
		return nil, explain(err)
	}
	found, err := readHeaders(bytes.NewReader(image), int64(len(image)))
	if err == nil && found.buildID == nil {
		err = elfnote.ErrNoBuildID
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoFile, err)
	}
	found.image = image
	return found, nil
}

// readMemory reads the start of a mapping, up to limit bytes.
func readMemory(dir string, m *Mapping, limit uint64) ([]byte, error) {
	mem, err := os.Open(filepath.Join(dir, "mem"))
	if err != nil {
		return nil, err
	}
	defer mem.Close()
	data := make([]byte, min(m.End-m.Start, limit))
	n, err := mem.ReadAt(data, int64(m.Start))
	if err == io.EOF {
		err = nil
	}
	return data[:n], err
}
