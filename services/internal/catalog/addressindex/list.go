package addressindex

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/internal/address"
)

// Filter selects the addresses of a list.
type Filter func(*page, slot) bool

// All selects every address.
func All(*page, slot) bool { return true }

// Containing selects the addresses that start with a text or have it in their label, in any letter case.
func Containing(text string) Filter {
	inLabel := strings.ToLower(strings.TrimSpace(text))
	start := strings.ToLower(address.Bare(text))
	startsWith := func(value []byte) bool {
		return len(value) >= len(start) && strings.EqualFold(string(value[:len(start)]), start)
	}
	var value []byte
	return func(p *page, s slot) bool {
		f, _ := s.fields()
		value = f.appendForm(value[:0])
		return startsWith(value) || f.evm != "" && startsWith(value[len("0x"):]) ||
			strings.Contains(strings.ToLower(p.labelPrefix+f.label), inLabel)
	}
}

// OfXpub selects the addresses that were derived from an extended key.
func OfXpub(id string) Filter {
	return func(_ *page, s slot) bool {
		f, _ := s.fields()
		return f.xpubID == id
	}
}

// Before selects the addresses whose CreatedAt is before a time.
func Before(limit time.Time) Filter {
	return func(p *page, s slot) bool {
		f, _ := s.fields()
		return p.since+f.after < limit.UnixNano()
	}
}

// List returns up to limit addresses, the last added first, and where the next call goes on, or 0 if there are no more.
// It takes the index's lock itself, for one page at a time, so that a long search doesn't hold up every change.
func (x *Index) List(
	ctx context.Context,
	lock sync.Locker,
	projectID string,
	from, limit int,
	wanted Filter,
) (addresses []Address, next int, err error) {
	var slots []slot
	for below := from; ctx.Err() == nil; {
		lock.Lock()
		p := x.pageBelow(projectID, below)
		lock.Unlock()
		if p == nil {
			return addresses, 0, nil
		}
		slots = slots[:0]
		for _, s := range p.all() {
			slots = append(slots, s)
		}
		for i, s := range slices.Backward(slots) {
			at := p.number*PageSlots + i
			if s != "" && (from == 0 || at < from) && wanted(p, s) {
				if len(addresses) == limit {
					return addresses, at + 1, nil
				}
				addresses = append(addresses, p.address(s))
			}
		}
		below = p.number * PageSlots
		if below == 0 {
			return addresses, 0, nil
		}
	}
	return nil, 0, ctx.Err()
}

// pageBelow returns the last page that starts below a position, or of all when that is 0.
func (x *Index) pageBelow(projectID string, position int) *page {
	b := x.books[projectID]
	if b == nil {
		return nil
	}
	end := len(b.pages)
	if position > 0 {
		end, _ = b.find((position-1)/PageSlots + 1)
	}
	if end == 0 {
		return nil
	}
	return b.pages[end-1]
}
