package recorder

import (
	"context"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// deletedFor outlasts the notifications that were on their way to the queue when their channel was deleted.
const deletedFor = 10 * time.Minute

// forgetDeleted removes the deleted channels of which the history has nothing that must read as cancelled.
func (s *service) forgetDeleted(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if err := s.Broker.Await(ctx, broker.QueueRecordBatches, broker.QueueRecordDeferred); err != nil {
		return err
	}
	var needless []string
	for _, id := range ids {
		channel := s.Catalog.Channels.Get(id)
		if channel == nil || time.Since(channel.UpdatedAt) < min(deletedFor, s.Retention) || s.leadsToOutbound(channel.ProjectID, id) {
			continue
		}
		left, _, err := s.History.Notifications(
			ctx,
			history.Scope{ProjectID: channel.ProjectID},
			history.Filter{ChannelID: id},
			sqldb.Page{Limit: 1},
		)
		if err != nil {
			return err
		}
		if len(left) == 0 {
			needless = append(needless, id)
		}
	}
	return s.Catalog.Channels.Delete(ctx, needless...)
}

func (s *service) leadsToOutbound(projectID, id string) bool {
	next, _ := s.Catalog.Outbound(projectID)
	return s.Catalog.Projects.Get(projectID) != nil && (id == next || id == catalog.OutboundID(projectID))
}
