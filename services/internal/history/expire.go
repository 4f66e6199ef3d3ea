package history

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/queries"
)

// stepSize is how many rows one transaction of a long job deals with. Rows of one step share the index pages that it
// rewrites, so a longer step is cheaper, and holds up the recorder for longer.
var stepSize = 16_000

var (
	everyProject = locksFrom(projectLock, chainLock)
	everyChain   = locksFrom(chainLock, bodyLock)
	everyLock    = locksFrom(projectLock, parkedLock+1)
)

// Expire removes what was created before a time and is no longer live, and returns how many notifications that was.
// disabled and deleted are channel ids, of all projects.
//
// Delivered, dead, held and cancelled notifications go, with their attempts, and so do those channels' parked
// deliveries. A transaction's reports go once none is recent, it waits for no head, and no notification names it.
func (s *Store) Expire(ctx context.Context, before time.Time, disabled, deleted []string) (removed int, err error) {
	states, cutoff := statesOf(disabled, deleted), nanos(before)
	err = s.changeParked(ctx, func(ctx context.Context, t *tx) error {
		if err := t.NoteExpiry(ctx, cutoff); err != nil {
			return err
		}
		return t.ExpireReplays(ctx, time.Now().Add(-replayMemory).UnixNano())
	})
	if err != nil {
		return 0, err
	}
	if removed, err = s.expireNotifications(ctx, cutoff, states); err != nil {
		return removed, err
	}
	waiting, err := s.DueEndpoints(ctx, before)
	for _, id := range waiting {
		// An enabled channel's parked deliveries are queued work.
		if err == nil && states[id] != "" {
			err = s.dropDue(ctx, id, cutoff-1)
		}
	}
	if err == nil {
		err = s.expireReports(ctx, cutoff)
	}
	for _, rest := range []struct {
		locks  []lock
		delete func(q *queries.Queries, ctx context.Context, before, most int64) (int64, error)
		before int64
	}{
		{everyChain, (*queries.Queries).ExpireVerdicts, cutoff},
		{everyProject, (*queries.Queries).ExpireRollups, cutoff / minuteNanos},
		{[]lock{bodyLock}, (*queries.Queries).ExpireBodies, nanos(before.Add(-bodyGrace))},
	} {
		if err != nil {
			break
		}
		err = s.inSteps(ctx, rest.locks, func(ctx context.Context, t *tx) (bool, error) {
			deleted, err := rest.delete(t.Queries, ctx, rest.before, int64(stepSize))
			return deleted >= int64(stepSize), err
		})
	}
	return removed, err
}

// inSteps runs step in one transaction after another while it reports that there is more to do. It rests in between,
// since SQLite's lock has no queue: another process gets it only by finding it free.
func (s *Store) inSteps(ctx context.Context, locks []lock, step func(context.Context, *tx) (more bool, err error)) error {
	for {
		var more bool
		var began time.Time
		err := s.write(ctx, locks, func(ctx context.Context, t *tx) (err error) {
			began = time.Now()
			more, err = step(ctx, t)
			return err
		})
		if err != nil || !more {
			return err
		}
		select {
		case <-time.After(time.Since(began) / 8):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// expireNotifications walks the rows in the order that they were written, until a whole step's are recent.
func (s *Store) expireNotifications(ctx context.Context, before int64, states channelStates) (removed int, err error) {
	var after int64
	routes := map[int64]queries.Route{}
	err = s.inSteps(ctx, everyProject, func(ctx context.Context, t *tx) (bool, error) {
		window, err := t.OldNotifications(ctx, after, int64(stepSize))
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
			if r.RouteID == noRoute || status != StatusPending && status != StatusFailed {
				serials = append(serials, r.Serial)
			}
		}
		count, err := deleteNotifications(ctx, t, serials)
		after, removed = window[len(window)-1].Serial, removed+count
		return len(window) == stepSize, err
	})
	return removed, err
}

// deleteNotifications returns how many of the rows were not placeholders.
func deleteNotifications(ctx context.Context, t *tx, serials []int64) (count int, err error) {
	if err := t.DeleteAttempts(ctx, serials); err != nil {
		return 0, err
	}
	gone, err := t.DeleteNotifications(ctx, serials)
	if err != nil {
		return 0, err
	}
	routes := routeChanges{}
	for _, r := range gone {
		routes.resize(r.RouteID, r.Status, -1)
		count += int(flag(r.RouteID != noRoute))
	}
	if err := routes.store(ctx, t); err != nil {
		return 0, err
	}
	return count, t.DeleteEmptyRoutes(ctx, slices.Collect(maps.Keys(routes)))
}

// expireReports walks the rows as expireNotifications does.
func (s *Store) expireReports(ctx context.Context, before int64) error {
	var after int64
	return s.inSteps(ctx, everyChain, func(ctx context.Context, t *tx) (bool, error) {
		window, err := t.OldReports(ctx, after, int64(stepSize))
		old := slices.DeleteFunc(slices.Clone(window), func(r queries.OldReportsRow) bool { return r.TouchedAt >= before })
		if err != nil || len(old) == 0 {
			return false, err
		}
		gone, err := t.ExpireReports(ctx, pluck(old, func(r queries.OldReportsRow) int64 { return r.Serial }), before)
		if err != nil {
			return false, err
		}
		var reports, records []int64
		lastChanges := map[string]int64{}
		for _, r := range gone {
			reports, records = append(reports, r.Serial), append(records, r.RecordSerial)
			lastChanges[r.ProjectID] = max(lastChanges[r.ProjectID], r.Change)
		}
		if err := deleteBelongings(ctx, t, reports, records); err != nil {
			return false, err
		}
		after = window[len(window)-1].Serial
		projects := slices.Sorted(maps.Keys(lastChanges))
		return len(window) == stepSize, t.NoteExpiredChanges(ctx, projects, pluck(projects, func(id string) int64 { return lastChanges[id] }))
	})
}
