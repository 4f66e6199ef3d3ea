package dispatcher

import (
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

func accept(*http.Request) int { return http.StatusOK }

func hang(req *http.Request) int {
	<-req.Context().Done()
	return http.StatusOK
}

func acceptAfter(wait time.Duration) func(*http.Request) int {
	return func(*http.Request) int {
		time.Sleep(wait)
		return http.StatusOK
	}
}

// The cases share one bubble, since the broker's client pools its timers.
func TestOnVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		withoutTheHistory(r)
		r.record()
		aHungEndpointHoldsNoBatch(r)
		aDisabledChannelIsHeld(r)
		ourOwnFaultsBackOffInTheHistory(r)
		aStopRepeatsNothing(r)
		aBatchThatComesAgainRepeatsNothing(r)
	})
}

func withoutTheHistory(r *rig) {
	healthy := r.channel(acceptAfter(10 * time.Millisecond))
	r.publish(r.newBatch(1000, healthy))
	time.Sleep(2 * time.Second)
	r.expect("with no recorder", healthy, 1000, 1000)
	r.expectUnacknowledged("with no recorder", 0)
}

func aHungEndpointHoldsNoBatch(r *rig) {
	hung, healthy := r.channel(hang), r.channel(accept)
	r.publish(r.newBatch(100, hung, healthy))
	time.Sleep(time.Millisecond)
	r.expect("beside a hung endpoint", healthy, 100, 100)
	time.Sleep(9 * time.Second)
	r.expectParked("while its first attempts hang", hung, 92)
	r.expectUnacknowledged("while its first attempts hang", 1)
	time.Sleep(2 * time.Second)
	r.expectUnacknowledged("once they have timed out", 0)
	r.expect("once they have timed out", hung, 9, 9)

	r.change(func() { r.answers[hung.ID] = accept })
	time.Sleep(11 * time.Second)
	r.expect("once it answers", hung, 100, 100)
	r.expectParked("once it answers", hung, 0)
}

func aDisabledChannelIsHeld(r *rig) {
	c := r.channel(accept)
	change := func(change func(*catalog.Channel)) {
		must(r.Catalog.Channels.Update(r.t.Context(), c.ID, func(c *catalog.Channel) error {
			change(c)
			return nil
		}))
	}
	change(func(c *catalog.Channel) { c.Disable(catalog.DisabledByTenant, time.Now()) })
	r.publish(r.newBatch(50, c))
	time.Sleep(3 * time.Second)
	r.expectParked("while it is disabled", c, 50)
	r.expectUnacknowledged("while it is disabled", 0)
	change(func(c *catalog.Channel) { c.Enable(time.Now()) })
	time.Sleep(500 * time.Millisecond)
	r.expect("once it is enabled", c, 50, 50)
}

func ourOwnFaultsBackOffInTheHistory(r *rig) {
	c := r.channel(accept)
	r.change(func() { r.dialError, r.dials = syscall.EMFILE, 0 })
	r.publish(r.newBatch(301, c))
	time.Sleep(time.Minute)
	r.expectUnacknowledged("during a fault of ours", 0)
	r.expectParked("during a fault of ours", c, 301)
	r.change(func() {
		if r.dials > 2*c.MaxInFlight+8 {
			r.t.Errorf("a minute's fault of ours took %d tries", r.dials)
		}
		r.dialError = nil
	})
	time.Sleep(20 * time.Second)
	r.expect("after a fault of ours", c, 301, 301)
}

func aStopRepeatsNothing(r *rig) {
	c := r.channel(acceptAfter(100 * time.Millisecond))
	r.publish(r.newBatch(100, c))
	time.Sleep(250 * time.Millisecond)
	r.stop()
	time.Sleep(time.Second)
	r.expect("after a stop", c, 24, 24)
	r.expectUnacknowledged("after a stop", 0)
	r.start()
	time.Sleep(5 * time.Second)
	r.expect("after the next start", c, 100, 100)
}

func aBatchThatComesAgainRepeatsNothing(r *rig) {
	c := r.channel(accept)
	whole := r.newBatch(20, c)
	// A dispatcher sends half of a batch, and dies with the batch unacknowledged.
	all := whole.GetDeliveries()
	whole.Deliveries = all[:10]
	r.publish(whole)
	time.Sleep(time.Second)
	r.stop()
	whole.Deliveries = all
	r.publish(whole)
	must(must(r.Broker.JS.Consumer(r.t.Context(), broker.StreamNotifications, broker.QueueFirstAttempts.Name)).Next())

	r.start()
	time.Sleep(broker.AckWait + 3*time.Second)
	r.expect("after a crash", c, 20, 20)
	r.expectUnacknowledged("after a crash", 0)
}
