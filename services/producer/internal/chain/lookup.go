package chain

import "slices"

// StateOf judges any block as if it held a tracked transaction. It gives false for one whose head is forgotten.
func (s *State) StateOf(named Block) (BlockState, bool) {
	known := s.heads.known[named.Hash]
	switch {
	case known == nil && named.Height < s.heads.floor:
		return Included, false
	case known != nil && known.height != named.Height:
		return Orphaned, true
	}
	b := &block{Key: Key{Hash: named.Hash}, height: named.Height, head: known, createdAt: s.step.At}
	_, ruling := s.judge(b, s.heads.main())
	return ruling.BlockState, true
}

// HashAt returns the hash of the chain's block at a height, or "" if it has no head there.
func (s *State) HashAt(height uint64) string {
	at, taken := find(s.heads.chain, height)
	if !taken {
		return ""
	}
	return s.heads.chain[at].hash
}

// HeightAfter returns the height above the chain's heads that came before a time. If none that is remembered did, it is
// the lowest of them.
func (s *State) HeightAfter(at int64) uint64 {
	var lowest uint64
	for _, h := range slices.Backward(s.heads.chain) {
		if h.cameAt < at {
			return h.height + 1
		}
		lowest = h.height
	}
	return lowest
}
