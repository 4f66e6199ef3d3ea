package catalog

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
)

// pagesAtOnce bounds the memory of a change that touches many pages.
const pagesAtOnce = 64

// Create tracks an address, or gives ErrExists.
func (a *Addresses) Create(ctx context.Context, projectID string, address addressindex.Address) error {
	return a.change(ctx, projectID, func(d *addressindex.Draft) error {
		if _, exists := a.index.Get(projectID, address.Value); exists {
			return ErrExists
		}
		d.Set(address.Value, &address)
		return nil
	})
}

// Update calls change on a copy of an address and stores the result, or gives ErrNotFound. If another change comes
// between, it does so again. It never brings back an address that was deleted meanwhile.
func (a *Addresses) Update(
	ctx context.Context,
	projectID, value string,
	change func(*addressindex.Address) error,
) (addressindex.Address, error) {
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
		err := a.change(ctx, projectID, func(d *addressindex.Draft) error {
			stored, found := a.index.Get(projectID, value)
			if !found || stored != before {
				return errStale
			}
			d.Set(value, &after)
			return nil
		})
		if !errors.Is(err, errStale) {
			return after, err
		}
	}
}

// Put stores many addresses, whatever was there. No two may be the same.
func (a *Addresses) Put(ctx context.Context, projectID string, addresses []addressindex.Address) error {
	return a.change(ctx, projectID, func(d *addressindex.Draft) error {
		for i := range addresses {
			d.Set(addresses[i].Value, &addresses[i])
		}
		return nil
	})
}

// delete takes addresses out of a book, and leaves no trace.
func (a *Addresses) delete(ctx context.Context, projectID string, values ...string) error {
	return a.change(ctx, projectID, func(d *addressindex.Draft) error {
		for _, value := range values {
			d.Set(value, nil)
		}
		return nil
	})
}

// change plans against the mirror, and plans again if another replica has changed one of the same pages.
func (a *Addresses) change(ctx context.Context, projectID string, plan func(*addressindex.Draft) error) error {
	writer := &a.writers[maphash.String(a.seed, projectID)%uint64(len(a.writers))]
	writer.Lock()
	defer writer.Unlock()
	for {
		if err := a.catalog.Sync(ctx); err != nil {
			return err
		}
		a.catalog.mu.RLock()
		d := a.index.NewDraft(projectID)
		err := plan(d)
		a.catalog.mu.RUnlock()
		if err != nil {
			return err
		}
		err = a.store(ctx, projectID, d)
		if err == nil {
			return a.catalog.Sync(ctx)
		} else if !broker.IsConflict(err) {
			return fmt.Errorf("store addresses: %w", err)
		}
	}
}

// store writes full pages side by side, and each other page only once the one before it is stored.
func (a *Addresses) store(ctx context.Context, projectID string, d *addressindex.Draft) error {
	var pages, emptied []broker.Message
	flush := func() (err error) {
		err = a.catalog.broker.Publish(ctx, pages...)
		pages = nil
		return err
	}
	for page := range d.Writes() {
		key := pageKey(projectID, page.Number)
		expect := []string{strconv.FormatUint(page.Revision, 10)}
		if page.Data == nil {
			marker := deletion(key)
			marker.Header[jetstream.ExpectedLastSubjSeqHeader] = expect
			emptied = append(emptied, marker)
			continue
		}
		pages = append(
			pages,
			broker.Message{
				Subject: subject(key),
				Data:    page.Data,
				Header:  nats.Header{jetstream.ExpectedLastSubjSeqHeader: expect},
			},
		)
		if len(pages) == pagesAtOnce || !page.WasFull {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	// These go last, so that a number is never free while it is the highest.
	pages = append(pages, emptied...)
	return flush()
}
