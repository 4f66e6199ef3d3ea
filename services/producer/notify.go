package producer

import (
	"context"

	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// news is one project's view of a transaction, and the subscriptions that are to hear of it.
type news struct {
	projectID string
	// content lacks only what differs between subscriptions.
	content    *pb.TransactionContent
	recipients []recipient
	// at is when the record that caused it was stored, and knownSince the earliest that it can have been told before.
	at, knownSince int64
	trace          telemetry.Trace
}

// recipient is a subscription, with the id of its notification.
type recipient struct {
	*catalog.Subscription
	eventID string
}

// tell queues a notification for each recipient.
func (o *outbox) tell(ctx context.Context, n news) error {
	for _, r := range n.recipients {
		content := proto.CloneOf(n.content)
		content.SubscriptionId, content.V1Event = r.ID, r.Trigger.V1Event()
		err := o.add(ctx, &pb.Notification{
			Id: r.eventID, ProjectId: n.projectID, ChannelId: r.ChannelID, CreatedAt: n.at,
			Content: &pb.Notification_Transaction{Transaction: content},
		}, n.trace, n.knownSince)
		if err != nil {
			return err
		}
	}
	return nil
}
