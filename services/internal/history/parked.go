package history

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/queries"
)

// replayMemory is how long a replay's progress is kept, which outlasts its idempotency key.
const replayMemory = 31 * 24 * time.Hour

// Parked is a delivery that waits in the history.
type Parked struct {
	// EndpointID is a channel's or an outbound endpoint's, or for a fan-out its project's.
	EndpointID string
	// Sequence is any number that no other delivery of the endpoint has.
	Sequence uint64
	DueAt    time.Time
	Data     []byte
}

// ParkedCount counts an endpoint's parked deliveries.
type ParkedCount struct{ Due, Later int }

// Replay is how far a replay has come.
type Replay struct {
	ID, Cursor string
	Accepted   int
	Done       bool
}

func (s *Store) changeParked(ctx context.Context, change func(context.Context, *tx) error) error {
	return s.write(ctx, []lock{parkedLock}, change)
}

// Park keeps deliveries, of any endpoints. Parking one again changes nothing.
func (s *Store) Park(ctx context.Context, rows []Parked) error {
	return s.changeParked(ctx, func(ctx context.Context, t *tx) error { return park(ctx, t, rows) })
}

func park(ctx context.Context, t *tx, rows []Parked) error {
	return t.Park(ctx, queries.ParkParams{
		EndpointID: pluck(rows, func(p Parked) string { return text(p.EndpointID) }),
		Sequence:   pluck(rows, sequenceOf),
		DueAt:      pluck(rows, func(p Parked) int64 { return nanos(p.DueAt) }),
		Data:       pluck(rows, func(p Parked) []byte { return notNull(p.Data) }),
	})
}

func sequenceOf(p Parked) int64 { return int64(p.Sequence) }

// notNull keeps no bytes from being stored as NULL.
func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// DueEndpoints returns the endpoints that have a delivery due by now, sorted.
func (s *Store) DueEndpoints(ctx context.Context, now time.Time) (ids []string, err error) {
	err = s.read(ctx, func(ctx context.Context, t *tx) (err error) {
		ids, err = t.DueEndpoints(ctx, nanos(now))
		return err
	})
	slices.Sort(ids)
	return ids, err
}

// Due returns up to limit of an endpoint's deliveries that are due by now: by DueAt, then by Sequence as an int64.
func (s *Store) Due(ctx context.Context, endpointID string, now time.Time, limit int) (due []Parked, err error) {
	err = s.read(ctx, func(ctx context.Context, t *tx) error {
		rows, err := t.Due(ctx, text(endpointID), nanos(now), int64(max(0, limit)))
		for _, r := range rows {
			due = append(due, Parked{endpointID, uint64(r.Sequence), time.Unix(0, r.DueAt).UTC(), r.Data})
		}
		return err
	})
	return due, err
}

// Unpark forgets deliveries that are back in the broker.
func (s *Store) Unpark(ctx context.Context, endpointID string, rows []Parked) error {
	return s.changeParked(ctx, func(ctx context.Context, t *tx) error {
		return t.Unpark(ctx, text(endpointID), pluck(rows, sequenceOf))
	})
}

// DropParked forgets all of an endpoint's deliveries, in steps, so that other writers get their turn.
func (s *Store) DropParked(ctx context.Context, endpointID string) error {
	return s.dropDue(ctx, text(endpointID), math.MaxInt64)
}

func (s *Store) dropDue(ctx context.Context, endpointID string, by int64) error {
	return s.inSteps(ctx, []lock{parkedLock}, func(ctx context.Context, t *tx) (bool, error) {
		old, err := t.DueSequences(ctx, endpointID, by, int64(stepSize))
		if err != nil {
			return false, err
		}
		return len(old) == stepSize, t.Unpark(ctx, endpointID, old)
	})
}

// CountParked counts each endpoint's deliveries. It reads an index entry for each.
func (s *Store) CountParked(ctx context.Context, now time.Time) (map[string]ParkedCount, error) {
	counts := map[string]ParkedCount{}
	return counts, s.read(ctx, func(ctx context.Context, t *tx) error {
		rows, err := t.CountParked(ctx, nanos(now))
		for _, r := range rows {
			counts[r.EndpointID] = ParkedCount{Due: int(r.Due), Later: int(r.Total - r.Due)}
		}
		return err
	})
}

// Replay returns a replay's progress, which is the zero value for one that is unknown.
func (s *Store) Replay(ctx context.Context, id string) (replay Replay, err error) {
	err = s.read(ctx, func(ctx context.Context, t *tx) error {
		rows, err := t.Replay(ctx, text(id))
		for _, r := range rows {
			replay = Replay{id, r.NextPage, int(r.Accepted), r.IsDone}
		}
		return err
	})
	return replay, err
}

// ParkReplay parks a replay's next deliveries and notes its progress, both or neither.
func (s *Store) ParkReplay(ctx context.Context, r Replay, rows []Parked) error {
	return s.changeParked(ctx, func(ctx context.Context, t *tx) error {
		if err := park(ctx, t, rows); err != nil {
			return err
		}
		return t.SetReplay(ctx, queries.SetReplayParams{
			ID: text(r.ID), NextPage: r.Cursor, Accepted: int64(r.Accepted), IsDone: r.Done, ChangedAt: time.Now().UnixNano(),
		})
	})
}
