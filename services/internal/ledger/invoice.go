package ledger

import (
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/internal/family"
)

// The statuses of an invoice. The last three are final.
const (
	InvoicePending   = "pending"
	InvoiceUnderpaid = "underpaid"
	InvoicePaid      = "paid"
	InvoiceOverpaid  = "overpaid"
	InvoiceConfirmed = "confirmed"
	InvoiceExpired   = "expired"
	InvoiceCancelled = "cancelled"
)

// MempoolGrace is the longest that a payment which waits for a block keeps its invoice open.
const MempoolGrace = 24 * time.Hour

// Invoice asks for an amount on an address by a time.
type Invoice struct {
	ID              string           `json:"id" doc:"The invoice's id. It is random, and whoever has it can open the payer's page."`
	Status          string           `json:"status" enum:"pending,underpaid,paid,overpaid,confirmed,expired,cancelled" doc:"The last three are final. Deliver the goods on confirmed."`
	IsReversed      bool             `json:"is_reversed" doc:"True while a reorganisation has left a confirmed invoice without its confirmed money."`
	ChainGID        string           `json:"chain_gid" doc:"The asset's chain."`
	Address         string           `json:"address" doc:"Where to pay, in its one form."`
	XpubID          *string          `json:"xpub_id" doc:"The extended key that gave the address, or null."`
	AssetGID        string           `json:"asset_gid" doc:"What to pay in."`
	Amount          string           `json:"amount" doc:"What is asked, in base units."`
	Tolerance       string           `json:"tolerance" doc:"How far short of the amount still covers it."`
	Memo            *string          `json:"memo" doc:"What a payment must carry, in any letter case. With null, any payment counts."`
	Metadata        jsontext.Value   `json:"metadata" doc:"The project's own JSON object, or null."`
	ReceivedAmount  string           `json:"received_amount" doc:"The sum of the deposits that are on time and in a block."`
	LateAmount      string           `json:"late_amount" doc:"The sum of the deposits in a block that came after expires_at or after a final status."`
	Deposits        []InvoiceDeposit `json:"deposits" doc:"Up to 100, oldest first. The amounts count the others too."`
	OmittedDeposits int              `json:"omitted_deposits" doc:"How many more it has."`
	PaymentURL      string           `json:"payment_url" doc:"The payer's page."`
	Revision        int64            `json:"revision" doc:"Rises with every change, also across a restore. Keep the highest."`
	ExpiresAt       time.Time        `json:"expires_at" doc:"The last moment at which a payment is on time."`
	CreatedAt       time.Time        `json:"created_at" doc:"When it was made."`
	UpdatedAt       time.Time        `json:"updated_at" doc:"When it last changed."`
}

// InvoiceDeposit is a deposit that belongs to an invoice.
type InvoiceDeposit struct {
	Deposit
	IsLate bool `json:"is_late" doc:"True if it counts in late_amount, and not in received_amount."`
}

// IsFinal reports whether the status will never change.
func (i Invoice) IsFinal() bool {
	return i.Status == InvoiceConfirmed || i.Status == InvoiceExpired || i.Status == InvoiceCancelled
}

// IsUnpaid reports whether the invoice still waits for money, and so can expire or be cancelled.
func (i Invoice) IsUnpaid() bool { return i.Status == InvoicePending || i.Status == InvoiceUnderpaid }

// MemoForm is the form in which two memos are the same. Phones capitalise what is typed, and copying adds spaces.
func MemoForm(memo *string) string {
	if memo == nil {
		return ""
	}
	return strings.ToLower(strings.TrimSpace(*memo))
}

// InvoiceState is an invoice with all that its status depends on. Its methods do no I/O and read no clock.
type InvoiceState struct {
	// Invoice has no Deposits here. Item adds them.
	Invoice Invoice `json:"invoice"`
	// FromHeight is one above the tip at its creation, or 0 if the chain had none.
	FromHeight uint64 `json:"from_height"`
	// Unproven counts the unread heights just below that tip. They can pay it too, since the tip may be a stray head.
	Unproven uint64 `json:"unproven,omitzero"`
	// Label is the address's at that time.
	Label    string    `json:"label,omitzero"`
	Payments []Payment `json:"payments,omitempty"`
	// Shelved sums up the payments that Shelve has given away.
	Shelved Totals `json:"shelved,omitzero"`
}

// Item is the invoice as the API and events show it.
func (s *InvoiceState) Item() Invoice {
	item := s.Invoice
	item.Deposits = make([]InvoiceDeposit, len(s.Payments))
	for i, p := range s.Payments {
		item.Deposits[i] = InvoiceDeposit{p.Deposit, !p.IsOnTime}
		item.Deposits[i].Label = s.Label
	}
	return item
}

// LatestCreation is the latest that an invoice can have been made if the deposit is to be its payment.
func LatestCreation(d *Deposit) time.Time { return d.CreatedAt.Add(family.ClockOf(d.ChainGID).Error) }

