// Package stdcall removes what the calling conventions of Windows add to a name.
package stdcall

import "strings"

// Undecorate returns f for f@8 (stdcall), @f@8 (fastcall) and f@@8 (vectorcall).
// If prefixed, a stdcall name also has the underscore of all symbols on i386: _f@8.
// A name without such a count of bytes stays as it is.
func Undecorate(name string, prefixed bool) string {
	counted := strings.TrimRight(name, "0123456789")
	stem, ok := strings.CutSuffix(counted, "@")
	if !ok || counted == name || len(stem) < 2 && strings.Trim(stem, "_@") == "" || name[0] == '?' {
		return name
	}
	switch {
	case strings.HasSuffix(stem, "@"):
		return stem[:len(stem)-1]
	case stem[0] == '@', stem[0] == '_' && prefixed:
		return stem[1:]
	}
	return stem
}
