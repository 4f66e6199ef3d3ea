package dispatcher

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// lateness is how far behind its place in the schedule an attempt may start. Any further and it would make a burst.
const lateness = 50 * time.Millisecond

// pacer spaces a channel's attempts evenly. Replicas reserve blocks of start times from one schedule in the broker, so
// the limit holds across them however the work is spread.
type pacer struct {
	next time.Time
	left int
	gap  time.Duration
	// usedAt is guarded by pacers.mu.
	usedAt time.Time
}

// pacers holds each rate-limited endpoint's pacer, which the scheduler gives to one job at a time.
type pacers struct {
	mu   sync.Mutex
	byID map[string]*pacer
}

func (p *pacers) of(endpointID string) *pacer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byID == nil {
		p.byID = map[string]*pacer{}
	}
	if p.byID[endpointID] == nil {
		p.byID[endpointID] = new(pacer)
	}
	p.byID[endpointID].usedAt = time.Now()
	return p.byID[endpointID]
}

// tidy forgets the pacers whose start times have long passed.
func (p *pacers) tidy(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.byID, func(_ string, one *pacer) bool { return now.Sub(one.usedAt) > time.Minute })
}

// wait returns at the next start time. demand is how many attempts are ready to follow.
func (p *pacer) wait(ctx context.Context, b *broker.Broker, channelID string, gap time.Duration, demand int) error {
	if p.left == 0 || p.gap != gap || time.Since(p.next) > lateness {
		n := min(demand, max(int(lateness/gap), 1))
		err := b.Retry(ctx, "reserve a channel's rate", func() (err error) {
			p.next, err = reserve(ctx, b.Bucket(broker.BucketRates), channelID, time.Duration(n)*gap)
			return err
		})
		if err != nil {
			return err
		}
		p.left, p.gap = n, gap
	}
	if !broker.Sleep(ctx, time.Until(p.next)) {
		return ctx.Err()
	}
	p.next = p.next.Add(gap)
	p.left--
	return nil
}

// reserve takes a stretch of the schedule, which is stored as the time at which it is next free.
func reserve(ctx context.Context, bucket jetstream.KeyValue, key string, stretch time.Duration) (time.Time, error) {
	for {
		start := time.Now()
		revision := uint64(0)
		entry, err := bucket.Get(ctx, key)
		if err == nil {
			revision = entry.Revision()
			// Carrying on from a moment just past keeps the time spent reserving from lowering the rate.
			free, err := strconv.ParseInt(string(entry.Value()), 10, 64)
			if err == nil && time.Since(time.Unix(0, free)) < lateness/2 {
				start = time.Unix(0, free)
			}
		} else if !errors.Is(err, jetstream.ErrKeyNotFound) {
			return start, err
		}
		_, err = bucket.Update(ctx, key, strconv.AppendInt(nil, start.Add(stretch).UnixNano(), 10), revision)
		if !broker.IsConflict(err) {
			return start, err
		}
	}
}

// gapOf is the time between the attempts of an endpoint that the scheduler has given a rate.
func (s *service) gapOf(endpointID string, rate int) time.Duration {
	gap := time.Second / time.Duration(rate)
	endpoint := s.Catalog.Channels.Get(endpointID)
	if endpoint != nil {
		return max(gap, time.Duration(endpoint.ServiceGapSeconds)*time.Second)
	}
	return gap
}
