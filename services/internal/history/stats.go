package history

import (
	"context"
	"fmt"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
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
	place := projectMinute{validText(projectID), nanos / minuteNanos}
	if c[place] == nil {
		c[place] = &rollup{}
	}
	return c[place]
}

func (c rollupChanges) countAttempt(a *pb.Attempt) {
	sums := c.at(a.GetProjectId(), a.GetAttemptedAt())
	sums.succeeded += flag(a.GetIsSuccess())
	sums.failed += flag(!a.GetIsSuccess())
	sums.duration += float64(time.Duration(a.GetDuration()).Microseconds())
}

// countDelivery adds a row's latency, if it has one, or with a sign of -1 takes it out.
func (c rollupChanges) countDelivery(projectID string, r row, sign int64) {
	if r.isPlaceholder() || stageOf(r.lane) != stageDelivered {
		return
	}
	sums := c.at(projectID, r.deliveredAt)
	sums.delivered += sign
	// The two times come from different clocks.
	sums.latency += float64(sign * max(0, time.Duration(r.deliveredAt-r.createdAt).Microseconds()))
}

func (c rollupChanges) rows() *insertion {
	rows := &insertion{
		table:   "rollups",
		columns: []string{"project_key", "minute", "succeeded", "failed", "duration", "delivered", "latency"},
		onConflict: `ON CONFLICT (project_key, minute) DO UPDATE SET succeeded = rollups.succeeded + excluded.succeeded,
			failed = rollups.failed + excluded.failed, duration = rollups.duration + excluded.duration,
			delivered = rollups.delivered + excluded.delivered, latency = rollups.latency + excluded.latency`,
	}
	for place, sums := range c {
		rows.add(key(place.projectID), place.minute, sums.succeeded, sums.failed, sums.duration, sums.delivered, sums.latency)
	}
	return rows
}

// Stats returns a bucket for every step from since to until, oldest first, empty ones included. The sums are kept by
// the minute, so since is rounded down to one, and until and step up.
func (s *Store) Stats(ctx context.Context, scope Scope, since, until time.Time, step time.Duration) ([]Bucket, error) {
	first, end, width := nanos(since)/minuteNanos, wholeMinutes(nanos(until)), max(1, wholeMinutes(int64(step)))
	count := max(0, (end-first+width-1)/width)
	if count > maxBuckets {
		return nil, fmt.Errorf("%d buckets were asked for, and the limit is %d", count, maxBuckets)
	}
	buckets := make([]Bucket, count)
	for i := range buckets {
		buckets[i].Start = time.Unix((first+int64(i)*width)*60, 0).UTC()
	}
	err := s.read(ctx, func(t *tx) error {
		var i int
		var sums rollup
		return t.scan(`SELECT (minute - $2) / $4, SUM(succeeded), SUM(failed), SUM(duration), SUM(delivered), SUM(latency)
			FROM rollups WHERE project_key = $1 AND minute >= $2 AND minute < $3 GROUP BY 1`,
			[]any{key(scope.ProjectID), first, end, width},
			[]any{&i, &sums.succeeded, &sums.failed, &sums.duration, &sums.delivered, &sums.latency}, func() error {
				b := &buckets[i]
				b.Succeeded, b.Failed = int(sums.succeeded), int(sums.failed)
				b.MeanLatency, b.MeanDuration = mean(sums.latency, sums.delivered), mean(sums.duration, sums.succeeded+sums.failed)
				return nil
			})
	})
	if err != nil {
		return nil, err
	}
	return buckets, nil
}

// wholeMinutes rounds up.
func wholeMinutes(nanos int64) int64 {
	return nanos/minuteNanos + flag(nanos%minuteNanos > 0)
}

func mean(microseconds float64, count int64) time.Duration {
	if count <= 0 {
		return 0
	}
	return time.Duration(microseconds * float64(time.Microsecond) / float64(count))
}
