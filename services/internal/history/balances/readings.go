package balances

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

const (
	// ReadingLife is how long a reading waits for its block to be confirmed.
	ReadingLife = 24 * time.Hour
	// retryFailedAfter is the pause before a look-up that failed is offered again.
	retryFailedAfter = time.Second
	// compareSize is how many readings are compared at a time.
	compareSize = 4000
)

// ReadingBlock is a block that nodes have given balances for.
type ReadingBlock struct {
	ChainGID string
	Height   int64
	Hash     string
	// ReadAt is when the last of those came.
	ReadAt time.Time
}

func (b ReadingBlock) key() int64 {
	return sqldb.Key(b.ChainGID, strconv.FormatInt(b.Height, 10), b.Hash)
}

// Reading is what a node said of a balance, in base units.
type Reading struct {
	Lookup
	Height int64
	Hash   string
	Amount string
}

// Report is what an indexer has made of look-ups on one chain, whether or not it claimed them.
type Report struct {
	ChainGID string
	Readings []Reading
	// Failed has the look-ups that failed, by the reason.
	Failed      map[string][]Lookup
	Unsupported []Lookup
}

// AddReport stores readings until their blocks are confirmed, and deals with the look-ups that gave none.
func (s *Store) AddReport(ctx context.Context, r Report, audience Audience, now time.Time) error {
	keyOf := func(l Lookup) int64 { return l.key(r.ChainGID) }
	return s.changeBalances(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		if err := addReadings(ctx, t, r, now); err != nil {
			return err
		}
		for reason, lookups := range r.Failed {
			err := t.MoveLookups(ctx, queries.MoveLookupsParams{
				LookupKeys: sqldb.Pluck(lookups, keyOf), DueAt: now.Add(retryFailedAfter).UnixNano(), Reason: sqldb.Text(reason),
			})
			if err != nil {
				return err
			}
		}
		if len(r.Unsupported) == 0 {
			return nil
		}
		return markUnsupported(ctx, t, r.ChainGID, r.Unsupported, audience, now)
	})
}

func markUnsupported(ctx context.Context, t *sqldb.Tx, chainGID string, lookups []Lookup, audience Audience, now time.Time) error {
	answered, err := answerLookups(ctx, t, chainGID, lookups, txdata.NoBlock, audience)
	if err != nil {
		return err
	}
	var ids []balanceID
	for _, l := range lookups {
		ids = append(ids, answered.balancesOf(l)...)
	}
	k := newBook()
	if err := k.open(ctx, t, ids); err != nil {
		return err
	}
	for _, id := range ids {
		k.balanceOf[id].MarkUnsupported()
	}
	if err := k.store(ctx, t); err != nil {
		return err
	}
	return answered.finish(ctx, t, now, func(check *queries.BalanceCheck, _ int64) { check.Unsupported++ })
}

