package history

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/history/parked"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

const (
	// ClaimFor is how long a claimed delivery is kept from other dispatchers.
	ClaimFor = 25 * time.Second

	// claimStep is how many rows are read at a time, with records that the batch may have no room for.
	claimStep = 128
	// maxDropped bounds a claim that finds only repeats.
	maxDropped = 8192
	// clockSkew allows for a row that was dated by another recorder's clock.
	clockSkew = time.Minute
)

// Claimed is what a claim found.
type Claimed struct {
	// Batch is nil if there are no deliveries.
	Batch *pb.Batch
	// Drained lists the wanted endpoints that have no more rows due and unclaimed.
	Drained []string
	// Lost counts the rows that were deleted because their notifications are no longer kept.
	Lost int
}

// Claim takes, for one want after another, the parked deliveries that are due and unclaimed, by due time and then arrival,
// until one batch is full. It deletes those whose attempt has been made. recordedUntil is a time before which
// everything that the broker was given has been written.
func (s *Store) Claim(ctx context.Context, wants []*pb.Want, now, recordedUntil time.Time) (Claimed, error) {
	c := claim{now: sqldb.Nanos(now), recordedUntil: recordedUntil, bodies: newBodyLoader()}
	err := s.Update(ctx, []sqldb.Lock{sqldb.ParkedLock}, func(ctx context.Context, t *sqldb.Tx) error {
		seen := map[string]bool{}
		for _, want := range wants {
			channelID := sqldb.Text(want.GetChannelId())
			if seen[channelID] {
				continue
			}
			seen[channelID] = true
			isDrained, err := c.take(ctx, t, channelID, int(want.GetCount()))
			if err != nil {
				return err
			}
			if isDrained {
				c.Drained = append(c.Drained, want.GetChannelId())
			}
		}
		if len(c.dropped) > 0 {
			if err := t.DeleteParked(ctx, c.dropped); err != nil {
				return err
			}
		}
		if len(c.taken) == 0 {
			return nil
		}
		return t.ClaimParked(ctx, sqldb.Nanos(now.Add(ClaimFor)), c.taken)
	})
	if err != nil {
		return Claimed{}, err
	}
	c.Batch = c.builder.Take()
	return c.Claimed, nil
}

type claim struct {
	Claimed
	now           int64
	recordedUntil time.Time
	bodies        *bodyLoader
	builder       batch.Builder
	isFull        bool
	// These are rows' serials.
	taken, dropped []int64
}

func (c *claim) take(ctx context.Context, t *sqldb.Tx, channelID string, count int) (isDrained bool, err error) {
	p := queries.DueParams{ChannelID: channelID, Now: c.now, LapsedBefore: parked.LapsedBefore(c.recordedUntil), AfterAt: math.MinInt64}
	// One row more than is wanted shows whether the endpoint is drained.
	for p.Most = int64(min(count+1, claimStep)); !c.isFull && len(c.dropped) < maxDropped; p.Most = claimStep {
		rows, err := t.Due(ctx, p)
		if err != nil || len(rows) == 0 {
			return err == nil, err
		}
		deliveries, err := c.deliveriesOf(ctx, t, rows)
		if err != nil {
			return false, err
		}
		for i, row := range rows {
			d := deliveries[i]
			switch {
			case d.isRepeat:
				c.dropped = append(c.dropped, row.Serial)
			case d.Body == nil && row.ParkedAt < sqldb.Nanos(c.recordedUntil.Add(-clockSkew)):
				c.dropped = append(c.dropped, row.Serial)
				c.Lost++
			case d.Body == nil || count == 0:
				return false, nil
			case !c.builder.Add(d.Delivery):
				c.isFull = true
				return false, nil
			default:
				c.taken = append(c.taken, row.Serial)
				count--
			}
			p.AfterAt, p.AfterSerial = row.DueAt, row.Serial
		}
		if int64(len(rows)) < p.Most {
			return true, nil
		}
	}
	return false, nil
}

// parkedDelivery is what a row stands for. It has no body if it is a repeat, or if the history lacks its notification.
type parkedDelivery struct {
	batch.Delivery
	isRepeat bool
}

func (c *claim) deliveriesOf(ctx context.Context, t *sqldb.Tx, rows []queries.DueRow) ([]parkedDelivery, error) {
	statusRows, err := findStatusRows(ctx, t, sqldb.Pluck(rows, func(r queries.DueRow) string { return r.NotificationID }))
	if err != nil {
		return nil, err
	}
	attempts, err := loadAttempts(ctx, t, sqldb.Pluck(rows, func(r queries.DueRow) int64 { return statusRows[r.NotificationID].Serial }))
	if err != nil {
		return nil, err
	}
	deliveries := make([]parkedDelivery, len(rows))
	var wanted []int64
	for i, row := range rows {
		s := statusRows[row.NotificationID]
		deliveries[i].isRepeat = isRepeat(row.Attempt, Status(s.Status), attempts[s.Serial])
		if !deliveries[i].isRepeat && s.RouteID != noRoute {
			wanted = append(wanted, s.Serial)
		}
	}
	contents, err := loadContents(ctx, t, wanted)
	if err != nil {
		return nil, err
	}
	bodies, err := c.bodies.load(ctx, t, wanted)
	if err != nil {
		return nil, err
	}
	for i, row := range rows {
		serial := statusRows[row.NotificationID].Serial
		if deliveries[i].isRepeat || contents[serial].Notification == nil {
			continue
		}
		deliveries[i].Body = bodies[serial]
		deliveries[i].Delivery.Delivery = &pb.Delivery{
			Notification: contents[serial].Notification, Attempt: uint32(row.Attempt), ResendKey: row.ResendKey, DueAt: row.DueAt,
			Version: cmp.Or(row.Version, frozenVersion(attempts[serial])),
		}
	}
	return deliveries, nil
}

// isRepeat reports whether a scheduled attempt has been made, or is no longer needed. A resend is always made.
func isRepeat(number int64, status Status, made []*pb.Attempt) bool {
	if number == 0 {
		return false
	}
	return stage(status) >= stage(StatusDead) ||
		slices.ContainsFunc(made, func(a *pb.Attempt) bool { return int64(a.GetAttempt()) >= number })
}

// frozenVersion is that of the earliest attempt, which comes first.
func frozenVersion(attempts []*pb.Attempt) string {
	if len(attempts) == 0 {
		return ""
	}
	return attempts[0].GetVersion()
}
