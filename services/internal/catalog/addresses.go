package catalog

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/internal/record"
)

// Address is an address that a project tracks.
type Address struct {
	// Value is spelled as the project first gave it. Look-ups take any spelling of it.
	Value     string    `json:"value"`
	Label     string    `json:"label,omitempty"`
	CreatedAt time.Time `json:"created_at"`
}

// Tracker is a project that tracks an address, with its label for it.
type Tracker struct {
	ProjectID, Label string
}

// Addresses holds the tracked addresses. There may be millions, so they are kept in pages, and indexed without pointers
// for the garbage collector to follow.
type Addresses struct {
	catalog  *Catalog
	projects map[string]*book
	// pages has every project's, at the index that a place names.
	pages []*page
	// byHash leads from the hash of a normalised address to the first of a list of places.
	byHash map[uint32]place
	seed   maphash.Seed
	// writers holds a mutex for each project, so that one replica's changes don't conflict with each other.
	writers sync.Map
}

// book is one project's pages, by number.
type book struct {
	pages []*page
	count int
}

func newAddresses(c *Catalog) *Addresses {
	// Index 0 stays empty, so that the zero place ends a list.
	a := &Addresses{catalog: c, projects: map[string]*book{}, pages: []*page{nil}, byHash: map[uint32]place{}, seed: maphash.MakeSeed()}
	c.kinds[addressKind] = a
	return a
}

// AppendTrackers appends the projects that track a normalised address.
func (a *Addresses) AppendTrackers(trackers []Tracker, normalised string) []Tracker {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	for at := a.byHash[a.hash(normalised)]; at != 0; at = *a.next(at) {
		if p, slot := a.resolve(at); p.holds(slot, normalised) {
			trackers = append(trackers, Tracker{p.projectID, p.label(slot)})
		}
	}
	return trackers
}

// Get finds one of a project's addresses.
func (a *Addresses) Get(projectID, value string) (Address, bool) {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	if p, slot := a.resolve(a.find(projectID, record.NormalAddress(value))); p != nil {
		return *p.address(slot), true
	}
	return Address{}, false
}

// Count is how many addresses a project tracks.
func (a *Addresses) Count(projectID string) int {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	if b := a.projects[projectID]; b != nil {
		return b.count
	}
	return 0
}

// List returns up to limit addresses, the last added first, and where the next call goes on, or 0 if there are no more.
// The first call's from is 0.
func (a *Addresses) List(projectID string, from, limit int) (addresses []Address, next int) {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	b := a.projects[projectID]
	if b == nil {
		return nil, 0
	}
	if end := len(b.pages) * pageSlots; from == 0 || from > end {
		from = end
	}
	for at := from - 1; at >= 0; at-- {
		if address := b.pages[at/pageSlots].address(at % pageSlots); address != nil {
			if len(addresses) == limit {
				return addresses, at + 1
			}
			addresses = append(addresses, *address)
		}
	}
	return addresses, 0
}
