package history

import (
	"context"
	"math"
	"slices"
	"time"
)

const (
	// stepSize is how many rows one transaction of a long removal deals with.
	stepSize = 2000
	// lanesPerStep bounds a step's search. Several lanes go at once because they share chunks and pages.
	lanesPerStep = 32
	endOfTime    = math.MaxInt64
)

// Expire removes what was created before a time and is no longer live, and returns how many notifications that was.
// disabled and deleted are channel ids, of all projects.
//
// Delivered, dead, held and cancelled notifications go, with their attempts, and so do those channels' held deliveries.
// A transaction's reports go once none is recent and no notification names it.
func (s *Store) Expire(ctx context.Context, before time.Time, disabled, deleted []string) (int, error) {
	states, cutoff := statesOf(disabled, deleted), nanos(before)
	removed, err := s.expireNotifications(ctx, cutoff, states)
	if err != nil {
		return removed, err
	}
	holders, err := s.HeldChannels(ctx)
	if err != nil {
		return removed, err
	}
	for _, channelID := range holders {
		// An enabled channel's held deliveries are queued work, on its way back to the broker.
		if states[validText(channelID)] == "" {
			continue
		}
		if err := s.expireHeld(ctx, key(channelID), cutoff); err != nil {
			return removed, err
		}
	}
	for _, expire := range []func(context.Context, int64) error{s.expireReports, s.expireVerdicts, s.expireRollups} {
		if err := expire(ctx, cutoff); err != nil {
			return removed, err
		}
	}
	return removed, nil
}

