package addressindex

import (
	"iter"
	"maps"
	"slices"
)

// Draft is the changes to a project's pages.
//
// A new address goes at the end of the last page, and a deleted one leaves an empty slot. So a full page never gains an
// address, and compare-and-set on the last keeps two replicas from both adding the same.
type Draft struct {
	index     *Index
	projectID string
	// last is nil for a project with no pages, and free is the position of the next new address.
	last *page
	free int
	// edits are by page number.
	edits map[int]*edit
}

type edit struct {
	// before is nil for a new page.
	before *page
	// slots has nil for a deletion.
	slots map[int]*Address
}

// NewDraft starts a change. The index must stay as it is until the last Set.
func (x *Index) NewDraft(projectID string) *Draft {
	d := &Draft{index: x, projectID: projectID, edits: map[int]*edit{}}
	b := x.books[projectID]
	if b != nil {
		d.last = b.pages[len(b.pages)-1]
		d.free = d.last.number*PageSlots + d.last.used
	}
	return d
}

// Set stores an address in the place of the one with a value, or with nil deletes that.
func (d *Draft) Set(value string, address *Address) {
	f := d.index.find(d.projectID, value)
	if f.page != nil {
		d.edit(f.number, f.page).slots[f.at] = address
		return
	}
	if address == nil {
		return
	}
	number, before := d.free/PageSlots, d.last
	if before != nil && before.number != number {
		if before.live == 0 {
			// It was kept only to say where the next page goes.
			d.edit(before.number, before)
		}
		before = nil
	}
	d.edit(number, before).slots[d.free%PageSlots] = address
	d.free++
}

func (d *Draft) edit(number int, before *page) *edit {
	if d.edits[number] == nil {
		d.edits[number] = &edit{before: before, slots: map[int]*Address{}}
	}
	return d.edits[number]
}

// Write is a page to store, provided that it is still at a revision, which is 0 for a new one.
type Write struct {
	Number   int
	Revision uint64
	// Data is nil for a page that is to be deleted.
	Data []byte
	// WasFull is set if the page had no room left before the change.
	WasFull bool
}

// Writes encodes the changed pages one at a time, by rising number. It needs no lock.
func (d *Draft) Writes() iter.Seq[Write] {
	return func(yield func(Write) bool) {
		for _, number := range slices.Sorted(maps.Keys(d.edits)) {
			e := d.edits[number]
			addresses, revision := e.apply()
			w := Write{Number: number, Revision: revision, WasFull: e.before != nil && e.before.isFull()}
			isLast := number >= (d.free-1)/PageSlots
			if isLast || slices.ContainsFunc(addresses, func(a *Address) bool { return a != nil }) {
				w.Data = encodePage(addresses)
			}
			if !yield(w) {
				return
			}
		}
	}
}

// apply returns the page's addresses after the edit, and the revision that it is made to.
func (e *edit) apply() (addresses []*Address, revision uint64) {
	if e.before != nil {
		addresses = e.before.addresses()
		revision = e.before.revision
	}
	for at, address := range e.slots {
		addresses = append(addresses, make([]*Address, max(at+1-len(addresses), 0))...)
		addresses[at] = address
	}
	return addresses, revision
}
