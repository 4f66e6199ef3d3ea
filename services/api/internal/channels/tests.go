package channels

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// samples holds a made-up deposit for each family, with $NOW for its time.
//
//go:embed samples/*.json
var samples embed.FS

func (a *API) test(ctx context.Context, call *rest.Call, in model.TestInput) (answer model.QueuedNotification, err error) {
	channel, err := Find(a.Catalog, call.ProjectID, call.Path("id"))
	if err != nil {
		return answer, err
	}
	content, body, err := a.sample(cmp.Or(in.Family, family.EVM), call.Now)
	if err != nil {
		return answer, err
	}
	n := &pb.Notification{Content: &pb.Notification_Transaction{Transaction: content}}
	return model.QueuedNotification{NotificationID: call.Operation.ID}, a.sendTest(ctx, call, channel, n, body)
}

func (a *API) testOutbound(ctx context.Context, call *rest.Call, _ rest.None) (answer model.QueuedDelivery, err error) {
	endpoint, err := FindOutbound(a.Catalog, call.ProjectID)
	if err != nil {
		return answer, err
	}
	content, body, err := events.Test(call.ProjectID, call.Now).Content()
	if err != nil {
		return answer, err
	}
	n := &pb.Notification{Content: &pb.Notification_Event{Event: content}}
	return model.QueuedDelivery{ID: call.Operation.ID}, a.sendTest(ctx, call, endpoint, n, body)
}

// sendTest queues a notification that has only its content. Its id is the operation's, so a repeat queues no second one.
func (a *API) sendTest(ctx context.Context, call *rest.Call, channel *catalog.Channel, n *pb.Notification, body []byte) error {
	req := call.Request
	span := telemetry.Extract(req.Header.Get("Traceparent"), req.Header.Get("Tracestate")).
		Start(req.Method+" "+req.Pattern, trace.SpanKindServer, call.Now)
	defer span.End()
	n.Id = call.Operation.ID
	n.ProjectId = call.ProjectID
	n.ChannelId = channel.ID
	n.IsTest = true
	n.CreatedAt = call.Now.UnixNano()
	n.Traceparent = span.Trace.Parent
	n.Tracestate = span.Trace.State
	span.SetAttributes(telemetry.Project.String(n.ProjectId), telemetry.Channel.String(n.ChannelId), telemetry.EventID.String(n.Id))
	test := batch.Pack([]batch.Delivery{batch.First(n, batch.Whole(body))})[0]
	test.CatalogRevision = a.Catalog.Revision()
	message := broker.BatchMessage(broker.PrefixFirst+broker.PartitionTests, test)
	message.ID = n.GetId()
	return a.Broker.Publish(ctx, message)
}

// sample shows a family's sample as the project of its recipient would see it.
func (a *API) sample(name string, now time.Time) (_ *pb.TransactionContent, body []byte, err error) {
	text, err := samples.ReadFile("samples/" + name + ".json")
	if err != nil {
		return nil, nil, err
	}
	tx, err := record.ParseTransaction([]byte(strings.ReplaceAll(string(text), "$NOW", now.Format(time.RFC3339))))
	if err != nil {
		return nil, nil, fmt.Errorf("read the %s sample: %w", name, err)
	}
	own := []record.Own{{Index: 0, Label: "Test address"}}
	body = tx.Body(own, a.Catalog.Blockchains.Get(tx.ChainGID).Reference()).Bytes(tx.Raw)
	v1Event := catalog.Trigger{Kind: catalog.TriggerBlock}.V1Event()
	return &pb.TransactionContent{ChainGid: tx.ChainGID, Txid: tx.Txid, V1Event: v1Event}, body, nil
}
