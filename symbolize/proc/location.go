package proc

import (
	"cmp"
	"fmt"

	"github.com/symkit/symkit/internal/escape"
)

// A Location is a byte of a file. It means the same in every process and on
// every machine, and can be a map key.
type Location struct {
	BuildID string `json:"build_id,omitempty"` // in hexadecimal
	Path    string `json:"path,omitempty"`     // as the process saw it
	Offset  uint64 `json:"offset"`             // in the file

	// These stand in for a missing build ID, as in a [Mapping].
	Device uint64 `json:"device,omitempty"`
	Inode  uint64 `json:"inode,omitempty"`
}

// String gives the path, or else the build ID, and the offset.
func (l Location) String() string {
	return fmt.Sprintf("%s+%#x", escape.String(cmp.Or(l.Path, l.BuildID)), l.Offset)
}
