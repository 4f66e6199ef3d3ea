package integrity

import (
	"context"
	"slices"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/layout"
)

// CheckWhole is the check of a start, for an installation that Attach found and whose upgrade has not begun. The
// upgrade's own messages would hide a loss.
func CheckWhole(ctx context.Context, b *broker.Broker) error {
	if err := layout.CheckComplete(ctx, b); broker.IsPermanent(err) && b.Config.AcceptLoss {
		b.Config.Logger.Error("going on without what is lost", "loss", err)
		return nil
	} else if err != nil {
		return err
	}
	extent, err := CheckExtent(ctx, b)
	if err != nil {
		return err
	}
	var unreadable []string
	// An embedded broker's files have been read already.
	if b.Config.URL != "" && !b.Config.AcceptLoss {
		unreadable, err = ReadSmallStreams(ctx, b)
	}
	if err != nil {
		return err
	}
	return Accept(b, slices.Concat(extent.Losses, unreadable)...)
}
