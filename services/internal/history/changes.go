package history

import (
	"cmp"
	"context"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/queries"
)

// bookmark is what a cursor of the feed holds.
type bookmark struct {
	project int64
	// change is the last that the reader has seen. Those up to expired were gone before it began.
	change, expired int64
	issuedAt        int64
}

// Changes lists a project's transactions, oldest change first, from after a cursor, or from the start if that is
// empty. The cursor returned is never empty. A transaction appears once, at its latest change.
//
// Each writer numbers a project's changes under a lock that it keeps until it commits, so no change appears below one
// that has been read.
func (s *Store) Changes(ctx context.Context, projectID string, page Page, now time.Time) (list []Transaction, cursor string, err error) {
	projectID = text(projectID)
	b := bookmark{project: key(projectID)}
	if page.Cursor != "" {
		if err := decodeCursor(page.Cursor, &b.project, &b.change, &b.expired, &b.issuedAt); err != nil || b.project != key(projectID) {
			return nil, "", ErrBadCursor
		}
	}
	err = s.read(ctx, func(ctx context.Context, t *tx) error {
		upkeep, err := t.Upkeep(ctx)
		if err != nil {
			return err
		}
		feeds, err := t.Feeds(ctx, []string{projectID})
		if err != nil {
			return err
		}
		feed := cmp.Or(feeds...)
		// A cursor from the future means that the database was restored from a backup.
		if page.Cursor != "" && (b.issuedAt < upkeep.ExpiredBefore || feed.ExpiredChange > max(b.change, b.expired) || b.change > feed.LastChange) {
			return ErrExpiredCursor
		}
		changes, err := t.Changes(ctx, projectID, b.change, int64(page.size()))
		if err != nil {
			return err
		}
		found, err := loadMatches(ctx, t, projectID, pluck(changes, func(c queries.ChangesRow) int64 { return c.Serial }))
		if err != nil {
			return err
		}
		found = found[:fitting(found)]
		if b.expired = feed.ExpiredChange; len(found) > 0 {
			b.change = changes[len(found)-1].Change
		}
		// With nothing new the cursor mostly stays the same, and is renewed long before it would expire.
		if retention := now.UnixNano() - upkeep.ExpiredBefore; len(found) > 0 || now.UnixNano()-b.issuedAt > min(retention/8, int64(time.Hour)) {
			b.issuedAt = now.UnixNano()
		}
		list, err = describeWithRecords(ctx, t, found)
		return err
	})
	return list, encodeCursor(b.project, b.change, b.expired, b.issuedAt), err
}
