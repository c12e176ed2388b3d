package proc

import (
	"cmp"
	"fmt"

	"github.com/symkit/symkit/internal/escape"
)

// A Location is a byte of a build. It means the same in every process and on
// every machine, and can be a map key.
//
// One of its three addresses is enough. Addr counts if it is set. Else Offset
// does, which is right only for the very file that was mapped, and Relative serves
// where there is no offset or no layout to convert it by.
type Location struct {
	BuildID string `json:"build_id,omitempty"` // in hexadecimal
	Path    string `json:"path,omitempty"`     // as the process saw it
	Offset  uint64 `json:"offset"`             // in the file

	// These stand in for a missing build ID, as in a [Mapping].
	Device uint64 `json:"device,omitempty"`
	Inode  uint64 `json:"inode,omitempty"`

	Addr     uint64 `json:"addr,omitempty"`     // at link time, as in a tombstone
	Relative uint64 `json:"relative,omitempty"` // to the start of the image, as in a minidump
}

// String gives the path, or else the build ID, and the offset, or else the
// address that there is.
func (l Location) String() string {
	return fmt.Sprintf("%s+%#x", escape.String(cmp.Or(l.Path, l.BuildID)), cmp.Or(l.Offset, l.Addr, l.Relative))
}

// minPageSize is the least that offsets and addresses are congruent by.
const minPageSize = 4096

// position returns where in its build the location is. A program that knows only
// of Offset may have changed that, as by subtracting 1, which outdates the others.
func (l Location) position() position {
	if l.Offset != 0 && (cmp.Or(l.Addr, l.Offset)-l.Offset)%minPageSize != 0 {
		return position{offset: l.Offset}
	}
	return position{offset: l.Offset, addr: l.Addr, relative: l.Relative}
}

// A position is an address in a build. Those of its forms that are 0 are not known.
type position struct{ offset, addr, relative uint64 }
