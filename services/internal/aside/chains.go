package aside

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// Chains knows which chains have records set aside. It reads the stream again only when that has changed.
type Chains struct {
	messages, lastSequence uint64
	latest                 map[string]time.Time
}

// Latest returns, by chain, when the newest of its records that are still aside was put there.
func (c *Chains) Latest(ctx context.Context, b *broker.Broker) (map[string]time.Time, error) {
	state, err := b.Info(ctx, broker.StreamAside)
	if err != nil || state.Msgs == c.messages && state.LastSeq == c.lastSequence {
		return c.latest, err
	}
	latest := map[string]time.Time{}
	err = b.ReplayHeaders(ctx, broker.StreamAside, broker.SubjectAside, func(msg *jetstream.RawStreamMsg) error {
		// The recorder sets a batch that it can't store aside as a deferred one.
		for _, prefix := range []string{broker.PrefixIngestChain, broker.PrefixDeferred} {
			gid, isOfChain := strings.CutPrefix(Subject(msg), prefix)
			if isOfChain {
				latest[gid] = msg.Time
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	*c = Chains{state.Msgs, state.LastSeq, latest}
	return latest, nil
}

// HadAny reports whether anything had ever been set aside at the last call of Latest.
func (c *Chains) HadAny() bool { return c.lastSequence > 0 }
