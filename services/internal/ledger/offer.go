package ledger

import (
	"math/big"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/chainbell/chainbell/internal/gains"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/internal/record"
)

// The events of the deposit trigger.
const (
	DepositConfirmed = "deposit.confirmed"
	DepositReversed  = "deposit.reversed"
)

// The states of a deposit that these rules turn on.
const (
	stateIncluded  = "included"
	stateConfirmed = "confirmed"
	stateOrphaned  = "orphaned"
	stateReversed  = "reversed"
)

// Notice is one webhook about a deposit.
type Notice struct {
	Event   string
	Deposit Deposit
}

// HoldingOf is the holding that an offer is about.
func HoldingOf(o *pb.DepositOffer) gains.Holding {
	return gains.Holding{Address: o.GetAddress(), AssetGID: o.GetAssetGid()}
}

// Refusal names the part of an offer's filter that keeps a deposit from being sent, or is "". d may be nil.
func Refusal(o *pb.DepositOffer, d *Deposit) string {
	switch {
	case d == nil:
		return "no_deposit"
	case d.Amount.IsNothing() && !o.GetTakesInternal():
		return "internal"
	case d.Amount.IsNothing() && d.InternalAmount.AtLeast(o.GetMinAmount()):
		return ""
	case d.Amount.IsNothing() || !d.Amount.AtLeast(o.GetMinAmount()):
		return "min_amount"
	}
	return ""
}

// Tell returns the webhooks that take a subscription from what it was last told of a deposit to what is so now, and
// notes them in the offer. d is nil if the holding has no deposit in the transaction.
func Tell(o *pb.DepositOffer, tx *record.Transaction, v View, d *Deposit) (notices []Notice) {
	block := xxhash.Sum64String(tx.Block.Hash)
	send := func(event string, d Deposit) {
		d.Label = o.GetLabel()
		d.Revision = max(v.Revision, o.GetTold().GetRevision()+1)
		o.Told = &pb.DepositTold{
			Revision: d.Revision, IsReversed: event == DepositReversed, Block: block, BlockHeight: tx.Block.Height,
			Amount: d.Amount.Base, InternalAmount: d.InternalAmount.Base,
		}
		notices = append(notices, Notice{event, d})
	}
	// One who has been told hears of every change, whatever the minimum.
	exists := d != nil && (!d.Amount.IsNothing() || o.GetTakesInternal())
	told := o.GetTold()
	if told != nil && !told.GetIsReversed() {
		// A rewind takes a block back to included, and loses nothing.
		keepsBlock := told.GetBlock() == block && (v.State == stateConfirmed || v.State == stateIncluded)
		switch {
		case !keepsBlock:
			send(DepositReversed, lost(o, tx, v))
		case !exists:
			nothing := Describe(tx, v, gains.Gain{Holding: HoldingOf(o), Outside: new(big.Int), Internal: new(big.Int)})
			nothing.State = stateReversed
			send(DepositReversed, nothing)
		case told.GetAmount() == d.Amount.Base && (!d.Amount.IsNothing() || told.GetInternalAmount() == d.InternalAmount.Base):
			return nil
		}
	}
	if v.State == stateConfirmed && exists && (told != nil || Refusal(o, d) == "") {
		send(DepositConfirmed, *d)
	}
	return notices
}

// lost is a deposit as it was last told, now that its block is gone.
func lost(o *pb.DepositOffer, tx *record.Transaction, v View) Deposit {
	gain := gains.Gain{Holding: HoldingOf(o), Outside: new(big.Int), Internal: new(big.Int)}
	gain.Outside.SetString(o.GetTold().GetAmount(), 10)
	gain.Internal.SetString(o.GetTold().GetInternalAmount(), 10)
	d := Describe(tx, v, gain)
	d.State = stateOrphaned
	d.BlockHeight = new(o.GetTold().GetBlockHeight())
	return d
}

// Notification returns a notice's id and content for the offer's subscription, and its body.
func (n Notice) Notification(o *pb.DepositOffer) (id uuid.UUID, content *pb.TransactionContent, body []byte, err error) {
	d := n.Deposit
	content = &pb.TransactionContent{
		SubscriptionId: o.GetSubscriptionId(), ChainGid: d.ChainGID, Txid: d.Txid, IsRescan: o.GetIsRescan(), DepositEvent: n.Event,
	}
	body, err = json.Marshal(d, jsontext.AllowInvalidUTF8(true))
	return payload.ID(o.GetSubscriptionId(), strconv.FormatInt(d.Revision, 10), d.Key), content, body, err
}
