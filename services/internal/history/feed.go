package history

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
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
		if _, ok := c.last[r.ProjectID]; !ok {
			c.last[r.ProjectID] = 0
			unread = append(unread, r.ProjectID)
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
		c.last[r.ProjectID]++
		r.change = c.last[r.ProjectID]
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
