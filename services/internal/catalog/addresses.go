package catalog

import (
	"context"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/internal/address"
)

// Address is an address that a project tracks.
type Address struct {
	// Value is spelled as the project first gave it. Look-ups take any spelling of it.
	Value     string    `json:"value"`
	Label     string    `json:"label,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	// XpubID and Path are set for an address that was derived from an extended key.
	XpubID string `json:"-"`
	Path   string `json:"-"`
}

// Tracker is a project that tracks an address, with what it keeps about it.
type Tracker struct {
	ProjectID, Label string
	XpubID, Path     string
}

// Addresses holds the tracked addresses, of which there may be tens of millions.
type Addresses struct {
	catalog *Catalog
	books   map[string]*book
	index   index
	// writers keeps one replica's changes to a project from conflicting with each other.
	writers [64]sync.Mutex
	// searching is held by the one search that may read a whole book, so that searches never take more than a processor.
	searching chan struct{}
}

func newAddresses(c *Catalog) *Addresses {
	a := &Addresses{
		catalog: c, books: map[string]*book{}, searching: make(chan struct{}, 1),
		index: index{seed: maphash.MakeSeed()},
	}
	c.kinds[addressKind] = a
	return a
}

// AppendTrackers appends, once each, the projects that track an address, given in its one form on its chain.
func (a *Addresses) AppendTrackers(trackers []Tracker, form string) []Tracker {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	var buffer [4]found
	slots := slices.AppendSeq(buffer[:0], a.index.lookUp(form))
	// Format 1 took some spellings of one address for two addresses. The later one's label counts.
	slices.SortFunc(slots, func(x, y found) int { return y.position() - x.position() })
	// Where a project tracks both of Litecoin's spellings, the newer one's label counts.
	if older, has := address.OlderSpelling(form); has {
		slots = slices.AppendSeq(slots, a.index.lookUp(older))
	}
	if len(slots) > 1 {
		slices.SortStableFunc(slots, func(x, y found) int { return strings.Compare(x.book.projectID, y.book.projectID) })
		slots = slices.CompactFunc(slots, func(x, y found) bool { return x.book == y.book })
	}
	for _, s := range slots {
		f, _ := s.fields()
		trackers = append(trackers, Tracker{s.book.projectID, s.labelPrefix + f.label, f.xpubID, f.path})
	}
	return trackers
}

// IsTracked reports whether any project tracks an address, given in its one form on its chain.
func (a *Addresses) IsTracked(form string) bool {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	if a.index.has(form) {
		return true
	}
	older, has := address.OlderSpelling(form)
	return has && a.index.has(older)
}

func (f found) position() int { return f.number*pageSlots + f.at }

// find prefers the slot that is spelled as given, and then the latest. Its page is nil if the project has none.
func (a *Addresses) find(projectID, value string) (best found) {
	for f := range a.index.lookUp(address.Form(value)) {
		switch {
		case f.book.projectID != projectID:
		case f.address(f.slot).Value == value:
			return f
		case best.page == nil || f.position() > best.position():
			best = f
		}
	}
	return best
}

// Get finds one of a project's addresses.
func (a *Addresses) Get(projectID, value string) (Address, bool) {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	f := a.find(projectID, value)
	if f.page != nil {
		return f.address(f.slot), true
	}
	return Address{}, false
}

// Matching finds the address of a project that an entry matches, given the entry's one form on its chain.
func (a *Addresses) Matching(projectID, form string) (Address, bool) {
	tracked, found := a.Get(projectID, form)
	if older, has := address.OlderSpelling(form); has && !found {
		return a.Get(projectID, older)
	}
	return tracked, found
}

// Count is how many addresses a project tracks.
func (a *Addresses) Count(projectID string) int {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	b := a.books[projectID]
	if b != nil {
		return b.count
	}
	return 0
}

// List returns up to limit addresses, the last added first, and where the next call goes on, or 0 if there are no more.
// The first call's from is 0.
func (a *Addresses) List(projectID string, from, limit int) (addresses []Address, next int) {
	// Nothing but the context can make it fail.
	addresses, next, _ = a.list(context.Background(), projectID, from, limit, func(*page, slot) bool { return true })
	return addresses, next
}

// Search is List for the addresses that start with a text or have it in their label, in any letter case.
func (a *Addresses) Search(ctx context.Context, projectID, text string, from, limit int) (addresses []Address, next int, err error) {
	select {
	case a.searching <- struct{}{}:
		defer func() { <-a.searching }()
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}
	inLabel := strings.ToLower(strings.TrimSpace(text))
	start := strings.ToLower(address.Bare(text))
	startsWith := func(value []byte) bool {
		return len(value) >= len(start) && strings.EqualFold(string(value[:len(start)]), start)
	}
	var value []byte
	return a.list(ctx, projectID, from, limit, func(p *page, s slot) bool {
		f, _ := s.fields()
		value = f.appendForm(value[:0])
		return startsWith(value) || f.evm != "" && startsWith(value[len("0x"):]) ||
			strings.Contains(strings.ToLower(p.labelPrefix+f.label), inLabel)
	})
}

func (a *Addresses) list(
	ctx context.Context,
	projectID string,
	from, limit int,
	wanted func(*page, slot) bool,
) (addresses []Address, next int, err error) {
	var slots []slot
	for below := from; ctx.Err() == nil; {
		p := a.pageBelow(projectID, below)
		if p == nil {
			return addresses, 0, nil
		}
		slots = slots[:0]
		for _, s := range p.all() {
			slots = append(slots, s)
		}
		for i, s := range slices.Backward(slots) {
			at := p.number*pageSlots + i
			if s != "" && (from == 0 || at < from) && wanted(p, s) {
				if len(addresses) == limit {
					return addresses, at + 1, nil
				}
				addresses = append(addresses, p.address(s))
			}
		}
		below = p.number * pageSlots
		if below == 0 {
			return addresses, 0, nil
		}
	}
	return nil, 0, ctx.Err()
}

// pageBelow returns the last page that starts below a position, or of all when that is 0. Taking the lock for each page
// keeps a long search from holding up every change.
func (a *Addresses) pageBelow(projectID string, position int) *page {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	b := a.books[projectID]
	if b == nil {
		return nil
	}
	end := len(b.pages)
	if position > 0 {
		end, _ = b.find((position-1)/pageSlots + 1)
	}
	if end == 0 {
		return nil
	}
	return b.pages[end-1]
}

// TrackedAt is when a project began to track an address, or the zero time if it doesn't now.
func (c *Catalog) TrackedAt(projectID, address string) time.Time {
	tracked, _ := c.Addresses.Matching(projectID, address)
	return tracked.CreatedAt
}
