package objfile

import (
	"cmp"
	"context"
	"encoding/hex"

	"github.com/symkit/symkit/internal/format/bounds"
	"github.com/symkit/symkit/internal/format/ehframe"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
)

// FunctionBounds gives a frame to code that no source names, so that a profile of
// a stripped file has one node for each function and not for each address.
//
// The frame has the function's Entry, [symbolize.BoundsSource] as its Source, and
// a name such as "libz.so.1+0x4970". That is the library's soname, else the name
// of the file, else its build ID, and then the link-time address of the entry.
//
// The bounds come from ELF's .eh_frame, Mach-O's function starts or PE's .pdata.
// They are asked last, also after the links of [EditChain], which does not see
// them. They leave a file [File.Incomplete], and stay out of indexes.
//
// In ELF a cold part counts as a function of its own. 32-bit ARM on Linux and
// i386 on Windows have no such tables, and .pdata leaves out leaf functions.
func FunctionBounds() Option {
	return func(c *config) { c.bounds = true }
}

var boundsProvider = Provider{Name: symbolize.BoundsSource, Open: openBounds}

// addBounds ends the chain with the bounds.
func (f *File) addBounds() {
	if f.bounds && f.main.native != nil {
		l := f.newLink(f.main, boundsProvider)
		f.links = append(f.links, l)
		f.asked = append(f.asked, Link{Name: l.Name, Resolver: l.LazyResolver})
	}
}

func openBounds(ctx context.Context, t *Target) (symbolize.Resolver, error) {
	table, err := t.image.boundsTable(ctx)
	if err != nil {
		return nil, err
	}
	name, err := t.file.moduleName(ctx)
	if err != nil {
		return nil, err
	}
	r, err := bounds.New(name, table, t.file.account)
	if err != nil {
		return nil, err
	}
	if list, ok := table.(bounds.List); ok {
		t.file.account.Keep(int64(meter.Slice(list)))
	}
	return r, nil
}

func (m *image) boundsTable(ctx context.Context) (bounds.Table, error) {
	switch file := m.native.(type) {
	case *elfFile:
		return ehframe.Open(ctx, file.File)
	case *machOFile:
		bound, release := file.Under(ctx)
		defer release()
		return bound.Bounds()
	case *peFile:
		bound, release := file.Under(ctx)
		defer release()
		return bound.Bounds()
	}
	return nil, symbolize.ErrStripped
}

// moduleName prefers what does not depend on the path that led to the file.
func (f *File) moduleName(ctx context.Context) (string, error) {
	var soname string
	if elf, ok := f.main.native.(*elfFile); ok {
		bound, release := elf.Under(ctx)
		defer release()
		var err error
		if soname, err = bound.Soname(); err != nil && !symbolize.IsPermanent(err) {
			return "", err
		}
	}
	if name := baseName(cmp.Or(soname, f.wantedName, f.main.name)); name != "" {
		return name, nil
	}
	id, err := f.main.buildID()
	if symbolize.IsPermanent(err) {
		err = nil
	}
	const maxID = 64 // a note can be huge, and every name would repeat it
	return cmp.Or(hex.EncodeToString(id[:min(len(id), maxID)]), "unknown"), err
}
