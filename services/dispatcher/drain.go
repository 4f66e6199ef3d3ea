package dispatcher

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	// turnLength is how long a lane reads before it lets another have its place.
	turnLength = time.Second
	// reuseConsumer is well within the time for which the broker keeps an idle lane's consumer.
	reuseConsumer = 2 * time.Second
	// stalledGap keeps the turns of stalled lanes apart. Attempts that begin together time out together, and making
	// that many consumers at once holds up the broker's answers to everyone else.
	stalledGap = 25 * time.Millisecond
)

// turns bound the lanes that read from the broker at once, since each needs a consumer. Lanes that time out take their
// turns apart, so that however many there are, a lane that answers never waits for them.
type turns struct {
	answering, stalled chan struct{}
	stalledPace        *rate.Limiter
}

func newTurns() turns {
	return turns{make(chan struct{}, 128), make(chan struct{}, 128), rate.NewLimiter(rate.Every(stalledGap), 1)}
}

// drainer moves one lane's parked jobs from the broker into memory, as fast as they can be sent.
type drainer struct {
	*service
	lane     *lane
	consumer jetstream.Consumer
	readAt   time.Time
}

func (s *service) startDrain(l *lane) {
	if l.signal(); l.draining || s.taking.Err() != nil || !s.Catalog.Channels.Get(l.id).Active() {
		return
	}
	l.draining = true
	d := &drainer{service: s, lane: l}
	s.draining.Go(func() {
		// Retry ends only with the service.
		_ = s.Broker.Retry(s.taking, "read a lane", d.run)
	})
}

// drainView is what a drainer needs to know of its lane.
type drainView struct {
	// room is how many jobs to read; 0 until it is worth a request.
	room          int
	stalled, idle bool
	parks         int
	// settled says that all those parks have reached the broker.
	settled bool
}

// look reads the lane's state. It ends the drain, and reports false, if the channel or the service has stopped.
func (d *drainer) look() (drainView, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	l, channel := d.lane, d.Catalog.Channels.Get(d.lane.id)
	if !channel.Active() || d.taking.Err() != nil {
		l.draining = false
		return drainView{}, false
	}
	limit := l.limit(channel, d.inFlight)
	if channel.RateLimit > 0 {
		limit = min(limit, channel.RateLimit)
	}
	ahead := limit
	switch {
	case l.stalled || d.waiting >= maxWaiting:
		ahead = 0
	case profileOf(channel).ordered:
		// Far enough to see past an entity with many events.
		ahead = laneQueue
	case !l.slow:
		ahead = 2 * limit
	}
	view := drainView{stalled: l.stalled, idle: l.inFlight == 0, parks: l.parks, settled: l.parking == 0}
	if room := limit + ahead - l.inFlight - len(l.queue); room > 0 && room >= ahead/2 {
		view.room = room
	}
	return view, true
}

func (d *drainer) run() error {
	for {
		view, ok := d.look()
		if !ok {
			return nil
		}
		var turn chan struct{}
		if view.room > 0 {
			if turn = d.turns.answering; view.stalled {
				turn = d.turns.stalled
			}
		}
		select {
		case turn <- struct{}{}:
			more, err := d.turn(view.stalled)
			<-turn
			if !more || err != nil {
				return err
			}
		case <-d.lane.wake:
		case <-d.taking.Done():
		}
	}
}

// turn reads for a while, and reports whether the drain goes on. A stalled lane reads once, and keeps its turn until
// those attempts end: that is what bounds the sockets and the consumers of hung endpoints.
func (d *drainer) turn(stalled bool) (more bool, err error) {
	var over <-chan time.Time
	if stalled {
		// It fails only when the service stops, which the next look sees.
		_ = d.turns.stalledPace.Wait(d.taking)
	} else {
		over = time.After(turnLength)
	}
	for hasRead := false; ; {
		view, ok := d.look()
		if !ok || view.stalled != stalled || stalled && hasRead && view.idle {
			return ok, nil
		}
		if view.room > 0 && (!stalled || !hasRead) {
			if more, err := d.read(view); !more || err != nil {
				return more, err
			}
			hasRead = true
		}
		select {
		case <-over:
			return true, nil
		case <-d.lane.wake:
		case <-d.taking.Done():
		}
	}
}

// read admits what the broker has, and ends the drain if that is nothing and nothing more is on its way.
func (d *drainer) read(view drainView) (more bool, err error) {
	if time.Since(d.readAt) > reuseConsumer {
		if d.consumer, err = d.Broker.Lane(d.taking, d.lane.id); err != nil {
			return true, err
		}
	}
	messages, err := broker.Take(d.consumer, view.room)
	if d.readAt = time.Now(); err != nil {
		d.readAt = time.Time{}
	}
	if len(messages) > 0 {
		d.admit(d.service.read(messages, true))
		d.lane.signal()
		return true, err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil && view.settled && d.lane.parks == view.parks {
		d.lane.backlog, d.lane.draining = false, false
		return false, nil
	}
	if d.lane.parking == 0 {
		d.lane.signal()
	}
	return true, err
}
