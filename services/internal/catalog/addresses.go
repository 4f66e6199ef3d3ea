package catalog

import (
	"context"
	"hash/maphash"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
)

// A project's addresses are stored in pages, under address.<project>.<page number>. A key for each address would cost the
// broker about 200 MB a million.
const addressKind = "address"

// Addresses holds the tracked addresses, of which there may be tens of millions.
type Addresses struct {
	catalog *Catalog
	// Catalog.mu guards index.
	index *addressindex.Index
	// seed spreads projects and extended keys over their locks.
	seed maphash.Seed
	// writers keeps one replica's changes to a project from conflicting with each other.
	writers [64]sync.Mutex
	// searching is held by the one search that may read all of a project's addresses, so that searches never take
	// more than a processor.
	searching chan struct{}
}

func newAddresses(c *Catalog) *Addresses {
	a := &Addresses{
		catalog: c, index: addressindex.New(), seed: maphash.MakeSeed(), searching: make(chan struct{}, 1),
	}
	c.kinds[addressKind] = a
	return a
}

// AppendTrackers appends, once each, the projects that track an address, given in its one form on its chain.
func (a *Addresses) AppendTrackers(trackers []addressindex.Tracker, form string) []addressindex.Tracker {
	return a.AppendTrackersAt(trackers, form, math.MaxInt64)
}

// AppendTrackersAt also counts the projects that have removed the address since a time on the broker's clock.
func (a *Addresses) AppendTrackersAt(trackers []addressindex.Tracker, form string, at int64) []addressindex.Tracker {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	return a.index.AppendTrackers(trackers, form, at)
}

// IsLatelyTracked reports whether any project tracks an address, given in its one form on its chain, or has removed it
// within RemovedLife.
func (a *Addresses) IsLatelyTracked(form string) bool {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	return a.index.IsLatelyTracked(form)
}

// Get finds one of a project's addresses.
func (a *Addresses) Get(projectID, value string) (addressindex.Address, bool) {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	return a.index.Get(projectID, value)
}

// Count is how many addresses a project tracks.
func (a *Addresses) Count(projectID string) int {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	return a.index.Count(projectID)
}

// Matching finds the address of a project that an entry matches, given the entry's one form on its chain.
func (a *Addresses) Matching(projectID, form string) (addressindex.Address, bool) {
	tracked, found := a.Get(projectID, form)
	older, has := canonical.OlderSpelling(form)
	if has && !found {
		return a.Get(projectID, older)
	}
	return tracked, found
}

// List returns up to limit addresses, the last added first, and where the next call goes on, or 0 if there are no more.
// The first call's from is 0.
func (a *Addresses) List(projectID string, from, limit int) (addresses []addressindex.Address, next int) {
	// Nothing but the context can make it fail.
	addresses, next, _ = a.index.List(context.Background(), a.catalog.mu.RLocker(), projectID, from, limit, addressindex.All)
	return addresses, next
}

// Search is List for the addresses that start with a text or have it in their label, in any letter case.
func (a *Addresses) Search(
	ctx context.Context,
	projectID, text string,
	from, limit int,
) (addresses []addressindex.Address, next int, err error) {
	select {
	case a.searching <- struct{}{}:
		defer func() { <-a.searching }()
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}
	return a.index.List(ctx, a.catalog.mu.RLocker(), projectID, from, limit, addressindex.Containing(text))
}

// TrackedAt is when a project began to track an address, or the zero time if it doesn't now.
func (c *Catalog) TrackedAt(projectID, address string) time.Time {
	tracked, _ := c.Addresses.Matching(projectID, address)
	return tracked.CreatedAt
}

func pageKey(projectID string, number int) string {
	return addressKind + "." + projectID + "." + strconv.Itoa(number)
}

func (a *Addresses) apply(key string, value []byte, revision uint64) error {
	projectID, digits, _ := strings.Cut(key, ".")
	number, err := strconv.Atoi(digits)
	if err != nil {
		return err
	}
	return a.index.Apply(projectID, number, value, revision)
}
