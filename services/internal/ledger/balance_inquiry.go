package ledger

import "math/big"

const (
	// MaxInquiryBlocks is how far back a difference may have a rescan go.
	MaxInquiryBlocks = 1000
	// unreliableAfter is how many unexplained differences show that a token's transfers don't add up to its balances.
	unreliableAfter = 3
)

// InquiryStage is how far a difference has been followed up. Its values are stored.
type InquiryStage int

// The stages. A balance that agrees again, or is accepted, goes back to the first.
const (
	InquiryNone InquiryStage = iota
	// InquiryOpen waits for a rescan to be started.
	InquiryOpen
	InquiryRescanning
	// InquiryReported is final, so a token that rebases costs one rescan and one event.
	InquiryReported
)

// Inquiry is the search for the cause of a difference.
type Inquiry struct {
	Stage InquiryStage
	// The rest is set once the search has begun. The cause lies within these heights.
	FromHeight, ToHeight int64
	RescanID             string
	// Unexplained is the difference at ToHeight. Later readings leave it alone, since the rescan can't explain those.
	Unexplained *big.Int
}

// Suspects returns the blocks that may hold the cause of a difference: from the last that agreed, or else from the first
// that came after the address was tracked. isWorthRescan is false if those are too many, or if the difference is older.
func (b *Balance) Suspects(trackedHeight int64) (from, to int64, isWorthRescan bool) {
	from = b.AgreedHeight
	if from == NoHeight {
		from = trackedHeight
	}
	// What an accepted block brought is in the accepted figure, and never a deposit.
	from = max(from, b.AcceptedHeight+1)
	to = b.Checked.Height
	return min(from, to), to, from <= to && to-from <= MaxInquiryBlocks
}

// IsUnreliable reports whether so many of a project's balances in an asset stand unexplained that no more are worth a
// rescan. A listed asset is known to be sound, and its differences are those of wallets older than their tracking.
func IsUnreliable(isListed bool, reported int64) bool {
	return !isListed && reported >= unreliableAfter
}

// BeginRescan notes that a rescan looks for the cause of the difference that the balance had when that was planned.
func (b *Balance) BeginRescan(id string, from int64, planned Balance) {
	if b.Checked.Height == planned.Checked.Height {
		// A movement may have explained a part of it since.
		planned = *b
	}
	b.Inquiry = Inquiry{
		Stage: InquiryRescanning, FromHeight: from, ToHeight: planned.Checked.Height, RescanID: id, Unexplained: planned.Difference,
	}
}

// EndRescan reports whether the difference must now be reported. If the rescan has explained it, and a later reading
// differs all the same, that one gets an inquiry of its own.
func (b *Balance) EndRescan() (mustReport bool) {
	if b.Inquiry.Unexplained.Sign() == 0 {
		b.AgreedHeight = b.Inquiry.ToHeight
		b.Inquiry = Inquiry{Stage: InquiryOpen}
		return false
	}
	b.GiveUp(b.Inquiry.FromHeight)
	return true
}

// GiveUp ends the inquiry into a difference that arose from a height on.
func (b *Balance) GiveUp(from int64) {
	b.Inquiry = Inquiry{Stage: InquiryReported, FromHeight: from, ToHeight: b.Checked.Height}
}
