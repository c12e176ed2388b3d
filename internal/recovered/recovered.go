// Package recovered keeps the last panic that the library hid from its caller,
// so that tests can treat it as the fault that it is.
package recovered

import "sync/atomic"

var last atomic.Pointer[string]

// Note records a description of a panic.
func Note(what string) { last.Store(&what) }

// Take returns and forgets what was noted last, or "".
func Take() string {
	if what := last.Swap(nil); what != nil {
		return *what
	}
	return ""
}
