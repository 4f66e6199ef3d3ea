package addressindex

import (
	"cmp"
	"math"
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

// trackedUntil is when the address was removed, in nanoseconds since 1970, or else the end of time.
func (f found) trackedUntil() int64 {
	if !f.book.holdsRemoved() {
		return math.MaxInt64
	}
	fields, _ := f.fields()
	return f.since + fields.after
}

// find prefers the slot that is spelled as given, and then the latest. Its page is nil if the project has none.
func (x *Index) find(projectID, value string) (best found) {
	for f := range x.lookUp(address.Form(value)) {
		switch {
		case f.book.name != projectID:
		case f.address(f.slot).Value == value:
			return f
		case best.page == nil || f.position() > best.position():
			best = f
		}
	}
	return best
}

// AppendTrackers appends, once each, the projects that track an address, or that removed it no earlier than a time. The
// address is in its one form on its chain.
func (x *Index) AppendTrackers(trackers []Tracker, form string, at int64) []Tracker {
	var buffer [4]found
	slots := slices.AppendSeq(buffer[:0], x.lookUp(form))
	// Format 1 took some spellings of one address for two addresses. The later one's label counts.
	slices.SortFunc(slots, func(a, b found) int { return b.position() - a.position() })
	// Where a project tracks both of Litecoin's spellings, the newer one's label counts.
	if older, has := canonical.OlderSpelling(form); has {
		slots = slices.AppendSeq(slots, x.lookUp(older))
	}
	slots = slices.DeleteFunc(slots, func(f found) bool { return f.trackedUntil() < at })
	if len(slots) > 1 {
		// A project's own book sorts before that of its removed addresses.
		slices.SortStableFunc(slots, func(a, b found) int {
			return cmp.Or(strings.Compare(a.book.projectID, b.book.projectID), strings.Compare(a.book.name, b.book.name))
		})
		slots = slices.CompactFunc(slots, func(a, b found) bool { return a.book.projectID == b.book.projectID })
	}
	for _, s := range slots {
		f, _ := s.fields()
		trackers = append(trackers, Tracker{s.book.projectID, s.labelPrefix + f.label, f.xpubID, f.path})
	}
	return trackers
}

// IsLatelyTracked reports whether any project tracks an address or has lately removed it. The address is in its one form
// on its chain.
func (x *Index) IsLatelyTracked(form string) bool {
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
