package producer

import (
	"context"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// firing is what has happened to a tracked transaction in one step. Its record has been parsed if a subscription may
// want one of the moments.
type firing struct {
	*reported
	moments []match.Moment
	// at is when the record that caused it was stored.
	at int64
	// headAt is the block time of the head that caused it, or 0.
	headAt int64
	// isNew says that it has just been reported, and isVerdict that its block's state has changed.
	isNew, isVerdict bool
	// drop is set if it has left the mempool with no block.
	drop *record.Drop
	// minedAs is set if it was mined with none of the owners' activity. That record is sent, and has a firing of its own.
	minedAs *reported
	// offeredAt is the moment at which its deposits were last offered.
	offeredAt match.Moment
}

// selection is the subscriptions of one project that a moment notifies.
type selection struct {
	moment        match.Moment
	subscriptions []*catalog.Subscription
}

// fire publishes each owner's fact, and then its notifications.
func (a *chainApplier) fire(ctx context.Context, f firing) error {
	for _, owner := range f.GetOwners() {
		index := a.rules.Index(owner.GetProjectId())
		var own []record.Own
		if slices.ContainsFunc(f.moments, index.Wants) {
			own = a.ownEntries(owner, f.tx)
		}
		var selections []selection
		var offers []*pb.DepositOffer
		var skips []*pb.Skip
		for _, moment := range f.moments {
			selected, skipped := index.Select(f.tx, own, moment)
			if len(selected) > 0 {
				selections = append(selections, selection{moment, selected})
			}
			offered, unoffered := index.Offers(f.tx, own, moment)
			if len(offered) > 0 {
				offers = offered
				f.offeredAt = moment
			}
			for _, skip := range append(skipped, unoffered...) {
				skips = append(skips, &pb.Skip{SubscriptionId: skip.SubscriptionID, Reason: skip.Reason, Detail: skip.Detail})
			}
		}
		if f.minedAs == nil && (f.isNew || f.isVerdict || len(selections)+len(offers)+len(skips) > 0) {
			if err := a.publishFact(ctx, f, owner, skips, offers); err != nil {
				return err
			}
		}
		for _, selected := range selections {
			if err := a.notify(ctx, f, owner.GetProjectId(), own, selected); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *chainApplier) notify(ctx context.Context, f firing, projectID string, own []record.Own, s selection) error {
	shown := f.reported
	if f.minedAs != nil {
		shown, own = f.minedAs, nil
	}
	body, err := a.bodyOf(ctx, shown, own)
	if err != nil {
		return err
	}
	n := news{projectID: projectID, at: f.at, body: body, knownSince: f.GetKnownSince(), trace: a.traceOf(f, s.moment)}
	notice := s.moment.Notice
	for _, subscription := range s.subscriptions {
		content := &pb.TransactionContent{
			SubscriptionId: subscription.ID, V1Event: subscription.Trigger.V1Event(),
			ChainGid: a.gid, Txid: f.GetTxid(), IsRescan: f.GetIsRescan(), DueBlockAt: f.dueBlockAt(s.moment),
			Notice: notice.Kind, State: notice.State, Reason: notice.Reason, ReplacedBy: notice.ReplacedBy,
		}
		n.recipients = append(n.recipients, recipient{
			s.moment.EventID(subscription.ID, a.gid, f.GetTxid()),
			&pb.Notification{ChannelId: subscription.ChannelID, Content: &pb.Notification_Transaction{Transaction: content}},
		})
	}
	return a.out.tell(ctx, n)
}

// bodyOf cuts a project's view from a record. A view with very many cuts or labels becomes a record of its own.
func (a *chainApplier) bodyOf(ctx context.Context, r *reported, own []record.Own) (body *batch.Body, err error) {
	body = r.tx.Body(own, a.chain.Reference())
	if body.OwnSize() <= batch.MaxOwnSize {
		body.Record, err = a.recordOf(ctx, r)
		return body, err
	}
	whole, err := a.out.newRecord(ctx, body.Bytes(r.tx.Raw))
	return &batch.Body{Record: whole}, err
}
