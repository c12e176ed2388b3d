package budget

import (
	"fmt"
	"sync/atomic"
)

const (
	// freeFrames is how many frames an answer may have on the caller's account,
	// who asked for it.
	freeFrames = 8
	frameSize  = 96
)

// An Allowance bounds the results of one batch. A tiny file can give each address
// a thousand inlined frames.
type Allowance struct{ left atomic.Int64 }

// NewAllowance returns the allowance for one batch.
func NewAllowance(a *Account) *Allowance {
	room := new(Allowance)
	room.left.Store(a.MemoryLimit() / 2 / frameSize)
	return room
}

// Take fails unless there is room for an answer of so many frames.
func (r *Allowance) Take(frames int) error {
	if frames > freeFrames && r.left.Add(int64(freeFrames-frames)) < 0 {
		return errDeepBatch
	}
	return nil
}

var errDeepBatch = fmt.Errorf("the answers of one batch have too many frames: %w", ErrExceeded)
