package etw

const (
	sourceBudget   = 16 << 20 // bytes, for each of two generations
	sourceOverhead = 64
)

type sourceKey struct {
	life        uint64 // of the process
	context, id uint64
}

// A sourceTable holds the URLs of the scripts used last. V8 never unloads one,
// so they must age out. Code that is already in a map keeps its file.
type sourceTable struct {
	recent, older map[sourceKey]string
	size          int
}

func (s *sourceTable) add(key sourceKey, url string) {
	s.remove(key)
	if s.recent == nil || s.size > sourceBudget {
		s.recent, s.older, s.size = make(map[sourceKey]string), s.recent, 0
	}
	s.recent[key] = url
	s.size += len(url) + sourceOverhead
}

func (s *sourceTable) remove(key sourceKey) {
	if url, ok := s.recent[key]; ok {
		s.size -= len(url) + sourceOverhead
		delete(s.recent, key)
	}
	delete(s.older, key)
}

func (s *sourceTable) url(key sourceKey) string {
	if url, ok := s.older[key]; ok {
		s.add(key, url)
	}
	return s.recent[key]
}
