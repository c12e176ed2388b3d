package section

import (
	"bytes"
	"io"
	"os"
	"strings"
)

// Landmarks holds every [LandmarkStride]th key of a file's sorted table, from the
// first. A slow reader may offer them by a method of that name, to spare a search.
type Landmarks []uint64

// LandmarkStride is part of a stored format.
const LandmarkStride = 2048

// origin returns the reader at the bottom of r's wrappers.
func origin(r io.ReaderAt) io.ReaderAt {
	for {
		switch outer := r.(type) {
		case *Reader:
			r = outer.r
		case *io.SectionReader:
			r, _, _ = outer.Outer()
		default:
			return r
		}
	}
}

// IsLocal reports whether r is known to be memory or a file. Any other reader may
// take a request to a server for each read.
func IsLocal(r io.ReaderAt) bool {
	switch origin(r).(type) {
	case *bytes.Reader, *strings.Reader, *os.File:
		return true
	}
	return false
}

// LandmarksOf returns those that r offers, or nil.
func LandmarksOf(r io.ReaderAt) Landmarks {
	if guide, ok := origin(r).(interface{ Landmarks() Landmarks }); ok {
		return guide.Landmarks()
	}
	return nil
}
