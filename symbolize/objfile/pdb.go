package objfile

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"

	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/pdb"
)

// A pdbFile is a PDB that was opened without its image, so it takes relative addresses.
type pdbFile struct{ *pdb.File }

func openPDB(r io.ReaderAt, size int64) (Container, error) {
	file, err := pdb.OpenReader(r, size)
	if err == pdb.ErrFormat {
		return nil, ErrFormat
	}
	return pdbFile{file}, err
}

// Identity gives the format of the build, from which its debug ID follows.
func (m pdbFile) Identity() (debugfind.Identity, error) {
	return debugfind.Identity{Format: "PE", Arch: m.Arch(), BuildID: m.BuildID()}, nil
}

func (pdbFile) Layout() Layout                            { return Layout{Relative: true} }
func (pdbFile) Section(string) (*io.SectionReader, error) { return nil, fs.ErrNotExist }

func (m pdbFile) Providers() []Provider {
	return []Provider{{Name: pdb.Source, HasLines: !m.Stripped(), Open: func(context.Context, *Target) (symbolize.Resolver, error) {
		return m.File, nil
	}}}
}

// findPDB opens the PDB that the image names. It is a miss if there is none of this build.
func (m *peFile) findPDB(ctx context.Context, t *Target) (symbolize.Resolver, error) {
	if record, err := m.codeView(); err != nil && !symbolize.IsPermanent(err) {
		return nil, err
	} else if record == nil || record.Path == "" { // Info reports a damaged one
		return nil, symbolize.ErrStripped
	}
	id, err := t.Identity()
	if err != nil {
		return nil, err
	}
	var file *pdb.File
	err = t.Find(ctx, debugfind.Request{Kind: debugfind.Debug, Name: id.DebugName, Identity: id}, func(found *debugfind.File) (err error) {
		// The directory of a large PDB may need more than the image's budget.
		stored := section.Stored(found.Reader, found.Size)
		t.file.account.Grant(stored)
		defer t.file.account.Grant(-stored)
		if file, err = pdb.OpenReader(section.NewReader(found.Reader, t.file.account), found.Size); err != nil {
			return err
		}
		if other := file.BuildID(); !bytes.Equal(other, id.BuildID) {
			t.file.account.Keep(-file.Memory())
			return fmt.Errorf("%w: its GUID and age are %x, not %x", ErrMismatch, other, id.BuildID)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	t.HasLines = !file.Stripped()
	return symbolize.Shift(file, m.ImageBase), nil
}
