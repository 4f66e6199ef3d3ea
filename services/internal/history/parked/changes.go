package parked

import (
	"context"
	"slices"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

type rowName struct {
	notificationID     string
	attempt, resendKey int64
}

func nameOf(p *pb.Parked) rowName {
	return rowName{sqldb.Text(p.GetNotificationId()), int64(p.GetAttempt()), p.GetResendKey()}
}

// Changes gathers what outcomes do to the parked table, with the same result as one after another.
type Changes struct {
	finished, released []rowName
	// added has nil in the place of a row that was finished since.
	added  []*pb.Parked
	places map[rowName]int
}

// IsEmpty reports whether there is nothing to store.
func (c *Changes) IsEmpty() bool { return len(c.finished)+len(c.released)+len(c.added) == 0 }

// Add finishes before it parks, so that one message can put a claimed row off.
func (c *Changes) Add(outcomes *pb.Outcomes) {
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
		c.Park(p)
	}
}

// Park adds a row, unless one has its name.
func (c *Changes) Park(p *pb.Parked) {
	if c.places == nil {
		c.places = map[rowName]int{}
	}
	if _, ok := c.places[nameOf(p)]; !ok {
		c.places[nameOf(p)] = len(c.added)
		c.added = append(c.added, p)
	}
}

// Store writes the changes.
func (c *Changes) Store(ctx context.Context, t *sqldb.Tx) error {
	if err := changeByName(ctx, t.FinishParked, c.finished); err != nil {
		return err
	}
	if err := changeByName(ctx, t.ReleaseParked, c.released); err != nil {
		return err
	}
	return park(ctx, t, slices.DeleteFunc(c.added, func(p *pb.Parked) bool { return p == nil }))
}

func changeByName(ctx context.Context, change func(context.Context, []string, []int64, []int64) error, names []rowName) error {
	if len(names) == 0 {
		return nil
	}
	return change(ctx, sqldb.Pluck(names, func(n rowName) string { return n.notificationID }),
		sqldb.Pluck(names, func(n rowName) int64 { return n.attempt }), sqldb.Pluck(names, func(n rowName) int64 { return n.resendKey }))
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
