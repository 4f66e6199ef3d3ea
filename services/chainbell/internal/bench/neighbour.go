package bench

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// A neighbour is a project that does something heavy while the others' latency is measured.
type neighbour struct {
	// size is the default of --neighbour-size, and what says what that counts.
	size int
	what string
	// prepare comes before the runs, during beside each, and finish after them. Each may be nil.
	prepare, during, finish func(*bench, context.Context) error
}

var neighbours = map[string]neighbour{
	"backlog":       {320_000, "notifications behind a rate limit", (*bench).limitRate, (*bench).addBacklog, (*bench).liftRate},
	"subscriptions": {10_000, "subscriptions at 1,000 depths", (*bench).addSubscriptions, nil, nil},
	"fan-out":       {5000, "channels that one transaction notifies", (*bench).addChannels, (*bench).fanOut, nil},
	"replay":        {100_000, "notifications replayed", (*bench).deliverToNeighbour, (*bench).replay, nil},
}

// The neighbour's endpoint is the last, and so is its address.
func (b *bench) neighbourIndex() int { return len(b.receiver.endpoints) - 1 }

func (b *bench) asNeighbour(ctx context.Context, method, path, body string) (created, error) {
	target := b.system.(*chainbell)
	p := target.projects[b.neighbourIndex()]
	return target.api(
		ctx,
		p.key,
		method,
		strings.ReplaceAll(path, "{channel}", p.channelID),
		strings.ReplaceAll(body, "{channel}", p.channelID),
	)
}

// publishToNeighbour sends transactions at a rate, apart from the measured ones.
func (b *bench) publishToNeighbour(ctx context.Context, count, rate int) error {
	const batch = 20
	began := time.Now()
	to := b.addresses + b.neighbourIndex() - b.channels
	return each(ctx, 4, (count+batch-1)/batch, func(ctx context.Context, request int, buffer *[]byte) error {
		broker.Sleep(ctx, time.Until(began.Add(time.Duration(request*batch)*time.Second/time.Duration(rate))))
		*buffer = (*buffer)[:0]
		for range min(batch, count-request*batch) {
			*buffer = appendRecord(*buffer, 0, to, 1, time.Now())
		}
		return b.system.publish(ctx, 0, *buffer)
	})
}

func (b *bench) awaitNeighbour(ctx context.Context, more int) error {
	b.neighbourWants += more
	return b.await(ctx, "the neighbour's deliveries", b.neighbourWants, &b.receiver.counted, nil)
}

func (b *bench) limitRate(ctx context.Context) error {
	if _, err := b.asNeighbour(ctx, http.MethodPatch, "/channels/{channel}", `{"config":{"rate_limit":1}}`); err != nil {
		return err
	}
	b.neighbourWants += b.neighbourSize
	return b.publishToNeighbour(ctx, b.neighbourSize, unpaced)
}

// unpaced is a rate that no installation reaches.
const unpaced = 10_000_000

// addBacklog keeps the neighbour matching, as often as the others together.
func (b *bench) addBacklog(ctx context.Context) error {
	b.neighbourWants += b.deliveries
	return b.publishToNeighbour(ctx, b.deliveries, cmp.Or(b.rate, unpaced))
}

func (b *bench) liftRate(ctx context.Context) error {
	if _, err := b.asNeighbour(ctx, http.MethodPatch, "/channels/{channel}", `{"config":{"rate_limit":null}}`); err != nil {
		return err
	}
	return b.awaitNeighbour(ctx, 0)
}

// addSubscriptions also gives the neighbour a transaction that waits, so that each head has to consider them.
func (b *bench) addSubscriptions(ctx context.Context) error {
	err := each(ctx, 8, b.neighbourSize-1, func(ctx context.Context, i int, _ *[]byte) error {
		_, err := b.asNeighbour(
			ctx,
			http.MethodPost,
			"/subscriptions",
			fmt.Sprintf(`{"channel_id":"{channel}","trigger":{"kind":"block","after_blocks":%d}}`, 1+i%1000),
		)
		return err
	})
	return cmp.Or(err, b.publishToNeighbour(ctx, 1, unpaced))
}

func (b *bench) addChannels(ctx context.Context) error {
	return each(ctx, 8, b.neighbourSize-1, func(ctx context.Context, _ int, _ *[]byte) error {
		channel, err := b.asNeighbour(
			ctx,
			http.MethodPost,
			"/channels",
			fmt.Sprintf(`{"config":{"url":%q}}`, b.receiver.urlOf(b.neighbourIndex())),
		)
		if err == nil {
			_, err = b.asNeighbour(
				ctx,
				http.MethodPost,
				"/subscriptions",
				fmt.Sprintf(`{"channel_id":%q,"trigger":{"kind":"block"}}`, channel.Item.ID),
			)
		}
		return err
	})
}

func (b *bench) fanOut(ctx context.Context) error {
	return cmp.Or(b.publishToNeighbour(ctx, 1, unpaced), b.awaitNeighbour(ctx, b.neighbourSize))
}

func (b *bench) deliverToNeighbour(ctx context.Context) error {
	return cmp.Or(b.publishToNeighbour(ctx, b.neighbourSize, unpaced), b.awaitNeighbour(ctx, b.neighbourSize))
}

func (b *bench) replay(ctx context.Context) error {
	answer, err := b.asNeighbour(ctx, http.MethodPost, "/channels/{channel}/actions/replay", `{"status":"delivered"}`)
	if err != nil {
		return err
	}
	return b.awaitNeighbour(ctx, answer.Accepted)
}

// step runs one of the neighbour's steps, if it has it.
func (b *bench) step(ctx context.Context, do func(*bench, context.Context) error) error {
	if do == nil {
		return nil
	}
	return do(b, ctx)
}
