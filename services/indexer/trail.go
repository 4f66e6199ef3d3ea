package indexer

import (
	"cmp"
	"slices"
	"sync"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// trail holds the follower's recent blocks as Chainbell has them, oldest first, each the child of the one before.
// Only the follower changes it.
type trail struct {
	mu      sync.Mutex
	headers []source.Header
}

// above returns the place of the first block with a higher number.
func (t *trail) above(number uint64) int {
	compare := func(h source.Header, number uint64) int { return cmp.Compare(h.Number, number) }
	at, found := slices.BinarySearchFunc(t.headers, number, compare)
	if found {
		at++
	}
	return at
}

func (t *trail) atOrBelow(number uint64) (source.Header, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := t.above(number)
	if at > 0 {
		return t.headers[at-1], true
	}
	return source.Header{}, false
}

// last is nil if there is none.
func (t *trail) last() *source.Header {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.headers) == 0 {
		return nil
	}
	return new(t.headers[len(t.headers)-1])
}

// upTo returns the blocks up to the first that has a number, or a higher one.
func (t *trail) upTo(number uint64) []source.Header {
	t.mu.Lock()
	defer t.mu.Unlock()
	end := 1
	if number > 0 {
		end += t.above(number - 1)
	}
	return slices.Clone(t.headers[:min(end, len(t.headers))])
}

// add starts anew with a block that is not the last one's child.
func (t *trail) add(header source.Header) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := len(t.headers)
	if n > 0 && t.headers[n-1].Hash != header.Parent {
		t.headers = nil
	}
	t.headers = append(t.headers[max(len(t.headers)-maxReorgDepth, 0):], header)
}

// cut forgets the blocks from a number up.
func (t *trail) cut(number uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if number == 0 {
		t.headers = nil
		return
	}
	t.headers = t.headers[:t.above(number-1)]
}
