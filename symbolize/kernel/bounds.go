package kernel

import (
	"math"
	"strings"
)

const (
	pageSize       = 4 << 10
	defaultBPFSize = 16 << 10
	// maxGap is how far apart two symbols may be, outside any known range,
	// for the first to reach to the second.
	maxGap = 64 << 10
)

// A span is the addresses from start up to end.
type span struct{ start, end uint64 }

func (s span) has(addr uint64) bool { return s.start <= addr && addr < s.end }

// reach is addr+size without wrapping.
func reach(addr, size uint64) uint64 { return addr + min(size, math.MaxUint64-addr) }

// isModule tells loadable modules from the code that the kernel generates.
func isModule(owner string) bool {
	return owner != "" && owner != "bpf" && !strings.HasPrefix(owner, "__builtin__")
}

// bounds decides where symbols end, since their list does not say.
type bounds struct {
	*listing
	text, initText span
	modules        map[string]span
	bpfSize        uint64
}

func newBounds(l *listing, modules map[string]span, bpfSize uint64) *bounds {
	b := &bounds{listing: l, modules: modules, bpfSize: bpfSize}
	for _, r := range l.records {
		if r.owner != 0 {
			continue
		}
		switch string(l.name(r)) {
		case "_stext":
			b.text.start = r.addr
		case "_etext":
			b.text.end = r.addr
		case "_sinittext":
			b.initText.start = r.addr
		case "_einittext":
			b.initText.end = r.addr
		}
	}
	return b
}

// end returns where r ends, given the symbol at the next address, if any.
func (b *bounds) end(r record, next *record) uint64 {
	end := b.limit(r, next)
	if b.cut[r.addr] {
		end = min(end, reach(r.addr, 1))
	}
	if next != nil {
		end = min(end, next.addr)
	}
	return end
}

func (b *bounds) limit(r record, next *record) uint64 {
	owner := b.owners[r.owner]
	switch {
	case !isCode(r.kind):
		return math.MaxUint64 // data answers no address
	case owner == "bpf":
		return reach(r.addr, b.bpfSize)
	case isModule(owner):
		if module := b.modules[owner]; module.has(r.addr) {
			return module.end
		}
	case owner != "":
		return reach(r.addr, pageSize-r.addr%pageSize)
	case b.text.start != 0 && b.text.has(r.addr):
		return b.text.end
	case b.initText.start != 0 && b.initText.has(r.addr):
		return b.initText.end
	case r.addr == b.text.end || r.addr == b.initText.end || isMarker(b.name(r)):
		return r.addr
	case r.kind|0x20 == 'w' && b.text.start != 0 && b.text.end != 0:
		return r.addr // "weak" does not say whether it is code
	}
	switch {
	case next != nil && next.owner == r.owner && next.addr-r.addr <= maxGap:
		return next.addr
	case owner != "": // no two modules share a page
		return reach(r.addr, pageSize-r.addr%pageSize)
	}
	return reach(r.addr, 1)
}
