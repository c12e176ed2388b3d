package store

import (
	"math/rand/v2"
	"slices"
	"time"
)

// oversizedIdle is how long a module too large for the budget may lie unused.
const oversizedIdle = time.Minute

// Asking a file for its memory costs as much as a warm lookup. So once a module
// has not grown in quietSamples samples, only sampled lookups ask.
const sampleEvery, quietSamples = 32, 32

// used follows a lookup without a pin. Only one that finds growth takes the lock.
func (s *Store) used(e *entry, a *answers) {
	e.touch()
	sampled := rand.Uint32()%sampleEvery == 0 // a counter would be a write that all cores share
	quiet := e.quiet.Load() >= quietSamples
	switch {
	case quiet && !sampled:
	case a.Memory() != e.charged.Load():
		s.mu.Lock()
		s.settleAndUnlock(e)
	case sampled && !quiet:
		e.quiet.Add(1)
	}
}

// settleAndUnlock charges e for what it holds now, and evicts others to make
// room. It closes them without the lock, since closing can block.
func (s *Store) settleAndUnlock(e *entry) {
	e.touch()
	grown := s.charge(e)
	evicted := s.evict(e)
	evicting := s.stats.Evictions > 0
	s.mu.Unlock()
	closeAll(evicted) // they were only read, so an error loses nothing
	if grown > 0 && evicting && s.collects {
		s.reclaimer.add(grown, s.budget)
	}
}

// charge brings the account of e up to date, and returns the difference.
func (s *Store) charge(e *entry) (grown int64) {
	if a := e.answers.Load(); a != nil {
		grown = a.Memory() - e.charged.Load()
		if grown != 0 {
			e.quiet.Store(0)
			e.charged.Add(grown)
			s.stats.Memory += grown
		}
	}
	return grown
}

// mark is the memory at which eviction starts.
func (s *Store) mark() int64 { return s.budget - s.budget/4 }

// evict removes modules until the rest fit, and returns their files.
func (s *Store) evict(latest *entry) (files []*answers) {
	// Indexing takes its room from the modules, but for a quarter of the budget.
	limit := max(s.mark()-s.indexingMemory(), s.budget/4)
	if s.stats.Memory <= limit && len(s.entries) <= s.maxOpen {
		return nil
	}
	s.sweep()
	if latest != nil {
		latest.lastSweep = s.sweeps + 1
	}
	s.sweeps++
	spared := s.oversized()
	if spared != nil {
		// The others need some room, or each stack would open them again.
		limit = spared.charged.Load() + s.budget/4
	}
	for s.stats.Memory > limit || len(s.entries) > s.maxOpen {
		victim := s.victim(spared)
		if victim < 0 && len(s.entries) > s.maxOpen {
			victim = s.victim(nil)
		}
		if victim < 0 {
			break // all are pinned, and each unpin comes back here
		}
		files = append(files, s.remove(s.entries[victim]))
		s.entries = slices.Delete(s.entries, victim, victim+1)
		s.stats.Evictions++
	}
	return files
}

func (s *Store) indexingMemory() (total int64) {
	for _, source := range s.indexing {
		total += source.Memory()
	}
	return total
}

// makeRoom evicts for a build that is being indexed.
func (s *Store) makeRoom() {
	s.mu.Lock()
	evicted := s.evict(nil)
	s.mu.Unlock()
	closeAll(evicted)
}

// sweep turns the marks that lookups leave into an order of use.
func (s *Store) sweep() {
	s.sweeps++
	now := time.Now()
	for _, e := range s.entries {
		if e.touched.Load() {
			e.touched.Store(false)
			s.charge(e) // for growth that no sample has met
			e.lastSweep, e.lastUse = s.sweeps, now
		}
	}
}

// oversized returns the last used of the modules that do not fit even alone,
// if it is still in use. To evict it would only have the next lookup repeat
// all its work.
func (s *Store) oversized() (found *entry) {
	for _, e := range s.entries {
		if e.charged.Load() > s.mark() && (found == nil || e.lastSweep > found.lastSweep) {
			found = e
		}
	}
	if found != nil && time.Since(found.lastUse) > oversizedIdle {
		return nil
	}
	return found
}

// victim returns the index of the module to evict next, or -1. That is one
// which can never fit, or else the least recently used.
func (s *Store) victim(spared *entry) int {
	oldest := -1
	for i, e := range s.entries {
		switch {
		case e.answers.Load().pins > 0 || e == spared:
		case e.charged.Load() > s.mark():
			return i
		case oldest < 0 || e.lastSweep < s.entries[oldest].lastSweep:
			oldest = i
		}
	}
	return oldest
}
