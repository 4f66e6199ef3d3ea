package history

import (
	"context"
	"math"
	"slices"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// replayMemory is how long a replay's progress is kept, which outlasts its idempotency key.
const replayMemory = 31 * 24 * time.Hour

// ParkedCount counts an endpoint's parked deliveries.
type ParkedCount struct{ Due, Later int }

// Replay is how far a request for resends has come.
type Replay struct {
	ID, Cursor string
	Accepted   int
	Done       bool
}

type parkedName struct {
	notificationID     string
	attempt, resendKey int64
}

func nameOf(p *pb.Parked) parkedName {
	return parkedName{sqldb.Text(p.GetNotificationId()), int64(p.GetAttempt()), p.GetResendKey()}
}

// parkedChanges gathers what outcomes do to the parked table, with the same result as one after another.
type parkedChanges struct {
	finished, released []parkedName
	// added has nil in the place of a row that was finished since.
	added  []*pb.Parked
	places map[parkedName]int
}

func (c *parkedChanges) isEmpty() bool { return len(c.finished)+len(c.released)+len(c.added) == 0 }

// add finishes before it parks, so that one message can put a claimed row off.
func (c *parkedChanges) add(outcomes *pb.Outcomes) {
	for _, p := range outcomes.GetFinished() {
		name := nameOf(p)
		c.finished = append(c.finished, name)
		if place, ok := c.places[name]; ok {
			c.added[place] = nil
			delete(c.places, name)
		}
	}
	c.released = append(c.released, sqldb.Pluck(outcomes.GetReleased(), nameOf)...)
	for _, p := range outcomes.GetParked() {
		c.park(p)
	}
}

func (c *parkedChanges) park(p *pb.Parked) {
	if c.places == nil {
		c.places = map[parkedName]int{}
	}
	if _, ok := c.places[nameOf(p)]; !ok {
		c.places[nameOf(p)] = len(c.added)
		c.added = append(c.added, p)
	}
}

func (c *parkedChanges) store(ctx context.Context, t *sqldb.Tx) error {
	if err := changeByName(ctx, t.FinishParked, c.finished); err != nil {
		return err
	}
	if err := changeByName(ctx, t.ReleaseParked, c.released); err != nil {
		return err
	}
	return park(ctx, t, slices.DeleteFunc(c.added, func(p *pb.Parked) bool { return p == nil }))
}

func changeByName(ctx context.Context, change func(context.Context, []string, []int64, []int64) error, names []parkedName) error {
	if len(names) == 0 {
		return nil
	}
	return change(ctx, sqldb.Pluck(names, func(n parkedName) string { return n.notificationID }),
		sqldb.Pluck(names, func(n parkedName) int64 { return n.attempt }), sqldb.Pluck(names, func(n parkedName) int64 { return n.resendKey }))
}

// park adds the rows that the table lacks.
func park(ctx context.Context, t *sqldb.Tx, rows []*pb.Parked) error {
	if len(rows) == 0 {
		return nil
	}
	p := queries.ParkParams{ParkedAt: time.Now().UnixNano()}
	for _, row := range rows {
		serial, err := t.NewSerial(ctx)
		if err != nil {
			return err
		}
		p.Serial = append(p.Serial, serial)
		p.ChannelID = append(p.ChannelID, sqldb.Text(row.GetChannelId()))
		p.NotificationID = append(p.NotificationID, sqldb.Text(row.GetNotificationId()))
		p.Attempt = append(p.Attempt, int64(row.GetAttempt()))
		p.ResendKey = append(p.ResendKey, row.GetResendKey())
		p.Version = append(p.Version, sqldb.Text(row.GetVersion()))
		p.DueAt = append(p.DueAt, row.GetDueAt())
		p.ChannelEpoch = append(p.ChannelEpoch, int64(row.GetChannelEpoch()))
	}
	return t.Park(ctx, p)
}

func (s *Store) changeParked(ctx context.Context, change func(context.Context, *sqldb.Tx) error) error {
	return s.Update(ctx, []sqldb.Lock{sqldb.ParkedLock}, change)
}

// DueEndpoints returns the endpoints for which Claim may find a delivery, sorted.
func (s *Store) DueEndpoints(ctx context.Context, now, recordedUntil time.Time) (ids []string, err error) {
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) (err error) {
		ids, err = t.DueEndpoints(ctx, sqldb.Nanos(now), lapsedBefore(recordedUntil))
		return err
	})
	slices.Sort(ids)
	return ids, err
}

// Hasten makes due now those of a channel's deliveries that are due later and were parked under an earlier epoch.
func (s *Store) Hasten(ctx context.Context, channelID string, epoch uint64, now time.Time) error {
	return s.UntilNone(ctx, []sqldb.Lock{sqldb.ParkedLock}, func(ctx context.Context, t *sqldb.Tx, most int64) (int64, error) {
		return t.Hasten(ctx, queries.HastenParams{ChannelID: sqldb.Text(channelID), Epoch: int64(epoch), Now: sqldb.Nanos(now), Most: most})
	})
}

// DropParked forgets all of an endpoint's deliveries.
func (s *Store) DropParked(ctx context.Context, channelID string) error {
	return s.dropDue(ctx, sqldb.Text(channelID), math.MaxInt64)
}

func (s *Store) dropDue(ctx context.Context, channelID string, by int64) error {
	return s.UntilNone(ctx, []sqldb.Lock{sqldb.ParkedLock}, func(ctx context.Context, t *sqldb.Tx, most int64) (int64, error) {
		return t.DropDue(ctx, channelID, by, most)
	})
}

// CountParked counts each endpoint's deliveries. It reads an index entry for each.
func (s *Store) CountParked(ctx context.Context, now time.Time) (map[string]ParkedCount, error) {
	counts := map[string]ParkedCount{}
	return counts, s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.CountParked(ctx, sqldb.Nanos(now))
		for _, r := range rows {
			counts[r.ChannelID] = ParkedCount{Due: int(r.Due), Later: int(r.Total - r.Due)}
		}
		return err
	})
}

// Replay returns a request's progress, which is the zero value for one that is unknown.
func (s *Store) Replay(ctx context.Context, id string) (replay Replay, err error) {
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.Replay(ctx, sqldb.Text(id))
		for _, r := range rows {
			replay = Replay{id, r.NextPage, int(r.Accepted), r.IsDone}
		}
		return err
	})
	return replay, err
}

// ParkReplay parks a request's next resends and notes its progress, both or neither. So a request that is repeated asks
// for nothing twice, even if the first resends have been made and have left the table.
func (s *Store) ParkReplay(ctx context.Context, r Replay, rows []*pb.Parked) error {
	return s.changeParked(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		if err := park(ctx, t, rows); err != nil {
			return err
		}
		return t.SetReplay(ctx, queries.SetReplayParams{
			ID: sqldb.Text(r.ID), NextPage: r.Cursor, Accepted: int64(r.Accepted), IsDone: r.Done, ChangedAt: time.Now().UnixNano(),
		})
	})
}
