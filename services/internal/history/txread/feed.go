package txread

import (
	"cmp"
	"context"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

// bookmark is what a cursor of the feed holds.
type bookmark struct {
	project int64
	// change is the last that the reader has seen. Those up to expired were gone before it began.
	change, expired int64
	issuedAt        int64
	// The history's last restore, and the write that had last moved the feed.
	restoredAt             int64
	writerID, writerWrites int64
}

func (b *bookmark) numbers() []*int64 {
	return []*int64{&b.project, &b.change, &b.expired, &b.issuedAt, &b.restoredAt, &b.writerID, &b.writerWrites}
}

// Changes lists a project's transactions, oldest change first, from after a cursor, or from the start if that is
// empty. The cursor returned is never empty. A transaction appears once, at its latest change.
func (s *Store) Changes(
	ctx context.Context,
	projectID string,
	page sqldb.Page,
	now time.Time,
) (list []Transaction, cursor string, err error) {
	projectID = sqldb.Text(projectID)
	b := bookmark{project: txdata.FeedKey(projectID)}
	if page.Cursor != "" {
		if err := sqldb.DecodeCursor(page.Cursor, b.numbers()...); err != nil || b.project != txdata.FeedKey(projectID) {
			return nil, "", sqldb.ErrBadCursor
		}
	}
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		timeline, err := t.Timeline(ctx, b.writerID)
		if err != nil {
			return err
		}
		feeds, err := t.Feeds(ctx, []string{projectID})
		if err != nil {
			return err
		}
		feed := cmp.Or(feeds...)
		isExpired := b.issuedAt < timeline.ExpiredBefore || feed.ExpiredChange > max(b.change, b.expired)
		isRestored := b.restoredAt != timeline.RestoredAt || b.writerWrites > timeline.Writes || b.change > feed.LastChange
		if page.Cursor != "" && (isExpired || isRestored) {
			return sqldb.ErrExpiredCursor
		}
		changes, err := t.Changes(ctx, b.project, b.change, int64(page.Size()))
		if err != nil {
			return err
		}
		found, _, err := loadMatches(ctx, t, projectID, sqldb.Pluck(changes, func(c queries.ChangesRow) int64 { return c.Serial }))
		if err != nil {
			return err
		}
		found = found[:fitting(found)]
		if len(found) > 0 {
			b.change = found[len(found)-1].Change
		}
		b.expired = feed.ExpiredChange
		b.restoredAt = timeline.RestoredAt
		b.writerID = feed.WriterID
		b.writerWrites = feed.WriterWrites
		// With nothing new the cursor mostly stays the same, and is renewed long before it would expire.
		retention := now.UnixNano() - timeline.ExpiredBefore
		if len(found) > 0 || now.UnixNano()-b.issuedAt > min(retention/8, int64(time.Hour)) {
			b.issuedAt = now.UnixNano()
		}
		list, err = describeWithRecords(ctx, t, found)
		return err
	})
	return list, sqldb.EncodeCursor(sqldb.Pluck(b.numbers(), func(n *int64) int64 { return *n })...), err
}
