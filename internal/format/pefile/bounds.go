package pefile

import "github.com/symkit/symkit/internal/format/bounds"

// Bounds returns the functions that .pdata describes.
func (f *File) Bounds() (bounds.List, error) {
	functions, err := f.readFunctions()
	parts := make([]bounds.Part, len(functions))
	for i, p := range functions {
		parts[i] = bounds.Part{Start: f.ImageBase + uint64(p.start), End: f.ImageBase + uint64(p.end), Entry: f.ImageBase + uint64(p.entry)}
	}
	return bounds.Sorted(parts), err
}
