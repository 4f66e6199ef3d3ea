package lease

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// Hold takes a lease and renews it. release fails if it may have lapsed meanwhile, and may be called again.
func Hold(ctx context.Context, b *broker.Broker, key string) (release func() error, err error) {
	leases := b.Bucket(broker.BucketLeases)
	id := []byte(b.Config.Process.ID)
	renewed := time.Now()
	revision, err := leases.Create(ctx, key, id)
	if err != nil {
		return nil, err
	}
	holding, stop := context.WithCancel(ctx)
	ended := make(chan struct{})
	var lapse error
	go func() {
		defer close(ended)
		for lapse == nil && broker.Sleep(holding, broker.LeaseTTL/6) {
			began := time.Now()
			revision, lapse = leases.Update(broker.HideDeadline(ctx), key, id, revision)
			if lapse == nil {
				renewed = began
			}
		}
		if lapse == nil && time.Since(renewed) > broker.LeaseTTL {
			lapse = context.DeadlineExceeded
		}
		if lapse == nil {
			// If this fails, the lease expires.
			_ = leases.Delete(context.WithoutCancel(broker.HideDeadline(ctx)), key, jetstream.LastRevision(revision))
		}
	}()
	return func() error {
		stop()
		<-ended
		return lapse
	}, nil
}
