package migrate

import (
	"context"
	"errors"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/lease"
)

const upgradeKey = "upgrade"

// errLocked means that another process is upgrading.
var errLocked = errors.New("another process is upgrading the broker")

// lockUpgrade keeps other processes from upgrading until release is called. That only saves work, so where the
// broker is full, or has lost its leases, the caller goes on without.
func lockUpgrade(ctx context.Context, b *broker.Broker) (release func(), err error) {
	if b.Bucket(broker.BucketLeases) == nil {
		return func() {}, nil
	}
	end, err := lease.Hold(ctx, b, upgradeKey)
	switch {
	case broker.IsConflict(err):
		return nil, errLocked
	case broker.IsFull(err):
		return func() {}, nil
	}
	return func() { _ = end() }, err
}
