package history

import (
	"context"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

// Earlier formats keep what matters inside compressed messages, so their rows are converted by a program and not by a
// migration. It turns them into batches for the usual writer, in steps that each commit their progress. The files named
// upgrade*.go are all that knows those formats.

// upgradeStep is small enough for rows of the largest size to fit in memory.
const upgradeStep = 500

// upgradeStepBytes cuts a step short once what it has read is this large.
const upgradeStepBytes = 16 << 20

// Upgrader is what an upgrade needs from outside the history.
type Upgrader struct {
	// Trackers is called only for format 1, whose transactions named no projects. It returns a function that gives the ids
	// of the projects that track an address.
	Trackers func(context.Context) (func(address string) []string, error)
	// Epoch gives a channel's epoch, so that its waiting retries keep their times until it is next enabled.
	Epoch func(channelID string) uint64
	// Unreadable hears of a row that the earlier release couldn't use either, and that is left out.
	Unreadable func(error)
	// Progress hears after each step how many rows this call has converted, and how many there are in all.
	Progress func(converted, total int64)
}

// conversion is one step of an upgrade.
type conversion struct {
	Upgrader
	trackers func(address string) []string
	// serial is the last row that the stage has converted, if it goes by serials.
	serial int64
	// format1 says whether rows of format 1 are left, and from where.
	format1 queries.Format2Upkeep
	feeds   *feedChanges
}

// stages each convert some rows, and return 0 when they have none left. Stored progress counts them, so their order
// can't change. Transactions come before notifications, which point at them.
var stages = []func(*conversion, context.Context, *sqldb.Tx) (int, error){
	(*conversion).sharedBodies,
	(*conversion).format2Reports,
	(*conversion).format1Reports,
	(*conversion).format2Notifications,
	(*conversion).format1Notifications,
	(*conversion).parked,
}

// Upgrade converts the rows of earlier formats. It may be stopped at any point, and run in several processes at once.
func (s *Store) Upgrade(ctx context.Context, u Upgrader) error {
	needed, err := s.NeedsUpgrade(ctx)
	if err != nil || !needed {
		return err
	}
	var total int64
	c := conversion{Upgrader: u, feeds: &feedChanges{}}
	err = s.UpgradeStep(ctx, nil, func(ctx context.Context, t *sqldb.Tx) (err error) {
		total, err = c.count(ctx, t)
		return err
	})
	if err == nil && c.format1.NeedsUpgrade {
		// This may take longer than a database transaction should.
		c.trackers, err = u.Trackers(ctx)
	}
	for converted := int64(0); err == nil && needed; {
		err = s.UpgradeStep(ctx, sqldb.EveryLock, func(ctx context.Context, t *sqldb.Tx) error {
			count, err := c.step(ctx, t)
			converted += int64(count)
			return err
		})
		if err == nil {
			u.Progress(converted, total)
			needed, err = s.NeedsUpgrade(ctx)
		}
	}
	return err
}

func (c *conversion) count(ctx context.Context, t *sqldb.Tx) (int64, error) {
	at, err := t.Upkeep(ctx)
	if err != nil || !at.NeedsUpgrade {
		return 0, err
	}
	c.format1, err = t.Format2Upkeep(ctx)
	if err != nil {
		return 0, err
	}
	total, err := t.CountFormat2Rows(ctx)
	if err != nil || !c.format1.NeedsUpgrade {
		return total, err
	}
	older, err := t.CountFormat1Rows(ctx)
	return total + older, err
}

func (c *conversion) step(ctx context.Context, t *sqldb.Tx) (int, error) {
	at, err := t.Upkeep(ctx)
	if err != nil || !at.NeedsUpgrade {
		return 0, err
	}
	c.format1, err = t.Format2Upkeep(ctx)
	if err != nil {
		return 0, err
	}
	c.serial, c.feeds.last = at.UpgradeSerial, nil
	for stage := at.UpgradeStage; stage < int64(len(stages)); stage++ {
		count, err := stages[stage](c, ctx, t)
		if err != nil {
			return 0, err
		}
		if count > 0 {
			return count, t.SetUpgradeProgress(ctx, true, stage, c.serial)
		}
		c.serial = 0
	}
	return 0, sqldb.DropOldTables(ctx, t, c.format1.NeedsUpgrade)
}

// writeCounted writes rows that the roll-ups have counted already.
func writeCounted(
	ctx context.Context,
	t *sqldb.Tx,
	b Batch,
	number func(context.Context, *sqldb.Tx, []*revision) error,
) (rollupChanges, error) {
	if err := txdata.WriteParts(ctx, t, b.Parts); err != nil {
		return nil, err
	}
	w, err := prepare(b)
	if err != nil {
		return nil, sqldb.Damaged(err)
	}
	return w.write(ctx, t, number)
}

// write writes rows that are new to the roll-ups and the feeds.
func (c *conversion) write(ctx context.Context, t *sqldb.Tx, b Batch) error {
	rollups, err := writeCounted(ctx, t, b, c.feeds.number)
	if err != nil {
		return err
	}
	if err := rollups.store(ctx, t); err != nil {
		return err
	}
	return c.feeds.store(ctx, t)
}
