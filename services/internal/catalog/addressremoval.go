package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
)

// A removed address still gets the webhooks of what it received before. That may be in a record that waits for a producer,
// or in a transaction that has yet to be mined, or mined again. So a removal is remembered for a while.

const (
	// RemovedLife is how long a removal is remembered: as long as a Bitcoin node keeps a pending transaction.
	RemovedLife = 14 * 24 * time.Hour
	// addressesAtOnce bounds the memory of a change to all of a project's addresses.
	addressesAtOnce = 10_000
)

// Remove stops tracking an address, for the records that are published from now on.
func (a *Addresses) Remove(ctx context.Context, projectID string, address addressindex.Address) error {
	if err := a.noteRemoval(ctx, projectID, address); err != nil {
		return err
	}
	return a.delete(ctx, projectID, address.Value)
}

// noteRemoval comes before the deletion, so that at no moment is an address in neither book.
func (a *Addresses) noteRemoval(ctx context.Context, projectID string, addresses ...addressindex.Address) error {
	// A record's time is by the clock of this stream's leader.
	ingest, err := a.catalog.broker.LeaderStream(ctx, broker.StreamIngest)
	if err != nil {
		return err
	}
	removed := slices.Clone(addresses)
	for i := range removed {
		removed[i].CreatedAt = ingest.CachedInfo().TimeStamp
	}
	return a.Put(ctx, addressindex.RemovedFrom(projectID), removed)
}

// WasRemoved reports whether a project has removed an address within RemovedLife, whether or not it is back.
func (a *Addresses) WasRemoved(projectID, form string) bool {
	_, found := a.Matching(addressindex.RemovedFrom(projectID), form)
	return found
}

// LatelyMatching is Matching that also finds an address which the project has removed within RemovedLife.
func (a *Addresses) LatelyMatching(projectID, form string) addressindex.Address {
	tracked, found := a.Matching(projectID, form)
	if !found {
		tracked, _ = a.Matching(addressindex.RemovedFrom(projectID), form)
	}
	return tracked
}

// ForgetRemovals forgets those made before a time.
func (a *Addresses) ForgetRemovals(ctx context.Context, before time.Time) error {
	a.catalog.mu.RLock()
	projectIDs := a.index.Removers()
	a.catalog.mu.RUnlock()
	for _, projectID := range projectIDs {
		if err := a.deleteSelected(ctx, addressindex.RemovedFrom(projectID), addressindex.Before(before)); err != nil {
			return err
		}
	}
	return nil
}

// DeleteProject deletes all of a project's addresses and removals.
func (a *Addresses) DeleteProject(ctx context.Context, projectID string) error {
	for _, book := range []string{projectID, addressindex.RemovedFrom(projectID)} {
		for a.Count(book) > 0 {
			if err := a.deleteSelected(ctx, book, addressindex.All); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Addresses) deleteSelected(ctx context.Context, book string, selected addressindex.Filter) error {
	return a.inSteps(ctx, book, selected, func(addresses []addressindex.Address) error {
		values := make([]string, len(addresses))
		for i, address := range addresses {
			values[i] = address.Value
		}
		return a.delete(ctx, book, values...)
	})
}

// inSteps calls change for the selected addresses of a book, addressesAtOnce at a time.
func (a *Addresses) inSteps(
	ctx context.Context,
	book string,
	selected addressindex.Filter,
	change func([]addressindex.Address) error,
) error {
	for from := 0; ; {
		addresses, next, err := a.index.List(ctx, a.catalog.mu.RLocker(), book, from, addressesAtOnce, selected)
		if err != nil || len(addresses) == 0 {
			return err
		}
		if err := change(addresses); err != nil || next == 0 {
			return err
		}
		from = next
	}
}