func (s *InvoiceState) lowestHeight() uint64 {
	if s.Unproven == 0 {
		return s.FromHeight
	}
	// The tip's own height is among them.
	return s.FromHeight - 1 - s.Unproven
}

// Fits reports whether a deposit could be a payment of the invoice.
func (s *InvoiceState) Fits(d *Deposit) bool {
	i := &s.Invoice
	switch {
	case d.ChainGID != i.ChainGID || d.Address != i.Address || d.Asset.GID != i.AssetGID || BaseUnits(d.Amount.Base).Sign() <= 0:
		return false
	case i.Memo != nil && MemoForm(i.Memo) != MemoForm(d.Memo):
		return false
	case d.BlockHeight != nil && *d.BlockHeight < s.lowestHeight():
		return false
	}
	return !i.CreatedAt.After(LatestCreation(d))
}

// ChooseInvoice returns the one that a deposit pays, or nil: of those that fit, one that its memo names, and then the newest.
func ChooseInvoice(candidates []*InvoiceState, d *Deposit) (chosen *InvoiceState) {
	for _, s := range candidates {
		switch {
		case !s.Fits(d):
		case chosen == nil:
			chosen = s
		case (s.Invoice.Memo == nil) != (chosen.Invoice.Memo == nil):
			if s.Invoice.Memo != nil {
				chosen = s
			}
		case s.Invoice.CreatedAt.After(chosen.Invoice.CreatedAt):
			chosen = s
		}
	}
	return chosen
}

// Settle works out the amounts and the status from the payments.
func (s *InvoiceState) Settle() {
	i := &s.Invoice
	if !i.IsFinal() {
		s.passOnTime()
	}
	sum := s.Shelved
	for _, p := range s.Payments {
		sum = sum.add(p, +1)
	}
	i.ReceivedAmount = BaseUnits(sum.Received).String()
	i.LateAmount = BaseUnits(sum.Late).String()
	i.OmittedDeposits = s.Shelved.Count

	amount := BaseUnits(i.Amount)
	received := BaseUnits(sum.Received)
	least := new(big.Int).Sub(amount, BaseUnits(i.Tolerance))
	isConfirmed := BaseUnits(sum.Confirmed).Cmp(least) >= 0
	switch {
	case i.IsFinal():
		i.IsReversed = i.Status == InvoiceConfirmed && !isConfirmed
	case isConfirmed:
		i.Status = InvoiceConfirmed
	case received.Cmp(amount) > 0:
		i.Status = InvoiceOverpaid
	case received.Cmp(least) >= 0:
		i.Status = InvoicePaid
	case received.Sign() > 0:
		i.Status = InvoiceUnderpaid
	default:
		i.Status = InvoicePending
	}
}

// Clock is a chain's word that no block still to be confirmed is dated before Time, and that no height from ReadFrom up
// is unread. Whoever uses one must have taken in every payment that was reported before it.
type Clock struct {
	Time     time.Time
	ReadFrom uint64
}

// Deadline is the time that the chain's clock must pass for an unpaid invoice to expire.
func (s *InvoiceState) Deadline() time.Time {
	deadline := s.Invoice.ExpiresAt
	latest := deadline.Add(MempoolGrace)
	for _, p := range s.Payments {
		takesItsPlace := func(other Payment) bool {
			return (other.isInBlock() || other.Deposit.Txid == p.ReplacedBy) && other.replaces(p)
		}
		switch {
		case !p.IsOnTime || p.isInBlock() || slices.ContainsFunc(s.Payments, takesItsPlace):
		case p.Deposit.State == stateMempool:
			return latest
		case p.Deposit.State == stateOrphaned && p.Deposit.CreatedAt.After(deadline):
			// It was seen in time and mined late, and may be mined again while the block that took its place confirms.
			deadline = p.Deposit.CreatedAt
		case p.ReplacedBy != "" && p.ReplacedAt.After(deadline):
			// The replacement may be reported a moment after the drop.
			deadline = p.ReplacedAt
		}
	}
	if deadline.After(latest) {
		return latest
	}
	return deadline
}

// Expire ends an unpaid invoice if the clock proves that nothing more can come on time, and reports whether it did.
func (s *InvoiceState) Expire(clock Clock) bool {
	if !s.Invoice.IsUnpaid() || !clock.Time.After(s.Deadline()) || clock.ReadFrom > s.FromHeight {
		return false
	}
	s.Invoice.Status = InvoiceExpired
	return true
}

// Cancel ends an unpaid invoice, and reports whether the invoice is cancelled now.
func (s *InvoiceState) Cancel() bool {
	if s.Invoice.IsUnpaid() {
		s.Invoice.Status = InvoiceCancelled
	}
	return s.Invoice.Status == InvoiceCancelled
}
