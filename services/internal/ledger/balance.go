package ledger

import (
	"math/big"
	"time"
)

// NoHeight stands for a block that there is none of. It is below every height.
const NoHeight = -1

// BalanceStatus is what the last look-up made of a balance.
type BalanceStatus string

// The statuses of a balance.
const (
	BalanceUnchecked   BalanceStatus = "unchecked"
	BalanceAgrees      BalanceStatus = "agrees"
	BalanceDiffers     BalanceStatus = "differs"
	BalanceUnsupported BalanceStatus = "unsupported"
)

// BalanceStatuses lists them all.
var BalanceStatuses = []BalanceStatus{BalanceUnchecked, BalanceAgrees, BalanceDiffers, BalanceUnsupported}

// Reading is what a node said that a balance was after a block.
type Reading struct {
	Height int64
	Hash   string
	Amount *big.Int
	At     time.Time
}

// Balance is what one address holds of one asset, and what the chain has said to that. Its methods replace its numbers
// and never change one, so a copy is a snapshot.
type Balance struct {
	// Amount is the last accepted figure plus every movement above AcceptedHeight, confirmed or not.
	Amount         *big.Int
	AcceptedHeight int64
	// No movement is above LastHeight.
	LastHeight int64
	// DueHeight is the lowest block in which it has moved since it was last looked up.
	DueHeight int64

	Status BalanceStatus
	// Checked is the latest reading, and Difference is its amount less ours at its block.
	Checked      Reading
	Difference   *big.Int
	AgreedHeight int64
	Inquiry      Inquiry
}

// NewBalance returns the balance of an address that has no entries.
func NewBalance() Balance {
	return Balance{
		Amount: new(big.Int), AcceptedHeight: NoHeight, LastHeight: NoHeight, DueHeight: NoHeight, AgreedHeight: NoHeight,
		Status: BalanceUnchecked, Checked: Reading{Height: NoHeight}, Difference: new(big.Int),
	}
}

// Move adds what a transaction in a block changed, and reports whether that counts. It doesn't if an accepted figure
// has it already.
func (b *Balance) Move(height int64, delta *big.Int) bool {
	if height <= b.AcceptedHeight {
		return false
	}
	b.Amount = new(big.Int).Add(b.Amount, delta)
	b.LastHeight = max(b.LastHeight, height)
	b.makeDue(height)
	if b.Inquiry.Stage == InquiryRescanning && height <= b.Inquiry.ToHeight {
		b.Inquiry.Unexplained = new(big.Int).Sub(b.Inquiry.Unexplained, delta)
	}
	if height > b.Checked.Height {
		return true
	}
	b.Difference = new(big.Int).Sub(b.Difference, delta)
	switch {
	case b.Difference.Sign() == 0:
		b.agree()
	case b.Status == BalanceAgrees:
		// A reorganisation may have brought the movement, and taken the checked block. Only the node can tell.
		b.Status = BalanceUnchecked
	}
	return true
}

// TakeBack undoes a movement whose block has left the chain, as Move reports.
func (b *Balance) TakeBack(height int64, delta *big.Int) bool {
	if height <= b.Checked.Height {
		b.Orphan(height)
	}
	return b.Move(height, new(big.Int).Neg(delta))
}

// Orphan forgets the reading, because the blocks from a height up to its own have left the chain.
func (b *Balance) Orphan(height int64) {
	b.Status = BalanceUnchecked
	b.Checked = Reading{Height: NoHeight}
	b.Difference = new(big.Int)
	b.AgreedHeight = min(b.AgreedHeight, height-1)
	b.makeDue(height)
	if b.Inquiry.Stage != InquiryReported {
		b.Inquiry = Inquiry{}
	}
}

func (b *Balance) makeDue(height int64) {
	if b.DueHeight == NoHeight || height < b.DueHeight {
		b.DueHeight = height
	}
}

// Compare holds a reading at a confirmed block against ours at that block, and reports whether they differ. movedNext is
// the lowest block above it that has a movement. A reading from before the last one changes nothing.
func (b *Balance) Compare(r Reading, ours *big.Int, movedNext int64) (differs bool) {
	difference := new(big.Int).Sub(r.Amount, ours)
	differs = difference.Sign() != 0
	if r.Height < max(b.Checked.Height, b.AcceptedHeight) {
		return differs
	}
	b.Checked = r
	b.Difference = difference
	b.DueHeight = movedNext
	if !differs {
		b.agree()
		return false
	}
	b.Status = BalanceDiffers
	if b.Inquiry.Stage == InquiryNone {
		b.Inquiry.Stage = InquiryOpen
	}
	return true
}

func (b *Balance) agree() {
	b.Status = BalanceAgrees
	b.AgreedHeight = b.Checked.Height
	b.Inquiry = Inquiry{}
}

// MarkUnsupported notes that the node can't give the balance. That hides no difference.
func (b *Balance) MarkUnsupported() {
	if b.Status != BalanceDiffers {
		b.Status = BalanceUnsupported
	}
}

// Accept takes the node's figure at the checked block as the new start of a balance that differs. It returns by how much
// that changes the balance.
func (b *Balance) Accept() *big.Int {
	change := b.Difference
	b.Amount = new(big.Int).Add(b.Amount, change)
	b.AcceptedHeight = b.Checked.Height
	b.Difference = new(big.Int)
	b.agree()
	return change
}
