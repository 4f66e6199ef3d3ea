package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// AwaitIngest waits until a producer has applied the chain's records that were accepted so far.
func (b *Broker) AwaitIngest(ctx context.Context, chainGID string) error {
	state, err := b.Info(ctx, StreamIngest)
	if err != nil {
		return err
	}
	from := max(state.FirstSeq, 1)
	waits := NewBackOff(2*time.Millisecond, 50*time.Millisecond)
	for {
		oldest, err := b.Stream(StreamIngest).GetMsg(ctx, from, jetstream.WithGetMsgSubject(PrefixIngestChain+chainGID))
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound):
			return nil
		case err != nil:
			return err
		case oldest.Sequence > state.LastSeq:
			return nil
		case !Sleep(ctx, waits.NextBackOff()):
			return fmt.Errorf("the producer is behind: %w", ctx.Err())
		}
		from = oldest.Sequence
	}
}
