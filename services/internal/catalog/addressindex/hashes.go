package addressindex

import "iter"

// hashes maps a 32-bit hash to any number of places, in about 10 bytes each; a Go map takes up to twice that. It is
// divided by the hash's low byte, so that growing never stops the catalog for long.
type hashes [256]shard

// shard is a table with linear probing.
type shard struct {
	// An entry is a hash, and below it a place plus one. 0 is none.
	entries []uint64
	count   int
}

func entryOf(hash uint32, at place) uint64 { return uint64(hash)<<32 | uint64(at+1) }

// home is where the search for an entry's hash starts.
func (s *shard) home(entry uint64) int { return int(entry >> 32 * uint64(len(s.entries)) >> 32) }

func (s *shard) after(i int) int {
	i++
	if i == len(s.entries) {
		return 0
	}
	return i
}

func (h *hashes) lookUp(hash uint32) iter.Seq[place] {
	return func(yield func(place) bool) {
		s := &h[uint8(hash)]
		for i := s.home(entryOf(hash, 0)); s.count > 0 && s.entries[i] != 0; i = s.after(i) {
			e := s.entries[i]
			if uint32(e>>32) == hash && !yield(place(e)-1) {
				return
			}
		}
	}
}

func (h *hashes) add(hash uint32, at place) {
	s := &h[uint8(hash)]
	s.count++
	if s.count > len(s.entries)*7/8 {
		s.resize()
	}
	s.put(entryOf(hash, at))
}

func (s *shard) put(entry uint64) {
	i := s.home(entry)
	for s.entries[i] != 0 {
		i = s.after(i)
	}
	s.entries[i] = entry
}

// resize leaves the table 70% full.
func (s *shard) resize() {
	old := s.entries
	s.entries = make([]uint64, s.count*10/7+4)
	for _, entry := range old {
		if entry != 0 {
			s.put(entry)
		}
	}
}

// remove takes out what add has put in.
func (h *hashes) remove(hash uint32, at place) {
	s := &h[uint8(hash)]
	entry := entryOf(hash, at)
	gap := s.home(entry)
	for s.entries[gap] != entry {
		gap = s.after(gap)
	}
	// A search stops at a gap, so each later entry whose search passes this one moves into it.
	behind := func(i, from int) int { return (i - from + len(s.entries)) % len(s.entries) }
	for i := s.after(gap); s.entries[i] != 0; i = s.after(i) {
		if behind(i, s.home(s.entries[i])) >= behind(i, gap) {
			s.entries[gap], gap = s.entries[i], i
		}
	}
	s.entries[gap] = 0
	s.count--
	if s.count == 0 {
		s.entries = nil
	} else if s.count < len(s.entries)/8 {
		s.resize()
	}
}
