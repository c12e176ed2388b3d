package store

// Keys returns the number of keys that the store knows.
func (s *Store) Keys() int { return len(s.byKey) }

var TryLock = tryLock
