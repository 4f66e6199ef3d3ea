package history

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

// A writer shows when a database has gone back in time, by whatever means, after which a feed's numbers are used again.
// It counts its writes in memory and in its row, and goes on only while the two agree; a new process is a new writer. So
// a row that has gone back never catches up, and a cursor that names a write past it was given out by a history now lost.
type writer struct{ id, writes int64 }

// feedChanges numbers the changes of one SQL transaction. That holds its projects' locks until it commits, so no change
// appears below one that has been read.
type feedChanges struct {
	// writer may be nil.
	writer *writer
	last   map[string]int64
}

func (c *feedChanges) number(ctx context.Context, t *sqldb.Tx, news []*revision) error {
	if c.last == nil {
		c.last = map[string]int64{}
	}
	var unread []string
	for _, r := range news {
		if _, ok := c.last[r.projectID]; !ok {
			c.last[r.projectID] = 0
			unread = append(unread, r.projectID)
		}
	}
	if len(unread) > 0 {
		feeds, err := t.Feeds(ctx, unread)
		if err != nil {
			return err
		}
		for _, feed := range feeds {
			c.last[feed.ProjectID] = feed.LastChange
		}
	}
	for _, r := range news {
		c.last[r.projectID]++
		r.change = c.last[r.projectID]
	}
	return nil
}

func (c *feedChanges) store(ctx context.Context, t *sqldb.Tx) (err error) {
	if len(c.last) == 0 {
		return nil
	}
	var counted int64
	if c.writer != nil {
		counted, err = t.CountWrite(ctx, c.writer.id, c.writer.writes)
	}
	if err == nil && counted == 0 {
		c.writer = &writer{id: rand.Int64() | 1} //nolint:gosec // It is no secret.
		err = t.AddWriter(ctx, c.writer.id)
	}
	if err != nil {
		return err
	}
	c.writer.writes++
	projects := slices.Sorted(maps.Keys(c.last))
	return t.MoveFeeds(ctx, queries.MoveFeedsParams{
		ProjectID: projects, LastChange: sqldb.Pluck(projects, func(id string) int64 { return c.last[id] }),
		WriterID: c.writer.id, WriterWrites: c.writer.writes,
	})
}

// bookmark is what a cursor of the feed holds.
type bookmark struct {
	project int64
	// change is the last that the reader has seen. Those up to expired were gone before it began.
	change, expired int64
	issuedAt        int64
	// The history's last restore, and the write that had last moved the feed.
	restoredAt int64
	writer     writer
}

func (b *bookmark) numbers() []*int64 {
	return []*int64{&b.project, &b.change, &b.expired, &b.issuedAt, &b.restoredAt, &b.writer.id, &b.writer.writes}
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
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		timeline, err := t.Timeline(ctx, b.writer.id)
		if err != nil {
			return err
		}
		feeds, err := t.Feeds(ctx, []string{projectID})
		if err != nil {
			return err
		}
		feed := cmp.Or(feeds...)
		isExpired := b.issuedAt < timeline.ExpiredBefore || feed.ExpiredChange > max(b.change, b.expired)
		isRestored := b.restoredAt != timeline.RestoredAt || b.writer.writes > timeline.Writes || b.change > feed.LastChange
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
		b.expired, b.restoredAt = feed.ExpiredChange, timeline.RestoredAt
		b.writer = writer{feed.WriterID, feed.WriterWrites}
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