func addReadings(ctx context.Context, t *sqldb.Tx, r Report, now time.Time) error {
	// The last of a balance's readings at one block counts.
	byBlock := map[ReadingBlock]map[int64]Reading{}
	for _, reading := range r.Readings {
		block := ReadingBlock{ChainGID: r.ChainGID, Height: reading.Height, Hash: sqldb.Text(reading.Hash)}
		if byBlock[block] == nil {
			byBlock[block] = map[int64]Reading{}
		}
		byBlock[block][reading.key(r.ChainGID)] = reading
	}
	for block, readings := range byBlock {
		p := queries.AddReadingsParams{BlockKey: block.key(), ReadAt: now.UnixNano(), LookupKey: slices.Sorted(maps.Keys(readings))}
		for _, lookupKey := range p.LookupKey {
			p.Address = append(p.Address, sqldb.Text(readings[lookupKey].Address))
			p.AssetGID = append(p.AssetGID, readings[lookupKey].AssetGID)
			p.Amount = append(p.Amount, readings[lookupKey].Amount)
		}
		if err := t.AddReadings(ctx, p); err != nil {
			return err
		}
		err := t.AddReadingBlock(ctx, queries.AddReadingBlockParams{
			BlockKey: p.BlockKey, ChainGID: block.ChainGID, Height: block.Height, Hash: block.Hash, ReadAt: p.ReadAt,
		})
		if err != nil {
			return err
		}
		err = t.MoveLookups(ctx, queries.MoveLookupsParams{
			LookupKeys: p.LookupKey, ToBlockKey: p.BlockKey, DueAt: now.Add(ReadingLife).UnixNano(),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ReadingBlocks lists the blocks that readings wait for, lowest first.
func (s *Store) ReadingBlocks(ctx context.Context) (blocks []ReadingBlock, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.ReadingBlocks(ctx)
		blocks = sqldb.Pluck(rows, func(row queries.BalanceBlock) ReadingBlock {
			return ReadingBlock{row.ChainGID, row.Height, row.Hash, sqldb.Instant(row.ReadAt)}
		})
		return err
	})
	return blocks, err
}

// DropReadings forgets the readings at a block that will never be confirmed. Their look-ups are offered again.
func (s *Store) DropReadings(ctx context.Context, block ReadingBlock, now time.Time) error {
	return s.db.InSteps(ctx, []sqldb.Lock{sqldb.BalancesLock}, func(ctx context.Context, t *sqldb.Tx) (bool, error) {
		rows, err := t.Readings(ctx, block.key(), compareSize)
		if err != nil {
			return false, err
		}
		keys := sqldb.Pluck(rows, func(row queries.BalanceReading) int64 { return row.LookupKey })
		if _, err := t.TakeReadings(ctx, block.key(), keys); err != nil {
			return false, err
		}
		err = t.MoveLookups(ctx, queries.MoveLookupsParams{LookupKeys: keys, FromBlockKey: block.key(), DueAt: now.UnixNano()})
		if err != nil {
			return false, err
		}
		return len(rows) == compareSize, t.DeleteEmptyReadingBlock(ctx, block.key())
	})
}

// Compared counts the balances that were held against readings.
type Compared struct{ Agree, Differ int64 }

// CompareReadings holds balances against the readings at a confirmed block. The history must have every fact up to that
// block. Unless a check is open, readings wait out a burst of their project's. What it returns beside an error is done.
func (s *Store) CompareReadings(ctx context.Context, block ReadingBlock, audience Audience, now time.Time) (done Compared, err error) {
	for {
		var rows []queries.BalanceReading
		lag := int64(smallLag)
		err := s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
			open, err := t.OpenChecks(ctx, block.ChainGID)
			if err != nil {
				return err
			}
			if len(open) > 0 {
				lag = math.MaxInt64
			}
			rows, err = t.Readings(ctx, block.key(), compareSize)
			return err
		})
		if err != nil {
			return done, err
		}
		projects := map[string]bool{}
		for _, row := range rows {
			for _, projectID := range audience.Trackers(row.Address) {
				projects[projectID] = true
			}
		}
		for projectID := range projects {
			isCurrent, err := s.foldWithin(ctx, projectID, lag)
			if err != nil || !isCurrent {
				return done, err
			}
		}
		var step Compared
		err = s.changeBalances(ctx, func(ctx context.Context, t *sqldb.Tx) (err error) {
			step, err = compareReadings(ctx, t, block, rows, audience, now)
			return err
		})
		if err != nil {
			return done, err
		}
		done.Agree += step.Agree
		done.Differ += step.Differ
		if len(rows) < compareSize {
			return done, nil
		}
	}
}

// compareReadings takes the readings of some look-ups, unless another process has, and compares each one's balances.
func compareReadings(
	ctx context.Context,
	t *sqldb.Tx,
	block ReadingBlock,
	listed []queries.BalanceReading,
	audience Audience,
	now time.Time,
) (done Compared, err error) {
	rows, err := t.TakeReadings(ctx, block.key(), sqldb.Pluck(listed, func(row queries.BalanceReading) int64 { return row.LookupKey }))
	if err != nil {
		return done, err
	}
	lookups := sqldb.Pluck(rows, func(row queries.BalanceReading) Lookup { return Lookup{row.Address, row.AssetGID} })
	answered, err := answerLookups(ctx, t, block.ChainGID, lookups, block.key(), audience)
	if err != nil {
		return done, err
	}
	idsOfKey := make(map[int64][]balanceID, len(rows))
	var ids []balanceID
	for i, row := range rows {
		idsOfKey[row.LookupKey] = answered.balancesOf(lookups[i])
		ids = append(ids, idsOfKey[row.LookupKey]...)
	}
	k := newBook()
	if err := k.open(ctx, t, ids); err != nil {
		return done, err
	}
	ours, err := balancesAt(ctx, t, sqldb.Pluck(ids, func(id balanceID) *balance { return k.balanceOf[id] }), block.Height)
	if err != nil {
		return done, err
	}
	differs := map[balanceID]bool{}
	for _, row := range rows {
		amount, err := parseAmount(row.Amount)
		if err != nil {
			return done, err
		}
		reading := ledger.Reading{Height: block.Height, Hash: block.Hash, Amount: amount, At: sqldb.Instant(row.ReadAt)}
		for _, id := range idsOfKey[row.LookupKey] {
			b := k.balanceOf[id]
			differs[id] = b.Compare(reading, ours[b.serial].amount, ours[b.serial].movedNext)
			done.Differ += sqldb.Flag(differs[id])
			done.Agree += sqldb.Flag(!differs[id])
		}
	}
	if err := k.store(ctx, t); err != nil {
		return done, err
	}
	err = answered.finish(ctx, t, now, func(check *queries.BalanceCheck, lookupKey int64) {
		// An address that was removed meanwhile has no balance here.
		for _, id := range idsOfKey[lookupKey] {
			if id.projectID == check.ProjectID {
				check.Checked++
				check.Differences += sqldb.Flag(differs[id])
			}
		}
	})
	if err != nil {
		return done, err
	}
	return done, t.DeleteEmptyReadingBlock(ctx, block.key())
}
