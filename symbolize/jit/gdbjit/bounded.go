package gdbjit

import (
	"time"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/symbolize/jit"
)

// The limits of a bounded reader.
const (
	boundedEntries = 1 << 17
	boundedMemory  = 512 << 20

	burst          = 1 << 30 // bytes that may be read at once
	bytesPerSecond = 16 << 20
	readCost       = 1 << 10 // what a system call counts as, in bytes
)

// NewBoundedReader is like [NewReader], for a caller that refreshes often or does
// not trust the process. It keeps at most 512 MiB and 131,072 objects.
//
// Its Refresh reads only the new head of the list, and walks the rest, to learn
// what is gone, only if the list has changed. After a first GiB it reads 16 MiB a
// second on average: walks are put off first, and then whole refreshes.
func NewBoundedReader(process Process, opts ...jit.Option) *Reader {
	r := NewReader(process, opts...)
	r.account, r.maxEntries = budget.New(0, boundedMemory), boundedEntries
	r.pace = &pace{balance: burst, counted: time.Now()}
	return r
}

// A pace spreads the reads of a bounded reader over time.
type pace struct {
	balance int64 // bytes that may be read, or are owed
	counted time.Time

	descriptor string // its bytes at the last refresh
	walkDue    bool
	failure    error // of the last refresh that was not put off
}

func (p *pace) earn() {
	now := time.Now()
	earned := int64(now.Sub(p.counted).Seconds() * bytesPerSecond)
	p.balance, p.counted = min(p.balance+earned, burst), now
}

// refreshPaced relies on JITs putting each new entry at the head.
func (r *Reader) refreshPaced() error {
	p := r.pace
	p.earn()
	if p.balance < 0 {
		return p.failure
	}
	list, err := r.walk(func(id identity) bool {
		_, known := r.objects[id]
		return known
	})
	p.walkDue = p.walkDue || list.descriptor != p.descriptor || len(list.objects) > 0
	p.descriptor = list.descriptor
	if err == nil && p.walkDue && !list.whole && p.balance > burst/2 {
		list, err = r.walk(nil)
	}
	refused := r.update(list)
	if list.whole {
		p.walkDue = refused != nil
	}
	if err == nil {
		err = refused
	}
	if !isInterruption(err) {
		p.failure = err
	}
	return err
}
