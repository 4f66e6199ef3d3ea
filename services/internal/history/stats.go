package history

import (
	"context"
	"fmt"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

const (
	minuteNanos = int64(time.Minute)
	maxBuckets  = 100_000
)

// rollup holds a project's sums over some time. duration and latency are in microseconds.
type rollup struct {
	succeeded, failed, delivered int64
	duration, latency            float64
}

type projectMinute struct {
	projectID string
	minute    int64
}

// rollupChanges gathers what one transaction adds to the roll-ups.
type rollupChanges map[projectMinute]*rollup

func (c rollupChanges) at(projectID string, nanos int64) *rollup {
	place := projectMinute{sqldb.Text(projectID), nanos / minuteNanos}
	if c[place] == nil {
		c[place] = &rollup{}
	}
	return c[place]
}

func (c rollupChanges) countAttempt(a *pb.Attempt) {
	sums := c.at(a.GetProjectId(), a.GetAttemptedAt())
	sums.succeeded += sqldb.Flag(a.GetIsSuccess())
	sums.failed += sqldb.Flag(!a.GetIsSuccess())
	sums.duration += float64(time.Duration(a.GetDuration()).Microseconds())
}

// countDelivery adds a row's latency, if it has one, or with a sign of -1 takes it out.
func (c rollupChanges) countDelivery(projectID string, r statusRow, sign int64) {
	if r.RouteID == noRoute || Status(r.Status) != StatusDelivered {
		return
	}
	sums := c.at(projectID, r.DeliveredAt)
	sums.delivered += sign
	// The two times come from different clocks.
	sums.latency += float64(sign * max(0, time.Duration(r.DeliveredAt-r.CreatedAt).Microseconds()))
}

func (c rollupChanges) store(ctx context.Context, t *sqldb.Tx) error {
	if len(c) == 0 {
		return nil
	}
	var p queries.AddToRollupsParams
	for place, sums := range c {
		p.ProjectID = append(p.ProjectID, place.projectID)
		p.Minute = append(p.Minute, place.minute)
		p.Succeeded = append(p.Succeeded, sums.succeeded)
		p.Failed = append(p.Failed, sums.failed)
		p.Duration = append(p.Duration, sums.duration)
		p.Delivered = append(p.Delivered, sums.delivered)
		p.Latency = append(p.Latency, sums.latency)
	}
	return t.AddToRollups(ctx, p)
}

// Stats returns a bucket for every step from since to until, oldest first, empty ones included. The sums are kept by
// the minute, so since is rounded down to one, and until and step up.
func (s *Store) Stats(ctx context.Context, scope Scope, since, until time.Time, step time.Duration) ([]Bucket, error) {
	first := sqldb.Nanos(since) / minuteNanos
	end := wholeMinutes(sqldb.Nanos(until))
	width := max(1, wholeMinutes(int64(step)))
	count := max(0, (end-first+width-1)/width)
	if count > maxBuckets {
		return nil, fmt.Errorf("%d buckets were asked for, and the limit is %d", count, maxBuckets)
	}
	buckets := make([]Bucket, count)
	for i := range buckets {
		buckets[i].Start = time.Unix((first+int64(i)*width)*60, 0).UTC()
	}
	err := s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.SumRollups(ctx, queries.SumRollupsParams{
			ProjectID: sqldb.Text(scope.ProjectID), First: first, Stop: end, Width: width,
		})
		for _, sums := range rows {
			b := &buckets[sums.Bucket]
			b.Succeeded, b.Failed, b.Delivered = int(sums.Succeeded), int(sums.Failed), int(sums.Delivered)
			b.MeanLatency = mean(sums.Latency, sums.Delivered)
			b.MeanDuration = mean(sums.Duration, sums.Succeeded+sums.Failed)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return buckets, nil
}

// wholeMinutes rounds up.
func wholeMinutes(nanos int64) int64 {
	return nanos/minuteNanos + sqldb.Flag(nanos%minuteNanos > 0)
}

func mean(microseconds float64, count int64) time.Duration {
	if count <= 0 {
		return 0
	}
	return time.Duration(microseconds * float64(time.Microsecond) / float64(count))
}