// inSteps runs step in one transaction after another while it reports that there is more to do. It rests as long as
// it worked, since SQLite's lock has no queue: another process gets it only by finding it free.
func (s *Store) inSteps(ctx context.Context, step func(*tx) (more bool, err error)) error {
	for {
		var more bool
		var began time.Time
		err := s.write(ctx, func(t *tx) (err error) {
			began = time.Now()
			more, err = step(t)
			return err
		})
		if err != nil || !more {
			return err
		}
		select {
		case <-time.After(time.Since(began)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Store) expireNotifications(ctx context.Context, before int64, states channelStates) (int, error) {
	var routes []route
	err := s.read(ctx, func(t *tx) (err error) {
		routes, err = loadRoutes(t, "TRUE")
		return err
	})
	if err != nil {
		return 0, err
	}
	var lanes []int64
	for stage := range stages {
		lanes = append(lanes, noRoute+stage)
		for _, r := range routes {
			if status := states.status(stage, r.channelID, r.isTest); r.sizes[stage] > 0 && status != StatusPending && status != StatusFailed {
				lanes = append(lanes, r.id+stage)
			}
		}
	}

	removed := 0
	for group := range slices.Chunk(lanes, lanesPerStep) {
		// A step counts only once it has committed, which the start of the next one shows.
		uncommitted := 0
		err := s.inSteps(ctx, func(t *tx) (bool, error) {
			removed, uncommitted = removed+uncommitted, 0
			old, err := collect(t, (*row).fields, t.dialect.newestInLanes(), group, int64(math.MinInt64), before, int64(math.MinInt64), stepSize)
			if err != nil || len(old) == 0 {
				return false, err
			}
			uncommitted, err = deleteNotifications(t, old)
			return len(old) == stepSize, err
		})
		if err != nil {
			return removed, err
		}
		removed += uncommitted
	}
	return removed, nil
}

// deleteNotifications returns how many of the rows were not placeholders.
func deleteNotifications(t *tx, rows []row) (int, error) {
	var serials, contents, routeIDs []int64
	routes := routeChanges{}
	for _, r := range rows {
		serials = append(serials, r.serial)
		if !r.isPlaceholder() {
			contents = append(contents, r.content)
			routes.resize(r.lane, -1)
		}
	}
	for id := range routes {
		routeIDs = append(routeIDs, id)
	}
	if err := deleteAttempts(t, serials); err != nil {
		return 0, err
	}
	if err := settleIndex(t); err != nil {
		return 0, err
	}
	keys, err := t.integers(`DELETE FROM notifications WHERE serial IN list($1) RETURNING txid_key`, serials)
	if err != nil {
		return 0, err
	}
	for _, r := range rows {
		keys = append(keys, key(r.id))
	}
	if err := deleteEntries(t, keys, serials); err != nil {
		return 0, err
	}
	if err := t.insert(routes.rows()); err != nil {
		return 0, err
	}
	err = t.exec(`DELETE FROM routes WHERE id IN list($1) AND pending + failed + dead + delivered = 0`, routeIDs)
	if err != nil {
		return 0, err
	}
	return len(contents), releaseChunks(t, contents)
}

func deleteAttempts(t *tx, serials []int64) error {
	ids, err := t.integers(`SELECT a.id`+t.dialect.attemptsOfSerials(), serials)
	if err != nil {
		return err
	}
	return t.exec(`DELETE FROM attempts WHERE id IN list($1)`, ids)
}

// expireReports walks the reports in the order of their stream, which is nearly that of time, until a whole step's are
// recent.
func (s *Store) expireReports(ctx context.Context, before int64) error {
	type aged struct {
		reportID
		reportedAt int64
	}
	from := reportID{math.MinInt64, math.MinInt64}
	return s.inSteps(ctx, func(t *tx) (bool, error) {
		window, err := collect(t, func(r *aged) []any { return append(r.fields(), &r.reportedAt) },
			`SELECT sequence, txid_key, reported_at FROM reports WHERE (sequence, txid_key) > ($1, $2) ORDER BY sequence, txid_key LIMIT $3`,
			from.sequence, from.txidKey, stepSize)
		oldest := int64(endOfTime)
		for _, r := range window {
			oldest = min(oldest, r.reportedAt)
		}
		if err != nil || oldest >= before {
			return false, err
		}
		to := window[len(window)-1].reportID
		err = deleteReports(t, from, to, before)
		from = to
		return len(window) == stepSize, err
	})
}

// deleteReports deletes the reports that can go among those after from, up to and including to.
func deleteReports(t *tx, from, to reportID, before int64) error {
	if err := settleIndex(t); err != nil {
		return err
	}
	// A transaction's old reports stay beside a recent one: alone, a late mempool report would undo the inclusion.
	const statement = `DELETE FROM reports
		WHERE (sequence, txid_key) > ($1, $2) AND (sequence, txid_key) <= ($3, $4) AND reported_at < $5
		AND NOT EXISTS (SELECT 1 FROM lookups l WHERE l.key = reports.txid_key AND (l.ref > 0 OR
			(SELECT o.reported_at FROM reports o WHERE o.sequence = -1 - l.ref AND o.txid_key = l.key) >= $5))
		RETURNING sequence, txid_key, content`
	var keys, refs, contents []int64
	var id reportID
	var content int64
	err := t.scan(statement, []any{from.sequence, from.txidKey, to.sequence, to.txidKey, before}, append(id.fields(), &content), func() error {
		keys, refs, contents = append(keys, id.txidKey), append(refs, reportRef(id.sequence)), append(contents, content)
		return nil
	})
	if err != nil {
		return err
	}
	if err := deleteEntries(t, keys, refs); err != nil {
		return err
	}
	return releaseChunks(t, contents)
}

func (s *Store) expireVerdicts(ctx context.Context, before int64) error {
	return s.deleteInSteps(ctx, `DELETE FROM verdicts WHERE block_key IN (
		SELECT block_key FROM verdicts v WHERE reported_at < $1
			AND NOT EXISTS (SELECT 1 FROM reports r WHERE r.block_key = v.block_key AND r.block_key <> 0)
		LIMIT $2)`, before)
}

func (s *Store) expireRollups(ctx context.Context, before int64) error {
	return s.deleteInSteps(ctx, `DELETE FROM rollups WHERE (project_key, minute) IN (
		SELECT project_key, minute FROM rollups WHERE minute < $1 LIMIT $2)`, before/minuteNanos)
}

// deleteInSteps repeats a statement that deletes up to $2 rows from before $1.
func (s *Store) deleteInSteps(ctx context.Context, statement string, before int64) error {
	return s.inSteps(ctx, func(t *tx) (bool, error) {
		deleted, err := t.count(statement, before, stepSize)
		return deleted == stepSize, err
	})
}
