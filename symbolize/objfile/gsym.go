package objfile

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/gsym"
)

// A gsymFile holds link-time addresses, and does not say how its build was laid out.
type gsymFile struct{ index *gsym.File }

func openGSYM(r io.ReaderAt, size int64) (Container, error) {
	index, err := gsym.OpenReader(r, size)
	if errors.Is(err, gsym.ErrFormat) {
		return nil, ErrFormat
	}
	return gsymFile{index}, err
}

func (m gsymFile) Identity() (debugfind.Identity, error) {
	return debugfind.Identity{Format: "GSYM", BuildID: m.index.BuildID()}, nil
}

func (gsymFile) Layout() Layout                            { return Layout{} }
func (gsymFile) Section(string) (*io.SectionReader, error) { return nil, fs.ErrNotExist }

func (m gsymFile) Providers() []Provider {
	return []Provider{{Name: gsym.Source, HasLines: true, Open: func(context.Context, *Target) (symbolize.Resolver, error) {
		return m.index, nil
	}}}
}
