package dispatcher

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// lanesAtOnce is for each of the two kinds of endpoint, and projectLanes is one project's part of it.
	lanesAtOnce, projectLanes = 160, 128
	// stalledGap keeps the turns of stalled endpoints apart. Attempts that begin together time out together, and making
	// that many consumers at once holds up the broker's answers to everyone else.
	stalledGap = 25 * time.Millisecond
)

// turns bound the lanes that are read at once, since each needs a consumer. Endpoints that time out take their turns
// apart, so that however many there are, one that answers never waits for them.
type turns struct {
	stalledPace *rate.Limiter

	mu     sync.Mutex
	places map[turnKind]*places
}

// turnKind has no project for the places that all share.
type turnKind struct {
	projectID string
	stalled   bool
}

type places struct {
	taken chan struct{}
	// users counts those that have a place or wait for one.
	users int
}

func newTurns() *turns {
	return &turns{stalledPace: rate.NewLimiter(rate.Every(stalledGap), 1), places: map[turnKind]*places{}}
}

// take runs turn once it has a place of its project's and then a shared one, unless ctx ends first. So a project with
// thousands of lanes has only a few in the queue that another project joins.
func (t *turns) take(ctx context.Context, projectID string, stalled bool, turn func()) {
	t.within(ctx, turnKind{projectID, stalled}, projectLanes, func() {
		t.within(ctx, turnKind{stalled: stalled}, lanesAtOnce, func() {
			if !stalled || t.stalledPace.Wait(ctx) == nil {
				turn()
			}
		})
	})
}

func (t *turns) within(ctx context.Context, kind turnKind, size int, run func()) {
	t.mu.Lock()
	if t.places[kind] == nil {
		t.places[kind] = &places{taken: make(chan struct{}, size)}
	}
	p := t.places[kind]
	p.users++
	t.mu.Unlock()

	select {
	case p.taken <- struct{}{}:
		run()
		<-p.taken
	case <-ctx.Done():
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if p.users--; p.users == 0 {
		delete(t.places, kind)
	}
}
