package dispatcher

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/dispatcher/internal/schedule"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/request"
)

const (
	// listEvery is how soon a replica finds parked deliveries that no signal told it of.
	listEvery = time.Second
	// idleWait follows a claim that gave nothing, as when a recorder has yet to write the notifications.
	idleWait = 20 * time.Millisecond
	// askTimeout is short beside the time for which a claim holds, which must also cover the wait in memory and the attempt.
	askTimeout = 5 * time.Second
)

// claimer brings parked deliveries back from the history, as their endpoints can take them.
type claimer struct {
	*service
	// wanted says that the scheduler has wants.
	wanted chan struct{}

	// dueCounts is by endpoint, from the latest list. service.mu guards it.
	dueCounts map[string]uint64

	answered atomic.Bool
	// settled is closed once a recorder has answered, or has had time to.
	settled chan struct{}
	settle  func()
}

func newClaimer(s *service) *claimer {
	c := &claimer{service: s, wanted: make(chan struct{}, 1), settled: make(chan struct{})}
	c.settle = sync.OnceFunc(func() { close(c.settled) })
	time.AfterFunc(inheritWait, c.settle)
	return c
}

// reachesHistory reports whether the last claim was answered.
func (c *claimer) reachesHistory() bool {
	<-c.settled
	return c.answered.Load()
}

func (c *claimer) wake() {
	select {
	case c.wanted <- struct{}{}:
	default:
	}
}

// run claims until ctx ends.
func (c *claimer) run(ctx context.Context) error {
	stop, err := request.OnParked(c.Broker, c.found)
	if err != nil {
		return err
	}
	defer stop()
	look := time.NewTicker(listEvery / 10)
	defer look.Stop()
	var listedAt time.Time
	var changes uint64
	for ctx.Err() == nil {
		// A channel that has changed may have been enabled.
		latest := c.Catalog.Channels.Changes()
		lists := latest != changes || time.Since(listedAt) >= listEvery
		var wants []schedule.Want
		c.decide(func(now time.Time) { wants = c.scheduler.Wants(now) })
		if !lists && len(wants) == 0 {
			select {
			case <-c.wanted:
			case <-look.C:
			case <-ctx.Done():
			}
			continue
		}
		if lists {
			changes = latest
			listedAt = time.Now()
		}
		got, err := c.claim(wants, lists)
		if err != nil {
			return err
		}
		if got == 0 {
			broker.Sleep(ctx, idleWait)
		}
	}
	return nil
}

// claim gives the scheduler what it wants, and returns how many deliveries that was. It outlasts a stop, or its
// deliveries would wait for the claim to lapse.
func (c *claimer) claim(wants []schedule.Want, lists bool) (int, error) {
	question := &pb.Claim{ListsDue: lists}
	for _, want := range wants {
		question.Wants = append(question.Wants, &pb.Want{ChannelId: want.EndpointID, Count: uint32(want.Jobs)})
	}
	began := time.Now()
	answer, err := c.ask(c.work, question)
	var deliveries []batch.Delivery
	if err == nil {
		deliveries, err = batch.Read(answer.GetBatch())
	}
	if err != nil {
		c.decide(func(now time.Time) { c.scheduler.Claimed(wants, nil, now) })
		return 0, err
	}
	if len(deliveries) > 0 {
		// If it fails the service is stopping, and the scheduler releases them.
		_ = c.catchUp(0)
	}
	c.decide(func(now time.Time) {
		c.scheduler.Recorded(began.Add(-time.Duration(answer.GetLag())))
		for _, j := range newJobs(deliveries, nil) {
			c.scheduler.Arrive(&j.Job, now)
		}
		c.scheduler.Claimed(wants, setOf(answer.GetDrained()), now)
		if lists {
			c.scheduler.FoundOnly(setOf(answer.GetDue()))
			c.dueCounts = answer.GetDueCounts()
		}
	})
	c.found(answer.GetDue())
	return len(deliveries), nil
}

func (c *claimer) listDue(ctx context.Context) ([]string, error) {
	answer, err := c.ask(ctx, &pb.Claim{ListsDue: true})
	return answer.GetDue(), err
}

func (c *claimer) ask(ctx context.Context, question *pb.Claim) (*pb.Claimed, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answer := new(pb.Claimed)
	err := request.AskRecorder(ctx, c.Broker, broker.SubjectClaim, question, answer)
	c.answered.Store(err == nil)
	if err == nil {
		c.settle()
	}
	return answer, err
}

func (c *claimer) found(endpointIDs []string) {
	c.decide(func(now time.Time) {
		for _, id := range endpointIDs {
			endpoint := c.Catalog.Channels.Get(id)
			if endpoint != nil {
				c.scheduler.FoundParked(endpoint.ProjectID, id, now)
			}
		}
	})
}

func setOf(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}
