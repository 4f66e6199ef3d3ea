package bench

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// system is what is being measured.
type system interface {
	// begin returns the height of the load's first block.
	begin(ctx context.Context, endpoints int) (int, error)
	// add sends the transactions of the addresses to a URL, and returns the secret that signs them.
	add(ctx context.Context, index int, url string, addresses []int) (string, error)
	// publish takes JSON Lines. index is the endpoint of the first.
	publish(ctx context.Context, index int, records []byte) error
	endBlock(ctx context.Context, height int) error
	verify(header http.Header, body []byte, secret string) (eventID string, ok bool)
	remove(ctx context.Context, index int) error
}

type bench struct {
	options
	client   *client
	system   system
	serve    *serve
	receiver *receiver
	progress io.Writer

	// sequence is the next transaction's, and height the next block's.
	sequence, height int
	// delivered counts each healthy channel's deliveries so far.
	delivered []int
	// neighbourWants is how many deliveries the neighbour has been due so far.
	neighbourWants int
	floodBody      []byte
}

func run(ctx context.Context, o options, progress io.Writer) (result *report, err error) {
	b := &bench{options: o, client: newClient(), progress: progress, delivered: make([]int, o.channels)}
	defer b.client.transport.CloseIdleConnections()
	endpoints := make([]endpoint, o.channels, o.channels+o.hung+1)
	for range o.hung {
		endpoints = append(endpoints, endpoint{kind: hung})
	}
	if o.retries > 0 {
		endpoints = append(endpoints, endpoint{kind: failing})
	}
	if o.neighbour != "" {
		endpoints = append(endpoints, endpoint{kind: counting})
	}
	if o.floodFile != "" {
		b.floodBody, err = readFlood(o.floodFile)
		if err != nil {
			return nil, err
		}
	}
	b.receiver, err = listen(o.receiverListen, endpoints)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, b.cleanUp(ctx)) }()
	if err := errors.Join(b.connect(ctx), ctx.Err()); err != nil {
		return nil, err
	}
	if err := b.setUp(ctx); err != nil {
		return nil, err
	}

	result = &report{}
	for i := range o.runs {
		one, err := b.measure(ctx, fmt.Sprintf("run %d of %d", i+1, o.runs))
		if err != nil {
			return nil, err
		}
		result.Runs = append(result.Runs, one)
	}
	if err := b.step(ctx, neighbours[o.neighbour].finish); err != nil {
		return nil, err
	}
	if b.serve != nil {
		result.PeakMB = b.serve.peakResident() / 1e6
	}
	if o.restart {
		result.AddP99Milliseconds, err = b.timeAdding(ctx)
		if err != nil {
			return nil, err
		}
		b.serve.stop()
		began := time.Now()
		err = b.serve.start(ctx, b.client)
		result.RestartSeconds = time.Since(began).Seconds()
	}
	return result, err
}

func (b *bench) connect(ctx context.Context) (err error) {
	if b.outpostURL != "" {
		prefix := "bench-" + strings.ToLower(rand.Text()[:8]) + "-"
		b.system = &outpost{b.client, b.outpostURL, jsonHeader("Authorization", "Bearer "+b.outpostKey), prefix}
		return nil
	}
	if b.apiURL == "" {
		b.serve, err = newServe(b.binary, b.serveArgs)
		if err != nil {
			return err
		}
		if err := b.serve.start(ctx, b.client); err != nil {
			return err
		}
		b.apiURL = b.serve.apiURL
		b.opsURL = b.serve.opsURL
		b.credentials = b.serve.data().CredentialsPath()
		fmt.Fprintf(b.progress, "started serve; its metrics and profiles are at %s\n", b.opsURL)
	}
	target := &chainbell{client: b.client, url: b.apiURL, trigger: `{"kind":"block","after_blocks":0}`}
	if b.onDeposit {
		target.trigger = `{"kind":"deposit"}`
	}
	data, err := os.ReadFile(b.credentials)
	if err != nil {
		return fmt.Errorf("--credentials: %w", err)
	}
	if json.Unmarshal(data, &target.credentials) != nil || target.credentials.IngestKey == "" {
		return errors.New("--credentials must hold the JSON that init prints")
	}
	b.system = target
	return nil
}

