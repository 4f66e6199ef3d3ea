package history

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

// Expire removes what is no longer live, and returns how many notifications that was. disabled and deleted are channel
// ids, of all projects.
//
// Delivered, dead, held and cancelled notifications from before the first time go, with their attempts, and so do those
// channels' parked deliveries. A transaction goes once its last fact is from before the second, it waits for no head, and
// no notification names it. So does an invoice or a payout that has ended. With a zero second time, none of those goes.
func (s *Store) Expire(
	ctx context.Context,
	before, transactionsBefore time.Time,
	disabled, deleted []string,
) (removed int, err error) {
	states := statesOf(disabled, deleted)
	cutoff := sqldb.Nanos(before)
	err = s.Parked.ExpireReplays(ctx)
	if err != nil {
		return 0, err
	}
	removed, err = s.expireNotifications(ctx, cutoff, states)
	if err != nil {
		return removed, err
	}
	waiting, err := s.Parked.DueEndpoints(ctx, before, time.Now())
	for _, id := range waiting {
		// An enabled channel's parked deliveries are queued work.
		if err == nil && states[id] != "" {
			err = s.Parked.DropDue(ctx, id, cutoff-1)
		}
	}
	if err == nil && !transactionsBefore.IsZero() {
		err = s.expireTransactions(ctx, sqldb.Nanos(transactionsBefore))
	}
	if err == nil && !transactionsBefore.IsZero() {
		err = s.Payments.Remove(ctx, transactionsBefore)
	}
	for _, change := range []func(context.Context, *sqldb.Tx, int64) (int64, error){
		func(ctx context.Context, t *sqldb.Tx, most int64) (int64, error) {
			return t.ExpireRollups(ctx, cutoff/minuteNanos, most)
		},
		func(ctx context.Context, t *sqldb.Tx, most int64) (int64, error) { return t.ExpireRecords(ctx, most) },
		func(ctx context.Context, t *sqldb.Tx, most int64) (int64, error) {
			return t.ExpireRecordParts(ctx, sqldb.Nanos(before.Add(-txdata.PartsGrace)), most)
		},
	} {
		if err == nil {
			err = s.UntilNone(ctx, sqldb.EveryLock, change)
		}
	}
	return removed, err
}

// expireNotifications walks the rows in the order that they were written, until a whole step's are recent.
func (s *Store) expireNotifications(ctx context.Context, before int64, states channelStates) (removed int, err error) {
	var after int64
	routes := map[int64]queries.Route{}
	err = s.InSteps(ctx, sqldb.EveryLock, func(ctx context.Context, t *sqldb.Tx) (bool, error) {
		window, err := t.OldNotifications(ctx, after, int64(sqldb.StepSize))
		old := slices.DeleteFunc(slices.Clone(window), func(r queries.OldNotificationsRow) bool { return r.CreatedAt >= before })
		if err != nil || len(old) == 0 {
			return false, err
		}
		if slices.ContainsFunc(old, func(r queries.OldNotificationsRow) bool { return routes[r.RouteID].ID != r.RouteID }) {
			all, err := t.Routes(ctx)
			if err != nil {
				return false, err
			}
			for _, r := range all {
				routes[r.ID] = r
			}
		}
		var serials []int64
		for _, r := range old {
			status := states.status(Status(r.Status), routes[r.RouteID].ChannelID, routes[r.RouteID].IsTest)
			// A resend of a finished notification is queued work too.
			awaitsResend := r.IsParked == 1 && states[routes[r.RouteID].ChannelID] == ""
			if r.RouteID == noRoute || status != StatusPending && status != StatusFailed && !awaitsResend {
				serials = append(serials, r.Serial)
			}
		}
		count, err := deleteNotifications(ctx, t, serials)
		after, removed = window[len(window)-1].Serial, removed+count
		return len(window) == sqldb.StepSize, err
	})
	return removed, err
}

