package demangle

import (
	"hash/maphash"
	"strings"
	"sync"
)

const (
	memoBytes  = 32 << 20
	memoShards = 32
	// What the map itself spends on an entry. Evictions leave it a third full.
	entryOverhead = 112
)

var shardSeed = maphash.MakeSeed()

// A memo is a map of bounded size, in shards so that readers seldom meet.
type memo [memoShards]shard

type shard struct {
	mu    sync.RWMutex
	names map[string]string
	bytes int
	_     [64]byte // keeps neighbouring locks off one cache line
}

func (m *memo) shard(name string) *shard {
	return &m[maphash.String(shardSeed, name)%memoShards]
}

func (m *memo) get(name string) (string, bool) {
	s := m.shard(name)
	s.mu.RLock()
	result, ok := s.names[name]
	s.mu.RUnlock()
	return result, ok
}

// put remembers result and returns the copy that it keeps.
func (m *memo) put(name, result string) string {
	// Either string may be a slice of something far larger than is counted.
	both := strings.Join([]string{name, result}, "")
	name, result = both[:len(name)], both[len(name):]

	s := m.shard(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.names[name]; ok {
		return known
	}
	s.bytes += entrySize(name, result)
	// Map order makes eviction random. Unlike oldest-first, that still gets
	// hits from a loop over slightly too many names.
	for oldName, oldResult := range s.names {
		if s.bytes <= memoBytes/memoShards {
			break
		}
		delete(s.names, oldName)
		s.bytes -= entrySize(oldName, oldResult)
	}
	if s.names == nil {
		s.names = map[string]string{}
	}
	s.names[name] = result
	return result
}

func entrySize(name, result string) int { return len(name) + len(result) + entryOverhead }
