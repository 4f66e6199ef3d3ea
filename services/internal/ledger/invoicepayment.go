package ledger

import (
	"cmp"
	"math/big"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/record"
)

const stateMempool = "mempool"

const (
	// maxPayments bounds an invoice's row and events, however much dust a stranger sends to its address.
	maxPayments = 100
	// maxKeptSpends of a payment's inputs are enough to know its replacement, since a wallet bumps a fee by adding some.
	maxKeptSpends = 4
	// maxKeptMemo is in bytes. An invoice's own memo is shorter.
	maxKeptMemo = 1024
)

// Payment is a deposit that belongs to an invoice.
type Payment struct {
	Deposit Deposit       `json:"deposit"`
	Claims  record.Claims `json:"claims,omitzero"`
	// BlockHash is empty in the mempool.
	BlockHash string `json:"block_hash,omitzero"`
	// SeenAt is when it was first in the mempool or in another block, if that is known.
	SeenAt time.Time `json:"seen_at,omitzero"`
	// ReplacedBy is set if it was dropped for another transaction, of which word came at ReplacedAt.
	ReplacedBy string    `json:"replaced_by,omitzero"`
	ReplacedAt time.Time `json:"replaced_at,omitzero"`

	// The invoice sets these three.
	IsOnTime bool `json:"is_on_time,omitzero"`
	WasMined bool `json:"was_mined,omitzero"`
	// IsRewound says that it confirmed its invoice, and now waits again in the same block. Nothing is lost by that.
	IsRewound bool `json:"is_rewound,omitzero"`
}

func (p Payment) countsAsConfirmed() bool { return p.Deposit.State == stateConfirmed || p.IsRewound }

func (p Payment) isInBlock() bool {
	return p.Deposit.State == stateIncluded || p.Deposit.State == stateConfirmed
}

func (p Payment) amount() *big.Int { return BaseUnits(p.Deposit.Amount.Base) }

func (p Payment) standsAs(other Payment) bool {
	a, b := &p.Deposit, &other.Deposit
	isSameBlock := a.BlockHeight == nil && b.BlockHeight == nil ||
		a.BlockHeight != nil && b.BlockHeight != nil && *a.BlockHeight == *b.BlockHeight
	return isSameBlock && a.State == b.State && a.Amount == b.Amount
}

// replaces reports whether the payment takes the place of another. Rivals replace each other.
func (p Payment) replaces(other Payment) bool {
	return p.Deposit.Txid != other.Deposit.Txid && (other.ReplacedBy == p.Deposit.Txid || p.Claims.Overlaps(other.Claims))
}

// Totals sums up payments. Its amounts are in base units.
type Totals struct {
	Count     int    `json:"count,omitzero"`
	Received  string `json:"received,omitzero"`
	Confirmed string `json:"confirmed,omitzero"`
	Late      string `json:"late,omitzero"`
}

// add counts a payment in, or with a sign of -1 out again.
func (t Totals) add(p Payment, sign int) Totals {
	plus := func(sum string) string {
		amount := new(big.Int).Mul(p.amount(), big.NewInt(int64(sign)))
		return amount.Add(amount, BaseUnits(sum)).String()
	}
	t.Count += sign
	switch {
	case !p.isInBlock():
	case !p.IsOnTime:
		t.Late = plus(t.Late)
	case p.countsAsConfirmed():
		t.Received = plus(t.Received)
		t.Confirmed = plus(t.Confirmed)
	default:
		t.Received = plus(t.Received)
	}
	return t
}

func (s *InvoiceState) find(depositKey string) int {
	return slices.IndexFunc(s.Payments, func(p Payment) bool { return p.Deposit.Key == depositKey })
}

// Keeps reports whether a deposit that the invoice has taken is still its own. One that it has seen in a block stays,
// whichever block it ends up in, so a reorganisation can't make the same money pay a second invoice.
func (s *InvoiceState) Keeps(d *Deposit) bool {
	place := s.find(d.Key)
	return place >= 0 && (s.Payments[place].WasMined || s.Fits(d))
}

