package rpc

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Rates are in calls a second.
const (
	// One refusal may be chance, so it lowers the pace only briefly, and to no less than mildRate.
	mildRate = 10
	// A limit that lasts lowers it to no less than firstRate at first, and in the end to lowestRate.
	firstRate, lowestRate = 2, 0.5
	// Above freeRate, a pace that was learnt is forgotten.
	freeRate = 2000
	// margin keeps a pace under its limit although calls take unequal times to arrive.
	margin = 0.95

	// The pace is raised once it has held for a time, which doubles with each limit that lasts.
	mildHold, firstHold, longestHold = 2 * time.Second, 20 * time.Second, 5 * time.Minute
	// forgetAfter is how long without a refusal wipes the count of limits.
	forgetAfter = 30 * time.Minute

	longestPause, longestRetryAfter = 30 * time.Second, 5 * time.Minute
	// longestWait is the most that a call waits for a pause to end. Another node may be free.
	longestWait = 10 * time.Second
	yieldFor    = 50 * time.Millisecond
)

// pace learns how fast a node may be called. Some nodes refuse every call for a while once their limit is passed, so
// pausing and then going on as before would meet the limit again at once. It does no I/O.
type pace struct {
	// firstPause doubles for as long as the node goes on refusing.
	firstPause time.Duration

	// rate is zero until a limit is met.
	rate        float64
	pausedUntil time.Time

	// accepted holds the ends of the last second's calls, and sinceRefusal counts those since the last refusal.
	accepted     []time.Time
	sinceRefusal int
	// refusals counts those in a row, and limits the times that they lasted.
	refusals, limits int
	refusedAt        time.Time
	// lasting is the rate to fall to if the present refusals last, or zero once that is done.
	lasting float64
	// The rate is to hold until raiseAt, and has been used for inHold calls.
	hold    time.Duration
	raiseAt time.Time
	inHold  int
}

func (p *pace) accept(sent, now time.Time) {
	p.accepted = append(p.lastSecond(now), now)
	if !sent.After(p.refusedAt) {
		return
	}
	p.sinceRefusal++
	if p.refusals > 0 {
		p.refusals = 0
		p.raiseAt = now.Add(p.hold)
		p.inHold = 0
	}
	p.inHold++
	if p.rate == 0 || now.Before(p.raiseAt) {
		return
	}
	// A pace that is enough is not worth another suspension.
	isEnough := float64(p.inHold) < 0.8*p.rate*p.hold.Seconds()
	if !isEnough || p.limits == 0 || now.Sub(p.refusedAt) > forgetAfter {
		p.hold = max(p.hold/2, time.Second)
		p.rate *= 1.25
	}
	if p.rate > freeRate {
		p.rate = 0
	}
	p.raiseAt = now.Add(p.hold)
	p.inHold = 0
}

func (p *pace) lastSecond(now time.Time) []time.Time {
	recent := p.accepted
	for len(recent) > 0 && now.Sub(recent[0]) > time.Second {
		recent = recent[1:]
	}
	return recent
}

// refuse takes the wait that the node asked for, or zero.
func (p *pace) refuse(sent, now time.Time, retryAfter time.Duration) {
	p.pause(now, min(retryAfter, longestRetryAfter))
	if !sent.After(p.refusedAt) { // it was on its way when another was refused, and tells nothing new
		return
	}
	if now.Sub(p.refusedAt) > forgetAfter {
		p.limits = 0
	}
	isRepeat := p.refusals > 0 || p.rate > 0 && p.sinceRefusal < 4
	if p.refusals == 0 {
		under := 0.8 * float64(len(p.lastSecond(now)))
		p.lasting = max(under, firstRate)
		mild := max(under, mildRate)
		if p.rate > 0 {
			p.lasting = max(min(p.lasting, 0.7*p.rate), lowestRate)
			mild = min(mild, p.rate)
		}
		p.rate = mild
		p.hold = max(p.hold, mildHold)
	}
	if p.lasting > 0 && (isRepeat || retryAfter > 0) {
		p.rate, p.lasting = p.lasting, 0
		p.hold = min(firstHold<<min(p.limits, 8), longestHold)
		p.limits++
	}
	p.pause(now, min(p.firstPause<<min(p.refusals, 20), longestPause))
	p.refusals++
	p.refusedAt, p.sinceRefusal = now, 0
}

func (p *pace) pause(now time.Time, d time.Duration) {
	until := now.Add(d)
	if until.After(p.pausedUntil) {
		p.pausedUntil = until
	}
}

// throttle holds all of one node's calls to its pace.
type throttle struct {
	// ceiling is the operator's limit, or infinite.
	ceiling rate.Limit
	limiter *rate.Limiter
	// urgent counts the waiting calls that others yield to.
	urgent atomic.Int64

	mu   sync.Mutex
	pace pace
}

func newThrottle(perSecond float64, firstPause time.Duration) *throttle {
	ceiling := rate.Inf
	if perSecond > 0 {
		ceiling = rate.Limit(margin * perSecond)
	}
	return &throttle{ceiling: ceiling, limiter: rate.NewLimiter(ceiling, 1), pace: pace{firstPause: firstPause}}
}

// note takes the outcome of a call. A failure that is no rate limit is a call that the node has counted and let through.
func (t *throttle) note(sent time.Time, f *failure) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case f != nil && f.reason == rateLimited:
		t.pace.refuse(sent, time.Now(), f.retryAfter)
	case f == nil || f.reason == refused || f.reason == reverted:
		t.pace.accept(sent, time.Now())
	}
	limit := t.ceiling
	if t.pace.rate > 0 {
		limit = min(limit, rate.Limit(t.pace.rate))
	}
	if limit != t.limiter.Limit() {
		t.limiter.SetLimit(limit)
	}
}

func (t *throttle) paused() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Until(t.pace.pausedUntil)
}

// wait returns false if ctx ends, or if the node is paused for long.
func (t *throttle) wait(ctx context.Context, yields bool) bool {
	for ctx.Err() == nil {
		pause := t.paused()
		switch {
		case pause > longestWait:
			return false
		case pause > 0:
			Sleep(ctx, pause)
		case yields && t.limiter.Limit() != rate.Inf && t.urgent.Load() > 0:
			Sleep(ctx, yieldFor)
		case Sleep(ctx, t.limiter.Reserve().Delay()) && t.paused() <= 0:
			return true
		}
	}
	return false
}
