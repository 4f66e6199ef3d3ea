package node

import (
	"context"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/migrate"
)

const watchEvery = time.Second

// watchStore ends with an error when the process must not go on with its store. A broker that doesn't answer is no such
// reason, and shows in /readyz.
func (n *Node) watchStore(ctx context.Context) error {
	var measured time.Time
	for broker.Sleep(ctx, watchEvery) {
		if err := migrate.Check(ctx, n.store.Broker); broker.IsPermanent(err) {
			return err
		}
		if time.Since(measured) > 15*time.Second && n.store.Broker.Conn.IsConnected() {
			measured = time.Now()
			if err := n.store.Broker.MeasureLimit(ctx); err != nil && ctx.Err() == nil {
				n.Logger.Warn("the broker's storage limit is not known", "error", err)
			}
		}
	}
	return nil
}