// Take notes where one of the invoice's payments stands now. Settle must follow.
func (s *InvoiceState) Take(p Payment) {
	p.Claims.Spends = p.Claims.Spends[:min(len(p.Claims.Spends), maxKeptSpends)]
	memo := p.Deposit.Memo
	if memo != nil && len(*memo) > maxKeptMemo {
		p.Deposit.Memo = new(string([]rune((*memo)[:maxKeptMemo])))
	}
	place := s.find(p.Deposit.Key)
	if place < 0 {
		place = len(s.Payments)
		s.Payments = append(s.Payments, Payment{})
	}
	was := s.Payments[place]
	if !was.SeenAt.IsZero() && (p.SeenAt.IsZero() || was.SeenAt.Before(p.SeenAt)) {
		p.SeenAt = was.SeenAt
	}
	// A transaction that is only reported again changes nothing.
	if p.standsAs(was) {
		p.Deposit.Revision = was.Deposit.Revision
	}
	p.WasMined = was.WasMined || p.isInBlock()
	p.IsOnTime = s.isOnTime(was, p)
	waitsInSameBlock := p.Deposit.State == stateIncluded && p.BlockHash == was.BlockHash
	p.IsRewound = s.Invoice.Status == InvoiceConfirmed && was.countsAsConfirmed() && waitsInSameBlock
	s.Payments[place] = p
}

// isOnTime judges a payment, given what it was before.
func (s *InvoiceState) isOnTime(was, now Payment) bool {
	switch s.Invoice.Status {
	case InvoiceConfirmed:
		// What confirmed it may lose its block and gain another.
		return was.IsOnTime && was.WasMined
	case InvoiceExpired, InvoiceCancelled:
		// Nothing may add to what it had received, or it would have the money and not say so.
		return was.IsOnTime && was.isInBlock() && now.amount().Cmp(was.amount()) <= 0
	}
	deadline := s.Invoice.ExpiresAt
	return was.IsOnTime || !now.Deposit.CreatedAt.After(deadline) || !now.SeenAt.IsZero() && !now.SeenAt.After(deadline)
}

// passOnTime makes the replacement of a payment that was on time on time too, through any number of fee bumps.
func (s *InvoiceState) passOnTime() {
	for isChanged := true; isChanged; {
		isChanged = false
		for i, p := range s.Payments {
			inherits := func(other Payment) bool { return other.IsOnTime && p.replaces(other) }
			if !p.IsOnTime && slices.ContainsFunc(s.Payments, inherits) {
				s.Payments[i].IsOnTime = true
				isChanged = true
			}
		}
	}
}

// Release forgets a deposit that is not the invoice's after all. Settle must follow.
func (s *InvoiceState) Release(depositKey string) {
	s.Payments = slices.DeleteFunc(s.Payments, func(p Payment) bool { return p.Deposit.Key == depositKey })
}

// Void notes that a payment's transaction now brings nothing, as when it was mined and reverted. Settle must follow.
func (s *InvoiceState) Void(depositKey, state string) {
	place := s.find(depositKey)
	if place < 0 {
		return
	}
	p := s.Payments[place]
	p.Deposit.State = state
	p.Deposit.Amount = QuantityOf(new(big.Int), p.Deposit.Asset.Decimals)
	s.Take(p)
}

// Shelve gives away the payments that are too many, and keeps their sums. The smallest go, so dust can't hide a real
// payment. The caller stores them, and gives one back by Unshelve before it next changes. Settle must follow.
func (s *InvoiceState) Shelve() (shelved []Payment) {
	if len(s.Payments) <= maxPayments {
		return nil
	}
	bySize := slices.Clone(s.Payments)
	slices.SortStableFunc(bySize, func(a, b Payment) int {
		// Both are digits with no leading zero.
		x, y := a.Deposit.Amount.Base, b.Deposit.Amount.Base
		return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	})
	shelved = bySize[:len(bySize)-maxPayments]
	isShelved := map[string]bool{}
	for _, p := range shelved {
		isShelved[p.Deposit.Key] = true
		s.Shelved = s.Shelved.add(p, +1)
	}
	s.Payments = slices.DeleteFunc(s.Payments, func(p Payment) bool { return isShelved[p.Deposit.Key] })
	return shelved
}

// Unshelve takes back a payment that Shelve gave away.
func (s *InvoiceState) Unshelve(p Payment) {
	s.Shelved = s.Shelved.add(p, -1)
	s.Payments = append(s.Payments, p)
}