// deleteNotifications returns how many of the rows were not placeholders.
func deleteNotifications(ctx context.Context, t *sqldb.Tx, serials []int64) (count int, err error) {
	if err := t.DeleteAttempts(ctx, serials); err != nil {
		return 0, err
	}
	gone, err := t.DeleteNotifications(ctx, serials)
	if err != nil {
		return 0, err
	}
	routes := routeChanges{}
	records := txdata.NewRecordChanges(len(gone))
	for _, r := range gone {
		records.Use(r.RecordSerial, -1)
		records.Use(r.BodySerial, -1)
		routes.resize(r.RouteID, r.Status, -1)
		count += int(sqldb.Flag(r.RouteID != noRoute))
	}
	if err := records.Store(ctx, t); err != nil {
		return 0, err
	}
	if err := routes.store(ctx, t); err != nil {
		return 0, err
	}
	return count, t.DeleteEmptyRoutes(ctx, slices.Collect(maps.Keys(routes)))
}

// expireTransactions walks the rows as expireNotifications does.
func (s *Store) expireTransactions(ctx context.Context, before int64) error {
	if err := s.Balances.FoldAll(ctx); err != nil {
		return err
	}
	var after int64
	locks := append(slices.Clone(sqldb.EveryLock), sqldb.BalancesLock)
	err := s.InSteps(ctx, locks, func(ctx context.Context, t *sqldb.Tx) (bool, error) {
		if err := t.NoteExpiry(ctx, before); err != nil {
			return false, err
		}
		window, err := t.OldTransactions(ctx, after, int64(sqldb.StepSize))
		old := slices.DeleteFunc(slices.Clone(window), func(r queries.OldTransactionsRow) bool { return r.Revision >= before })
		if err != nil || len(old) == 0 {
			return false, err
		}
		after = window[len(window)-1].Serial
		serials, err := unnotified(ctx, t, old)
		if err != nil {
			return false, err
		}
		return len(window) == sqldb.StepSize, deleteTransactions(ctx, t, serials)
	})
	if err != nil {
		return err
	}
	return s.UntilNone(ctx, sqldb.EveryLock, func(ctx context.Context, t *sqldb.Tx, most int64) (int64, error) {
		return t.ExpireBlocks(ctx, before, most)
	})
}

// unnotified returns the serials of the transactions that no notification names.
func unnotified(ctx context.Context, t *sqldb.Tx, rows []queries.OldTransactionsRow) (serials []int64, err error) {
	var keys []int64
	for _, r := range rows {
		keys = append(keys, r.Serial, subjectKey(r.ProjectID, r.Txid))
	}
	notified, err := t.NotifiedSubjects(ctx, keys)
	slices.Sort(notified)
	for i, r := range rows {
		_, bySerial := slices.BinarySearch(notified, keys[2*i])
		_, byTxid := slices.BinarySearch(notified, keys[2*i+1])
		if !bySerial && !byTxid {
			serials = append(serials, r.Serial)
		}
	}
	return serials, err
}

func deleteTransactions(ctx context.Context, t *sqldb.Tx, serials []int64) error {
	gone, err := t.ExpireTransactions(ctx, serials)
	if err != nil || len(gone) == 0 {
		return err
	}
	if err := t.DetachMovements(ctx, sqldb.Pluck(gone, func(r queries.ExpireTransactionsRow) int64 { return r.Serial })); err != nil {
		return err
	}
	var activity activityChanges
	records := txdata.NewRecordChanges(len(gone))
	lastChanges := map[string]int64{}
	for _, r := range gone {
		facts, err := txdata.DecodeFacts(r.Facts)
		if err != nil {
			return err
		}
		for _, v := range facts.GetVersions() {
			records.Use(v.GetRecordSerial(), -1)
		}
		activity.move(r.Serial, r.CreatedAt, txdata.ActivityKeys(r.ProjectID, facts), 0, nil)
		lastChanges[r.ProjectID] = max(lastChanges[r.ProjectID], r.Change)
	}
	if err := activity.store(ctx, t); err != nil {
		return err
	}
	if err := records.Store(ctx, t); err != nil {
		return err
	}
	projects := slices.Sorted(maps.Keys(lastChanges))
	return t.NoteExpiredChanges(ctx, projects, sqldb.Pluck(projects, func(id string) int64 { return lastChanges[id] }))
}