// endpointOf is the endpoint that tracks an address. Healthy ones share the first addresses, and the others have one each.
func (b *bench) endpointOf(address int) int {
	if address < b.addresses {
		return address % b.channels
	}
	return b.channels + address - b.addresses
}

// addressOf spreads the healthy load over all the addresses. The multiplier is a prime, so each gets its share.
func (b *bench) addressOf(sequence int) int {
	return int(int64(sequence) * 30_000_001 % int64(b.addresses))
}

func (b *bench) setUp(ctx context.Context) (err error) {
	endpoints := b.receiver.endpoints
	b.height, err = b.system.begin(ctx, len(endpoints))
	if err != nil {
		return err
	}
	var made atomic.Int64
	stop := b.every(func() string { return fmt.Sprintf("setting up: %d of %d channels", made.Load(), len(endpoints)) })
	err = each(ctx, 8, len(endpoints), func(ctx context.Context, i int, _ *[]byte) (err error) {
		addresses := []int{b.addresses + i - b.channels}
		if i < b.channels {
			addresses = nil
			for n := i; n < b.addresses; n += b.channels {
				addresses = append(addresses, n)
			}
		}
		endpoints[i].secret, err = b.system.add(ctx, i, b.receiver.urlOf(i), addresses)
		made.Add(1)
		return err
	})
	stop()

	if b.retries > 0 && err == nil {
		err = b.preload(ctx, "retries", b.retries, func(int) int { return b.addresses + b.hung })
		if err == nil {
			err = b.await(ctx, "failing first attempts", b.retries, &b.receiver.refused, nil)
		}
	}
	if b.hung > 0 && err == nil {
		err = b.preload(ctx, "the hung channels' backlog", b.hungBacklog, func(sequence int) int { return b.addresses + sequence%b.hung })
	}
	if err == nil {
		err = b.step(ctx, neighbours[b.neighbour].prepare)
	}
	if err != nil {
		return err
	}
	// One delivery behind the rest shows that the pipeline has taken it all in.
	_, err = b.deliver(ctx, "a first delivery", pace{count: 1, batch: 1}, nil)
	return errors.Join(err, b.awaitHistory(ctx))
}

func (b *bench) preload(ctx context.Context, what string, count int, addressOf func(int) int) error {
	t := b.newTally(count, b.system.verify)
	defer b.every(func() string { return fmt.Sprintf("publishing %s: %d of %d", what, t.accepted.Load(), count) })()
	batch := 100
	if b.outpostURL != "" {
		batch = 1
	}
	return b.publish(ctx, t, pace{count: count, batch: batch}, addressOf)
}

// errStalled ends a wait in which nothing has come for too long.
var errStalled = errors.New("nothing more has come for a minute")

// await waits for a counter to reach a number, or for done to close, for as long as the counter moves.
func (b *bench) await(ctx context.Context, what string, count int, counter *atomic.Int64, done <-chan struct{}) error {
	if done == nil {
		defer b.every(func() string { return fmt.Sprintf("%s: %d of %d", what, counter.Load(), count) })()
	}
	for last, movedAt := int64(0), time.Now(); counter.Load() < int64(count); {
		now := counter.Load()
		if now != last {
			last = now
			movedAt = time.Now()
		} else if time.Since(movedAt) > stallTimeout {
			return fmt.Errorf("%s: %d of %d, and %w", what, now, count, errStalled)
		}
		select {
		case <-done:
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (b *bench) awaitHistory(ctx context.Context) error {
	if target, ok := b.system.(*chainbell); ok {
		return target.awaitHistory(ctx, b.delivered)
	}
	return nil
}

// every prints a line every few seconds, until stop is called.
func (b *bench) every(line func() string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for broker.Sleep(ctx, 3*time.Second) {
			fmt.Fprintln(b.progress, line())
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

func (b *bench) cleanUp(ctx context.Context) (err error) {
	if b.serve == nil && b.height > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*stallTimeout)
		defer cancel()
		err = each(ctx, 8, len(b.receiver.endpoints), func(ctx context.Context, i int, _ *[]byte) error { return b.system.remove(ctx, i) })
	}
	err = errors.Join(err, b.receiver.server.Close())
	if b.serve != nil {
		b.serve.stop()
		err = errors.Join(err, os.RemoveAll(b.serve.dir))
	}
	return err
}
