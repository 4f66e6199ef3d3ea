package producer

import (
	"context"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/trace"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/telemetry"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

// A fan-out is a transaction or event with more than fanOutAbove recipients in one project. Of a project's fan-outs in one
// step, directRecipients go straight to the dispatchers. The rest are deferred, so that no other project's notification
// stands behind them.
const fanOutAbove, directRecipients = 16, 1024

var produced = telemetry.Counter("chainbell.notifications.produced", "Notifications offered to the queue, duplicates included.")

// outbox packs a step's facts and notifications into batches, and publishes each as it fills.
type outbox struct {
	*batchLog
	// builders are by the prefix of their kind. Facts go with the first attempts.
	builders map[string]*batch.Builder
	// blocks has the blocks whose fact is in the open batch.
	blocks map[chain.Key]bool
	// fannedOut counts the recipients of each project's fan-outs since the last flush.
	fannedOut map[string]int
}

func (s *service) loadOutbox(ctx context.Context, partition string) (*outbox, error) {
	log, err := s.loadBatchLog(ctx, partition)
	builders := map[string]*batch.Builder{broker.PrefixFirst: {}, broker.PrefixOrdered: {}, broker.PrefixDeferred: {}}
	return &outbox{batchLog: log, builders: builders, blocks: map[chain.Key]bool{}, fannedOut: map[string]int{}}, err
}

// news is something to tell one project: a transaction as it sees it, or one of its events.
type news struct {
	projectID string
	at        int64
	body      *batch.Body
	// knownSince is the earliest time at which the same notifications may have been made already.
	knownSince int64
	trace      telemetry.Trace
	recipients []recipient
	isOrdered  bool
}

// recipient is one notification of some news. It has its content and channel, and the news gives the rest.
type recipient struct {
	id uuid.UUID
	*pb.Notification
}

// tell queues a notification for each recipient that the window doesn't know.
func (o *outbox) tell(ctx context.Context, n news) error {
	produced.Add(ctx, int64(len(n.recipients)))
	mayRepeat := o.mayPredateWindow(n.knownSince)
	for _, r := range n.recipients {
		if !o.window.add(r.id) {
			continue
		}
		prefix := o.kindOf(n)
		d := batch.First(o.complete(r, n, prefix), n.body)
		d.MayRepeat = mayRepeat
		for !o.builders[prefix].Add(d) {
			if err := o.publish(ctx, prefix); err != nil {
				return err
			}
		}
	}
	return nil
}

// kindOf says where the news's next notification goes.
func (o *outbox) kindOf(n news) (prefix string) {
	if n.isOrdered {
		return broker.PrefixOrdered
	}
	if len(n.recipients) > fanOutAbove {
		o.fannedOut[n.projectID]++
		if o.fannedOut[n.projectID] > directRecipients {
			return broker.PrefixDeferred
		}
	}
	return broker.PrefixFirst
}

func (o *outbox) complete(r recipient, n news, prefix string) *pb.Notification {
	r.Id = r.id.String()
	r.ProjectId = n.projectID
	r.CreatedAt = n.at
	now := time.Now()
	span := n.trace.Start("notify", trace.SpanKindProducer, now)
	defer span.End()
	if span.IsRecording() {
		r.QueuedAt = now.UnixNano()
		span.SetAttributes(telemetry.Messaging("send", prefix+o.partition)...)
		span.SetAttributes(telemetry.Notification(r.Notification)...)
	}
	r.Traceparent, r.Tracestate = span.Trace.Parent, span.Trace.State
	return r.Notification
}

// newRecord stores a large record apart, before any batch can name it.
func (o *outbox) newRecord(ctx context.Context, data []byte) (*pb.Record, error) {
	record, parts := batch.NewRecord(data)
	if len(parts) == 0 {
		return record, nil
	}
	return record, o.Broker.PublishWithRetry(ctx, broker.PartMessages(parts)...)
}

// transaction queues a transaction's fact, with its block's if it is in one. The deliveries go in the same batch.
func (o *outbox) transaction(ctx context.Context, s statement, deliveries ...batch.Delivery) error {
	for !o.builders[broker.PrefixFirst].AddTransaction(s.TransactionFact, s.record, deliveries...) {
		if err := o.publish(ctx, broker.PrefixFirst); err != nil {
			return err
		}
	}
	for _, d := range deliveries {
		produced.Add(ctx, 1)
		o.window.add(windowIDOf(d.GetNotification()))
	}
	key := chain.Key{Hash: s.GetBlockHash(), Class: chain.Class(s.GetClass())}
	if key.Hash != "" && !o.blocks[key] {
		o.addBlock(key, s.ruling)
	}
	return nil
}

// block queues a block's fact. With statesAll, it speaks for the block's transactions too.
func (o *outbox) block(ctx context.Context, v chain.Verdict, statesAll bool) error {
	if o.builders[broker.PrefixFirst].IsFull() {
		if err := o.publish(ctx, broker.PrefixFirst); err != nil {
			return err
		}
	}
	fact := o.addBlock(v.Key, v.Ruling)
	if statesAll {
		fact.State = statesInBlock[v.BlockState]
	}
	return nil
}

func (o *outbox) addBlock(key chain.Key, ruling chain.Ruling) *pb.BlockFact {
	fact := &pb.BlockFact{Hash: key.Hash, Class: pb.Class(key.Class), Revision: o.nextRevision()}
	fact.HeadsAbove = &pb.BlockFact_Depth{Depth: uint64(max(ruling.Count, 0))}
	if ruling.Deepens {
		fact.HeadsAbove = &pb.BlockFact_Rank{Rank: ruling.Count}
	}
	o.builders[broker.PrefixFirst].AddBlock(fact)
	o.blocks[key] = true
	return fact
}

func (o *outbox) tip(rank int64) {
	o.builders[broker.PrefixFirst].Facts().Tip = &pb.TipFact{Revision: o.nextRevision(), Rank: rank}
}

// flush publishes everything.
func (o *outbox) flush(ctx context.Context) error {
	clear(o.fannedOut)
	if err := o.publish(ctx, broker.PrefixOrdered); err != nil {
		return err
	}
	return o.publish(ctx, broker.PrefixDeferred)
}

// publish stores the open batch of a kind. The one with the facts always goes first, since a reader of the history must
// never be behind a notification.
func (o *outbox) publish(ctx context.Context, prefix string) error {
	if prefix != broker.PrefixFirst {
		if err := o.publish(ctx, broker.PrefixFirst); err != nil {
			return err
		}
	}
	b := o.builders[prefix].Take()
	if b == nil {
		return nil
	}
	if b.GetFacts() != nil {
		b.Facts.ChainGid = o.partition
		clear(o.blocks)
	}
	if len(b.GetDeliveries()) == 0 {
		prefix = broker.PrefixFacts
	}
	return o.append(ctx, prefix, b)
}
