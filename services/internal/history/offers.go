package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// A row keeps the producer's offers of its deposits, each with what its subscription was last told. Whenever the two may
// differ, the difference is sent, as a notification that is parked in the same SQL transaction.

type offerName struct{ subscriptionID, address, assetGID string }

func nameOfOffer(o *pb.DepositOffer) offerName {
	return offerName{o.GetSubscriptionId(), o.GetAddress(), o.GetAssetGid()}
}

// mergeOffers adds the facts' offers to the row's, and returns the names of those that came.
func (r *revision) mergeOffers() (came map[offerName]bool) {
	if !slices.ContainsFunc(r.facts, func(f fact) bool { return len(f.GetOffers()) > 0 }) {
		return nil
	}
	places := make(map[offerName]int, len(r.merged.GetOffers()))
	for place, offer := range r.merged.GetOffers() {
		places[nameOfOffer(offer)] = place
	}
	came = map[offerName]bool{}
	for _, f := range r.facts {
		for _, given := range f.GetOffers() {
			// A write that fails is tried again with the same facts.
			offer := proto.CloneOf(given)
			name := nameOfOffer(offer)
			came[name] = true
			place, isKnown := places[name]
			if !isKnown {
				places[name] = len(r.merged.GetOffers())
				r.merged.Offers = append(r.merged.Offers, offer)
				continue
			}
			earlier := r.merged.GetOffers()[place]
			if earlier.GetTold().GetRevision() > offer.GetTold().GetRevision() {
				offer.Told = earlier.GetTold()
			}
			// An edit of the filter must not make what was told look like nothing.
			offer.TakesInternal = offer.GetTakesInternal() || earlier.GetTakesInternal() && isToldOfOnlyInternal(earlier)
			offer.Label = cmp.Or(offer.GetLabel(), earlier.GetLabel())
			r.merged.Offers[place] = offer
		}
	}
	return came
}

func isToldOfOnlyInternal(o *pb.DepositOffer) bool { return o.GetTold().GetAmount() == "0" }

// isSettledByProducer reports whether all of a row's offers came just now, from a producer that saw what the row shows.
func (r *revision) isSettledByProducer(hadOffers bool) bool {
	if hadOffers || len(r.merged.GetNamings()) > 1 || r.merged.GetPaysDeposit() || r.state != txdata.StateConfirmed {
		return false
	}
	return !slices.ContainsFunc(r.facts, func(f fact) bool {
		isShown := f.record.Digest == r.shown().GetRecordDigest() && len(f.GetEntries()) == len(r.merged.GetEntries().GetPlaces())
		return len(f.GetOffers()) > 0 && (!f.GetOffersAreSettled() || !isShown)
	})
}

// tellDeposits makes the webhooks that a settled revision owes to deposit subscriptions.
func (w *factWriter) tellDeposits(ctx context.Context, t *sqldb.Tx, r *revision) error {
	hadOffers := len(r.merged.GetOffers()) > 0
	came := r.mergeOffers()
	hasChanged := r.isNews() || r.shown().GetRecordDigest() != r.wasShown.GetRecordDigest()
	if len(came) == 0 && (!hadOffers || !hasChanged) || r.isSettledByProducer(hadOffers) {
		return nil
	}
	transaction, err := w.shownRecord(ctx, t, r)
	if err != nil {
		return err
	}
	view := txdata.ViewOf(r.ChainGID, r.state, r.merged)
	deposits := ledger.ByHolding(ledger.Deposits(transaction, view))
	for _, offer := range r.merged.GetOffers() {
		isFresh := came[nameOfOffer(offer)]
		if !isFresh && (!hasChanged || !w.reroute(offer)) {
			continue
		}
		for _, notice := range ledger.Tell(offer, transaction, view, deposits[ledger.HoldingOf(offer)]) {
			r.raiseDepositRevision(notice.Deposit.Revision)
			if err := w.addNotice(r, offer, notice); err != nil {
				return err
			}
		}
		// A later change is no rescan's doing.
		offer.IsRescan = false
	}
	return nil
}

// reroute points a stored offer at its subscription's channel of today, and reports whether it still stands. One who was
// told of a deposit must hear of its reversal even if the subscription has been paused or deleted.
func (w *factWriter) reroute(offer *pb.DepositOffer) bool {
	if w.tenants == nil {
		return true
	}
	channelID, isEnabled := w.tenants.RouteOf(offer.GetSubscriptionId())
	offer.ChannelId = cmp.Or(channelID, offer.GetChannelId())
	return isEnabled || offer.GetTold() != nil
}

func (w *factWriter) addNotice(r *revision, offer *pb.DepositOffer, notice ledger.Notice) error {
	id, content, text, err := notice.Notification(offer)
	if err != nil {
		return err
	}
	n := &pb.Notification{
		Id: id.String(), ProjectId: r.ProjectID, ChannelId: offer.GetChannelId(), CreatedAt: time.Now().UnixNano(),
		Content: &pb.Notification_Transaction{Transaction: content},
	}
	trace := r.trace()
	n.Traceparent, n.Tracestate = trace.Parent, trace.State
	content.DueBlockAt = r.latestFact().GetDueBlockAt()
	if trace.IsSampled() {
		// A fact's revision is the time at which the producer decided it.
		n.QueuedAt = r.latestFact().GetRevision()
	}
	w.notices = append(w.notices, &arrival{
		id: n.GetId(), projectID: r.ProjectID, notification: n, transaction: r,
		body:     &body{cut: &pb.Body{}, record: txdata.NewSource(&pb.Record{Data: text})},
		deferred: batch.First(n, nil).Parked(),
	})
	return nil
}
