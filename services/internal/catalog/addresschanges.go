package catalog

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// pagesAtOnce bounds the memory of a change that touches many pages.
const pagesAtOnce = 64

// Create tracks an address, or gives ErrExists.
func (a *Addresses) Create(ctx context.Context, projectID string, address Address) error {
	return a.change(ctx, projectID, func(d *draft) error {
		if a.find(projectID, address.Value).page != nil {
			return ErrExists
		}
		d.set(address.Value, &address)
		return nil
	})
}

// Update calls change on a copy of an address and stores the result, or gives ErrNotFound. If another change comes
// between, it does so again. It never brings back an address that was deleted meanwhile.
func (a *Addresses) Update(ctx context.Context, projectID, value string, change func(*Address) error) (Address, error) {
	errStale := errors.New("stale")
	for {
		before, found := a.Get(projectID, value)
		if !found {
			return before, ErrNotFound
		}
		after := before
		// It runs under no lock, since it may read the catalog.
		if err := change(&after); err != nil {
			return before, err
		}
		err := a.change(ctx, projectID, func(d *draft) error {
			f := a.find(projectID, value)
			if f.page == nil || f.address(f.slot) != before {
				return errStale
			}
			d.set(value, &after)
			return nil
		})
		if !errors.Is(err, errStale) {
			return after, err
		}
	}
}

// Put stores many addresses, whatever was there. No two may be the same.
func (a *Addresses) Put(ctx context.Context, projectID string, addresses []Address) error {
	return a.change(ctx, projectID, func(d *draft) error {
		for i := range addresses {
			d.set(addresses[i].Value, &addresses[i])
		}
		return nil
	})
}

// Delete stops tracking addresses.
func (a *Addresses) Delete(ctx context.Context, projectID string, values ...string) error {
	return a.change(ctx, projectID, func(d *draft) error {
		for _, value := range values {
			d.set(value, nil)
		}
		return nil
	})
}

// change plans against the mirror, and plans again if another replica has changed one of the same pages.
func (a *Addresses) change(ctx context.Context, projectID string, plan func(*draft) error) error {
	writer := &a.writers[maphash.String(a.index.seed, projectID)%uint64(len(a.writers))]
	writer.Lock()
	defer writer.Unlock()
	for {
		if err := a.catalog.Sync(ctx); err != nil {
			return err
		}
		a.catalog.mu.RLock()
		d := a.newDraft(projectID)
		err := plan(d)
		a.catalog.mu.RUnlock()
		if err != nil {
			return err
		}
		err = d.store(ctx)
		if err == nil {
			return a.catalog.Sync(ctx)
		} else if !broker.IsConflict(err) {
			return fmt.Errorf("store addresses: %w", err)
		}
	}
}

// draft is the changes to a project's pages.
//
// A new address goes at the end of the last page, and a deleted one leaves an empty slot. So a full page never gains an
// address, and compare-and-set on the last keeps two replicas from both adding the same.
type draft struct {
	addresses *Addresses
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

func (a *Addresses) newDraft(projectID string) *draft {
	d := &draft{addresses: a, projectID: projectID, edits: map[int]*edit{}}
	b := a.books[projectID]
	if b != nil {
		d.last = b.pages[len(b.pages)-1]
		d.free = d.last.number*pageSlots + d.last.used
	}
	return d
}

func (d *draft) set(value string, address *Address) {
	f := d.addresses.find(d.projectID, value)
	if f.page != nil {
		d.edit(f.number, f.page).slots[f.at] = address
		return
	}
	if address == nil {
		return
	}
	number, before := d.free/pageSlots, d.last
	if before != nil && before.number != number {
		if before.live == 0 {
			// It was kept only to say where the next page goes.
			d.edit(before.number, before)
		}
		before = nil
	}
	d.edit(number, before).slots[d.free%pageSlots] = address
	d.free++
}

func (d *draft) edit(number int, before *page) *edit {
	if d.edits[number] == nil {
		d.edits[number] = &edit{before: before, slots: map[int]*Address{}}
	}
	return d.edits[number]
}

// store writes full pages side by side, and each other page only once the one before it is stored.
func (d *draft) store(ctx context.Context) error {
	var pages, emptied []broker.Message
	flush := func() (err error) {
		err = d.addresses.catalog.broker.Publish(ctx, pages...)
		pages = nil
		return err
	}
	for _, number := range slices.Sorted(maps.Keys(d.edits)) {
		e := d.edits[number]
		addresses, revision := e.apply()
		key := pageKey(d.projectID, number)
		expect := []string{strconv.FormatUint(revision, 10)}
		if number < (d.free-1)/pageSlots && !slices.ContainsFunc(addresses, func(a *Address) bool { return a != nil }) {
			marker := deletion(key)
			marker.Header[jetstream.ExpectedLastSubjSeqHeader] = expect
			emptied = append(emptied, marker)
			continue
		}
		pages = append(
			pages,
			broker.Message{
				Subject: subject(key),
				Data:    encodePage(addresses),
				Header:  nats.Header{jetstream.ExpectedLastSubjSeqHeader: expect},
			},
		)
		if len(pages) == pagesAtOnce || e.before == nil || !e.before.isFull() {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	// These go last, so that a number is never free while it is the highest.
	pages = append(pages, emptied...)
	return flush()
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
