package producer

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/chainbell/chainbell/internal/gains"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/internal/telemetry"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// A deposit's webhooks depend on what each subscription was told before, which only the history remembers for good. So
// the producer offers each deposit to the subscriptions that match, in the transaction's fact, and the history sends
// what is due. The usual deposit can't have been told before: the producer sends that one itself, so that it needs no
// database, and its offer says so.

const (
	// directOffers is the most that the producer sends itself of one project's transaction, and directRecord the largest
	// record for which it does. So the webhooks always fit in one batch with their fact.
	directOffers = 16
	directRecord = 32 << 10
	// offersPerFact keeps a fact within a batch, whatever its labels.
	offersPerFact = 256
)

type depositsByHolding = map[gains.Holding]*ledger.Deposit

// publishOffers publishes a fact with its offers, and with the webhooks that are sure to be the first of their deposits.
func (a *chainApplier) publishOffers(ctx context.Context, f firing, owner *pb.Owner, s statement, offers []*pb.DepositOffer) error {
	view := ledger.View{ChainGID: a.gid, State: "confirmed", Revision: ledger.Revision(s.GetRevision()), Places: owner.GetEntries()}
	deposits := ledger.ByHolding(ledger.Deposits(f.tx, view))
	s.Skips = append(s.Skips, refusals(offers, deposits)...)
	for _, offer := range offers {
		offer.IsRescan = f.GetIsRescan()
	}
	if a.isFirstOffer(f, offers) {
		deliveries, err := a.tellDirectly(f, s, view, offers, deposits)
		if err != nil {
			return err
		}
		s.Offers = offers
		s.OffersAreSettled = true
		return a.out.transaction(ctx, s, deliveries...)
	}
	for some := range slices.Chunk(offers, offersPerFact) {
		part := statement{proto.CloneOf(s.TransactionFact), s.record, s.ruling}
		part.Offers = some
		if err := a.out.transaction(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

// isFirstOffer reports whether nobody can have been told of these deposits, nor worked them out with other addresses.
func (a *chainApplier) isFirstOffer(f firing, offers []*pb.DepositOffer) bool {
	isSmall := len(offers) <= directOffers && len(f.tx.Raw) <= directRecord
	isOnlyReport := f.GetIsFirst() && !a.stored.isRepeated(f.GetTxid())
	if !isSmall || !isOnlyReport || a.out.mayPredateWindow(f.GetKnownSince()) {
		return false
	}
	return !slices.ContainsFunc(offers, func(o *pb.DepositOffer) bool { return a.out.window.knows(a.windowID(f, o)) })
}

// windowID stands for all of one subscription's webhooks of one deposit, whose own ids have their revisions in them.
func (a *chainApplier) windowID(f firing, o *pb.DepositOffer) uuid.UUID {
	return payload.ID(o.GetSubscriptionId(), "deposit", ledger.Key(a.gid, f.GetTxid(), ledger.HoldingOf(o)))
}

// tellDirectly returns the offers' webhooks, and notes them in the offers.
func (a *chainApplier) tellDirectly(
	f firing,
	s statement,
	view ledger.View,
	offers []*pb.DepositOffer,
	deposits depositsByHolding,
) ([]batch.Delivery, error) {
	n := news{projectID: s.GetProjectId(), at: f.at, trace: telemetry.Trace{Parent: s.GetTraceparent(), State: s.GetTracestate()}}
	var deliveries []batch.Delivery
	for _, offer := range offers {
		for _, notice := range ledger.Tell(offer, f.tx, view, deposits[ledger.HoldingOf(offer)]) {
			id, content, text, err := notice.Notification(offer)
			if err != nil {
				return nil, err
			}
			windowID := a.windowID(f, offer)
			content.WindowId = windowID[:]
			content.DueBlockAt = s.GetDueBlockAt()
			notification := &pb.Notification{ChannelId: offer.GetChannelId(), Content: &pb.Notification_Transaction{Transaction: content}}
			a.out.complete(recipient{id, notification}, n, broker.PrefixFirst)
			deliveries = append(deliveries, batch.First(notification, batch.Beside(s.record, text)))
		}
	}
	return deliveries, nil
}

// refusals says why some of the subscriptions that were made offers take none of them.
func refusals(offers []*pb.DepositOffer, deposits depositsByHolding) (skips []*pb.Skip) {
	isDone := map[string]bool{}
	for _, offer := range offers {
		if ledger.Refusal(offer, deposits[ledger.HoldingOf(offer)]) == "" {
			isDone[offer.GetSubscriptionId()] = true
		}
	}
	for _, offer := range offers {
		if isDone[offer.GetSubscriptionId()] || len(skips) == match.MaxSkips {
			continue
		}
		isDone[offer.GetSubscriptionId()] = true
		skip := &pb.Skip{SubscriptionId: offer.GetSubscriptionId(), Reason: ledger.Refusal(offer, deposits[ledger.HoldingOf(offer)])}
		if skip.GetReason() == "min_amount" {
			skip.Detail = offer.GetMinAmount()
		}
		skips = append(skips, skip)
	}
	return skips
}

// hasSameAddresses reports whether each owner of an earlier report has the same addresses in a later one.
func hasSameAddresses(earlier, later *reported) bool {
	now := ownersByProject(later.GetOwners())
	for _, before := range earlier.GetOwners() {
		if earlier.tx == nil && len(before.GetActivity()) != len(before.GetEntries()) {
			return false
		}
		anyLabel := func(string, string) bool { return true }
		if !maps.EqualFunc(labelsByAddress(before, earlier.tx), labelsByAddress(now[before.GetProjectId()], later.tx), anyLabel) {
			return false
		}
	}
	return true
}
