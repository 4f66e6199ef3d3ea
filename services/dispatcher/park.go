package dispatcher

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// findEvery is how soon a replica finds a lane that another one parked, or left behind.
const findEvery = time.Second

var parked = telemetry.Counter("chainbell.deliveries.parked", "Deliveries moved to their channel's lane because it could not take them yet.")

// park sends a job from a shared queue to its channel's lane in the broker.
func (s *service) park(j *job) {
	j.lane.backlog = true
	j.lane.parks++
	j.lane.parking++
	s.parker.add(j)
}

func (s *service) storeParked(jobs []*job) {
	messages := make([]broker.Message, len(jobs))
	for i, j := range jobs {
		// The id stops a second copy if the original comes again before its acknowledgement.
		id := j.source.stream + "." + strconv.FormatUint(j.source.sequence, 10)
		messages[i] = broker.Message{Subject: broker.PrefixLane + j.lane.id, Body: j.Delivery, ID: id}
	}
	err := s.Broker.Insist(s.work, messages...)
	parked.Add(s.work, int64(len(jobs)))

	s.mu.Lock()
	defer s.mu.Unlock()
	s.settleLocked(err == nil, jobs...)
	for _, j := range jobs {
		j.lane.parking--
		s.startDrain(j.lane)
	}
}

// watchLanes looks for lanes now and then, and at once when a channel changes, since it may have been enabled.
func (s *service) watchLanes(ctx context.Context) {
	version, at := s.Catalog.Channels.Changes(), time.Now()
	for broker.Sleep(ctx, findEvery/10) {
		if now := s.Catalog.Channels.Changes(); now != version || time.Since(at) >= findEvery {
			version, at = now, time.Now()
			// Retry ends only with ctx.
			_ = s.Broker.Retry(ctx, "find the lanes", func() error { return s.findLanes(ctx) })
		}
	}
}

func (s *service) findLanes(ctx context.Context) error {
	lanes, err := s.Broker.Lanes(ctx)
	if err != nil {
		return err
	}
	for id := range lanes {
		switch channel := s.Catalog.Channels.Get(id); {
		case channel.Active():
			s.mu.Lock()
			l := s.lane(id)
			l.backlog, l.usedAt = true, time.Now()
			s.startDrain(l)
			s.mu.Unlock()
		case channel != nil && channel.Deleted:
			if err := s.Broker.Stream(broker.StreamLanes).Purge(ctx, jetstream.WithPurgeSubject(broker.PrefixLane+id)); err != nil {
				return err
			}
		}
	}
	return nil
}
