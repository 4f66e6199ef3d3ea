package dispatcher

import (
	"context"
	"strconv"
	"time"

	"github.com/chainbell/chainbell/services/dispatcher/internal/schedule"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/parking"
)

const (
	// findEvery is how soon a replica finds a lane that another one filled, or left behind.
	findEvery = time.Second
	// turnLength is how long a lane is read before another may have its place.
	turnLength = time.Second
)

func (s *service) storeParked(jobs []*job) {
	deliveries := make([]parking.Delivery, len(jobs))
	for i, j := range jobs {
		deliveries[i] = parking.Delivery{Delivery: j.delivery, ID: j.source.stream + "." + strconv.FormatUint(j.source.sequence, 10)}
	}
	s.hand.settle(finishUnless(s.lot.Park(s.work, deliveries...)), jobs...)
	s.decide(func(time.Time) {
		for _, j := range jobs {
			s.scheduler.Parked(&j.Job)
		}
	})
}

// watchLanes looks for lanes now and then, and soon after a channel changes, since it may have been enabled.
func (s *service) watchLanes(ctx context.Context) {
	stop := s.lot.OnRefill(func(id string) { s.foundLane(id) })
	defer stop()
	changes, at := s.Catalog.Channels.Changes(), time.Now()
	for broker.Sleep(ctx, findEvery/10) {
		if now := s.Catalog.Channels.Changes(); now != changes || time.Since(at) >= findEvery {
			changes, at = now, time.Now()
			// Retry ends only with ctx.
			_ = s.Broker.Retry(ctx, "find the lanes", func() error { return s.findLanes(ctx) })
		}
	}
}

func (s *service) findLanes(ctx context.Context) error {
	lanes, err := s.Broker.Lanes(ctx)
	for id := range lanes {
		s.foundLane(id)
	}
	return err
}

func (s *service) foundLane(id string) {
	if endpoint := s.Catalog.Channels.Get(id); endpoint.Active() {
		s.decide(func(now time.Time) { s.scheduler.FoundLane(endpoint.ProjectID, id, now) })
	}
}

// reader moves one lane's jobs from the broker into memory, as fast as they can be sent.
type reader struct {
	*service
	projectID, endpointID string
	lane                  *parking.Lane
	// wake says that the scheduler may want something else.
	wake chan struct{}
}

// wakeReader is called with the scheduler's lock.
func (s *service) wakeReader(projectID, endpointID string) {
	r := s.readers[endpointID]
	if r == nil && s.taking.Err() == nil && s.Catalog.Channels.Get(endpointID).Active() {
		r = &reader{s, projectID, endpointID, s.lot.Lane(endpointID), make(chan struct{}, 1)}
		s.readers[endpointID] = r
		s.reading.Go(func() {
			// Retry ends only with the service.
			_ = s.Broker.Retry(s.taking, "read a lane", r.run)
		})
	}
	if r != nil {
		r.signal()
	}
}

func (r *reader) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// want asks the scheduler. The reader must end once the lane is not open.
func (r *reader) want() (want schedule.Want) {
	r.decide(func(time.Time) {
		if want = r.scheduler.Want(r.endpointID); r.taking.Err() != nil {
			want.Open = false
		}
		if !want.Open && r.readers[r.endpointID] == r {
			delete(r.readers, r.endpointID)
		}
	})
	return want
}

func (r *reader) run() (err error) {
	for open := true; open && err == nil; {
		switch want := r.want(); {
		case !want.Open:
			return nil
		case want.Jobs > 0:
			r.turns.take(r.taking, r.projectID, want.Stalled, func() { open, err = r.turn(want.Stalled) })
		default:
			select {
			case <-r.wake:
			case <-r.taking.Done():
			}
		}
	}
	return err
}

// turn reads for a while, and reports whether the lane is still open. A stalled endpoint's is read once, and keeps its
// place until those attempts end: that is what bounds the sockets and the consumers of hung endpoints.
func (r *reader) turn(stalled bool) (open bool, err error) {
	over := time.NewTimer(turnLength)
	defer over.Stop()
	for hasRead := false; ; {
		want := r.want()
		if !want.Open || want.Stalled != stalled || stalled && hasRead && want.Idle {
			return want.Open, nil
		}
		if want.Jobs > 0 && (!stalled || !hasRead) {
			if err := r.read(want); err != nil {
				return true, err
			}
			hasRead = true
		}
		select {
		case <-over.C:
			if !stalled {
				return true, nil
			}
		case <-r.wake:
		case <-r.taking.Done():
		}
	}
}

func (r *reader) read(want schedule.Want) error {
	messages, err := r.lane.Take(r.taking, want.Jobs)
	if len(messages) > 0 {
		r.admit(messages, true)
	} else if err == nil {
		r.decide(func(time.Time) { r.scheduler.FoundNothing(r.endpointID, want) })
	}
	// A job that is on its way to the lane wakes the reader when it is there.
	if len(messages) > 0 || !want.Parking {
		r.signal()
	}
	return err
}
