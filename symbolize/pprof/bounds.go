package pprof

import (
	"regexp"

	"github.com/google/pprof/profile"
)

var boundsName = regexp.MustCompile(`.\+0x[0-9a-f]+$`)

// isBounds recognizes what a frame of function bounds left in a profile, which
// has no field for the source of a name.
func isBounds(f *profile.Function) bool {
	return f.Filename == "" && boundsName.MatchString(f.SystemName)
}
