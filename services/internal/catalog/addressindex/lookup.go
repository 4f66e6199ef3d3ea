package addressindex

import (
	"slices"
	"strings"
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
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

func (f found) position() int { return f.number*PageSlots + f.at }

// find prefers the slot that is spelled as given, and then the latest. Its page is nil if the project has none.
func (x *Index) find(projectID, value string) (best found) {
	for f := range x.lookUp(address.Form(value)) {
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

// AppendTrackers appends, once each, the projects that track an address, given in its one form on its chain.
func (x *Index) AppendTrackers(trackers []Tracker, form string) []Tracker {
	var buffer [4]found
	slots := slices.AppendSeq(buffer[:0], x.lookUp(form))
	// Format 1 took some spellings of one address for two addresses. The later one's label counts.
	slices.SortFunc(slots, func(a, b found) int { return b.position() - a.position() })
	// Where a project tracks both of Litecoin's spellings, the newer one's label counts.
	if older, has := canonical.OlderSpelling(form); has {
		slots = slices.AppendSeq(slots, x.lookUp(older))
	}
	if len(slots) > 1 {
		slices.SortStableFunc(slots, func(a, b found) int { return strings.Compare(a.book.projectID, b.book.projectID) })
		slots = slices.CompactFunc(slots, func(a, b found) bool { return a.book == b.book })
	}
	for _, s := range slots {
		f, _ := s.fields()
		trackers = append(trackers, Tracker{s.book.projectID, s.labelPrefix + f.label, f.xpubID, f.path})
	}
	return trackers
}

// IsTracked reports whether any project tracks an address, given in its one form on its chain.
func (x *Index) IsTracked(form string) bool {
	if x.has(form) {
		return true
	}
	older, has := canonical.OlderSpelling(form)
	return has && x.has(older)
}

// Get finds one of a project's addresses.
func (x *Index) Get(projectID, value string) (Address, bool) {
	f := x.find(projectID, value)
	if f.page != nil {
		return f.address(f.slot), true
	}
	return Address{}, false
}

// Count is how many addresses a project tracks.
func (x *Index) Count(projectID string) int {
	b := x.books[projectID]
	if b != nil {
		return b.count
	}
	return 0
}
