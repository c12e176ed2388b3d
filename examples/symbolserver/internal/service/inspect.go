package service

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

// lacksID reports whether an upload is an ELF file that no request could ask for.
// A store would take it by the hash of its bytes.
func lacksID(file io.ReaderAt, size int64, options []objfile.Option) bool {
	ids, err := objfile.IdentifyReader(file, size, options...)
	return err == nil && slices.ContainsFunc(ids, func(id debugfind.Identity) bool {
		return id.Format == "ELF" && len(id.BuildID) == 0 && id.GoBuildID == ""
	})
}

// warnings tells why an upload that was taken will not give whole answers. The file
// has no path and nothing is searched, so they show nothing of this machine.
func warnings(ctx context.Context, file io.ReaderAt, size int64, id debugfind.Identity, options []objfile.Option) (texts []string) {
	const maxProblems = 5
	warn := func(what any) { texts = append(texts, fmt.Sprintf("%v: %.300s", id, what)) }
	f, err := objfile.OpenFound(&debugfind.File{Reader: io.NewSectionReader(file, 0, size), Size: size}, id, options...)
	if err != nil {
		warn(err)
		return texts
	}
	defer f.Close()
	f = f.WithContext(ctx).(*objfile.File)
	sawLine := sample(f)
	info := f.Info()
	if !info.HasLines || !sawLine {
		warn("some or all of its code has no lines: upload its debug file too")
	}
	for _, problem := range info.Problems[:min(len(info.Problems), maxProblems)] {
		warn(problem)
	}
	return texts
}

// sample decodes the first functions, since a missing dwz file shows only when a
// lookup needs it. To decode all would double the time of an upload.
func sample(f *objfile.File) (sawLine bool) {
	left := 10_000
	for r := range f.ResolveRanges(0, math.MaxUint64) {
		sawLine = sawLine || len(r.Frames) > 0 && r.Frames[0].Line != 0
		if left--; left == 0 {
			break
		}
	}
	return sawLine
}
