package producer

import (
	"context"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/record"
)

// trackAndMove is track for a transaction that has just come. It first moves the window of each extended key whose
// addresses the transaction uses, so the next record is matched against the new ones. So is this one, since it may pay
// both the last address in a window and one beyond.
func (a *chainApplier) trackAndMove(ctx context.Context, tx *record.Transaction, owners []*pb.Owner) ([]*pb.Owner, error) {
	for {
		found := a.track(tx, owners)
		again := false
		for _, used := range a.derived {
			err := a.Broker.Retry(ctx, "move an extended key's window", func() error {
				moved, err := a.Catalog.UseXpubAddress(ctx, used.XpubID, used.Path)
				again = again || moved
				a.recent.isStale = a.recent.isStale || moved
				return err
			})
			if broker.IsPermanent(err) {
				// One damaged key must not stop the chain for everyone.
				a.Logger.Error("an extended key's window is stuck", "project_id", used.ProjectID, "error", err)
			} else if err != nil {
				return nil, err
			}
		}
		if !again {
			return found, nil
		}
	}
}
