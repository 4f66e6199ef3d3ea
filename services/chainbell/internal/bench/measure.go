package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// baselineDeliveries and baselineSenders are fixed, so that every run has the same ceiling to compare with.
const baselineDeliveries, baselineSenders = 60_000, 64

// pace is how much to publish, and how fast.
type pace struct{ count, batch, rate int }

func (b *bench) newTally(count int, verify verifier) *tally {
	t := newTally(b.sequence, count, verify, func(sequence int) int { return b.endpointOf(b.addressOf(sequence)) })
	b.sequence += count
	b.receiver.tally.Store(t)
	return t
}

// publish sends a tally's transactions, and a head after each block of them.
func (b *bench) publish(ctx context.Context, t *tally, p pace, addressOf func(int) int) error {
	firstHeight := b.height
	b.height += p.count / blockSize
	return each(ctx, b.publishers, (p.count+p.batch-1)/p.batch, func(ctx context.Context, request int, buffer *[]byte) error {
		from, to := request*p.batch, min((request+1)*p.batch, p.count)
		if p.rate > 0 {
			broker.Sleep(ctx, time.Until(t.began.Add(time.Duration(from)*time.Second/time.Duration(p.rate))))
		}
		now := time.Now()
		body := (*buffer)[:0]
		for i := from; i < to; i++ {
			body = appendRecord(body, t.first+i, addressOf(t.first+i), firstHeight+i/blockSize, now)
			t.sentAt[i].Store(int64(now.Sub(t.began)))
		}
		*buffer = body
		if err := b.system.publish(ctx, b.endpointOf(addressOf(t.first+from)), body); err != nil {
			return err
		}
		t.accepted.Add(int64(to - from))
		for block := from / blockSize; block < to/blockSize; block++ {
			if err := b.system.endBlock(ctx, firstHeight+block); err != nil {
				return err
			}
		}
		return nil
	})
}

// confirm ends the open block, and publishes enough empty ones on top.
func (b *bench) confirm(ctx context.Context) error {
	for range confirmations + 1 {
		if err := b.system.endBlock(ctx, b.height); err != nil {
			return err
		}
		b.height++
	}
	return nil
}

// deliver publishes to the healthy channels and waits for the webhooks. It samples with each line of progress.
func (b *bench) deliver(ctx context.Context, what string, p pace, samples *[]sample) (*tally, error) {
	t := b.newTally(p.count, b.system.verify)
	defer b.every(func() string {
		s := sample{time.Since(t.began).Seconds(), t.received.Load(), readUsage(ctx, b.client, b.opsURL).resident / 1e6}
		if samples != nil {
			*samples = append(*samples, s)
		}
		return fmt.Sprintf("%s: %d accepted, %d delivered of %d", what, t.accepted.Load(), s.Delivered, p.count)
	})()
	err := b.publish(ctx, t, p, b.addressOf)
	if err == nil && b.onDeposit {
		err = b.confirm(ctx)
	}
	if err == nil {
		err = b.await(ctx, what, p.count, &t.received, t.done)
	}
	for i := range t.receivedAt {
		if t.receivedAt[i].Load() > 0 {
			b.delivered[t.endpointOf(t.first+i)]++
		}
	}
	return t, err
}

// baseline signs ready-made bodies and posts them to the same receiver, with nothing stored or queued.
func (b *bench) baseline(ctx context.Context) (float64, error) {
	count := min(baselineDeliveries, 20*b.deliveries)
	const reused = 1024
	first := b.sequence
	bodies := make([][]byte, reused)
	for i := range bodies {
		bodies[i] = appendRecord(nil, first+i, 0, 1, time.Now())
	}
	t := b.newTally(reused, (*chainbell)(nil).verify)
	err := each(ctx, baselineSenders, count, func(ctx context.Context, i int, _ *[]byte) error {
		index := t.endpointOf(first + i%reused)
		body := bodies[i%reused]
		timestamp := strconv.FormatInt(time.Now().Unix(), 10)
		header := jsonHeader("X-Webhook-Signature", "t="+timestamp+",v1="+sign(b.receiver.endpoints[index].secret, timestamp+".", body))
		return b.client.call(ctx, http.MethodPost, b.receiver.urlOf(index), header, body, nil)
	})
	if err == nil && t.wrong.Load() > 0 {
		err = errors.New("the receiver refused the baseline's own signatures")
	}
	return float64(count) / time.Since(t.began).Seconds(), err
}

func (b *bench) measure(ctx context.Context, what string) (r runReport, err error) {
	fmt.Fprintf(b.progress, "%s: the baseline\n", what)
	r.BaselinePerSecond, err = b.baseline(ctx)
	if err != nil {
		return r, err
	}
	before := readUsage(ctx, b.client, b.opsURL)
	pushedBack := b.client.pushedBack.Load()
	wait := b.beside(ctx, &r)
	t, err := b.deliver(ctx, what, pace{b.deliveries, b.batch, b.rate}, &r.Samples)
	if errors.Is(err, errStalled) {
		err = nil
	}
	if err := errors.Join(err, wait()); err != nil {
		return r, err
	}
	r.PushedBack = b.client.pushedBack.Load() - pushedBack
	lastAt := time.Now()
	if err := b.awaitHistory(ctx); err != nil {
		return r, err
	}
	if b.outpostURL == "" {
		r.HistorySeconds = time.Since(lastAt).Seconds()
	}
	after := readUsage(ctx, b.client, b.opsURL)
	r.CPUMicroseconds = float64((after.cpu - before.cpu).Microseconds()) / float64(b.deliveries)
	r.MemoryMB = after.resident / 1e6
	for _, s := range r.Samples {
		r.MemoryMB = max(r.MemoryMB, s.MemoryMB)
	}

	var latencies []time.Duration
	var last time.Duration
	for i := range t.receivedAt {
		at := time.Duration(t.receivedAt[i].Load())
		if at > 0 {
			latencies = append(latencies, at-time.Duration(t.sentAt[i].Load()))
			last = max(last, at)
		}
	}
	r.Lost = b.deliveries - len(latencies)
	r.Repeated = int(t.repeated.Load())
	r.Wrong = int(t.wrong.Load())
	slices.Sort(latencies)
	if len(latencies) > 0 {
		r.PerSecond = float64(len(latencies)) / last.Seconds()
		r.P50Milliseconds = latencies[len(latencies)/2].Seconds() * 1e3
		r.P99Milliseconds = latencies[len(latencies)*99/100].Seconds() * 1e3
	}
	return r, nil
}

// timeAdding tracks further addresses in the first project, one at a time, and returns the 99th percentile in milliseconds.
func (b *bench) timeAdding(ctx context.Context) (float64, error) {
	target, took := b.system.(*chainbell), make([]time.Duration, 500)
	for i := range took {
		began := time.Now()
		if _, err := target.api(ctx, target.projects[0].key, http.MethodPost, "/addresses", `{"value":"`+address(1<<40+i)+`"}`); err != nil {
			return 0, err
		}
		took[i] = time.Since(began)
	}
	slices.Sort(took)
	return took[len(took)*99/100].Seconds() * 1e3, nil
}
