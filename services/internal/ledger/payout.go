package ledger

import (
	"slices"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/internal/record"
)

// The statuses of a payout. A reorganisation can take any of them back.
const (
	PayoutUnseen    = "unseen"
	PayoutMempool   = "mempool"
	PayoutIncluded  = "included"
	PayoutConfirmed = "confirmed"
	PayoutFailed    = "failed"
	PayoutReplaced  = "replaced"
)

// maxSuccessors bounds the fee bumps that are followed by their drops alone.
const maxSuccessors = 100

// Payout is a transaction that a project has broadcast.
type Payout struct {
	ID          string    `json:"id" doc:"The payout's id."`
	Status      string    `json:"status" enum:"unseen,mempool,included,confirmed,failed,replaced" doc:"unseen: in no block and not in the mempool, though it may yet be mined. failed: confirmed, but reverted. replaced: a rival is confirmed."`
	IsStuck     bool      `json:"is_stuck" doc:"True while it has no block, and no confirmed rival, after stuck_after."`
	ReplacedBy  *string   `json:"replaced_by" doc:"The txid of the confirmed rival, or null."`
	ChainGID    string    `json:"chain_gid" doc:"Its chain."`
	Txid        string    `json:"txid" doc:"Its transaction, in its one form."`
	BlockHeight *uint64   `json:"block_height" doc:"Null while it has no block."`
	Reference   *string   `json:"reference" doc:"The project's own name for it, or null."`
	IsDeposit   bool      `json:"is_deposit" doc:"True if what it pays to the project's own addresses counts as a deposit's amount."`
	StuckAfter  int       `json:"stuck_after" doc:"In seconds from created_at."`
	FromAddress *string   `json:"from_address" doc:"The sender, as given or learnt, or null."`
	Nonce       *uint64   `json:"nonce" doc:"The sender's nonce, as given or learnt, or null."`
	Spends      []string  `json:"spends" doc:"The outputs that it spends, as given or learnt, each as txid:vout."`
	Revision    int64     `json:"revision" doc:"Rises with every change, also across a restore. Keep the highest."`
	CreatedAt   time.Time `json:"created_at" doc:"When it was registered."`
	UpdatedAt   time.Time `json:"updated_at" doc:"When it last changed."`
}

// Sighting is where one of a project's transactions stands.
type Sighting struct {
	Txid        string        `json:"txid"`
	State       string        `json:"state"`
	Failed      bool          `json:"failed,omitzero"`
	BlockHeight uint64        `json:"block_height,omitzero"`
	ReplacedBy  string        `json:"replaced_by,omitzero"`
	Claims      record.Claims `json:"-"`
}

// BareTxid is a txid with no 0x, which some tools write and others don't.
func BareTxid(txid string) string { return strings.TrimPrefix(txid, "0x") }

// PayoutState is a payout with all that its status depends on. Its methods do no I/O and read no clock.
type PayoutState struct {
	Payout Payout `json:"payout"`
	// Own is zero until its transaction has been seen.
	Own Sighting `json:"own,omitzero"`
	// Successors are the bare txids of the transactions that it was dropped for.
	Successors []string `json:"successors,omitempty"`
	// Rivals are the confirmed transactions that rule it out.
	Rivals []string `json:"rivals,omitempty"`
	// IsOverdue is set once stuck_after has passed.
	IsOverdue bool `json:"is_overdue,omitzero"`
}

// Claims are the payout's, as given or learnt.
func (s *PayoutState) Claims() record.Claims {
	claims := record.Claims{Nonce: s.Payout.Nonce, Spends: s.Payout.Spends}
	if s.Payout.FromAddress != nil {
		claims.FromAddress = *s.Payout.FromAddress
	}
	return claims
}

// Observe notes where a transaction stands, if that matters to the payout. Settle must follow.
func (s *PayoutState) Observe(seen Sighting) {
	if BareTxid(seen.Txid) == BareTxid(s.Payout.Txid) {
		s.Own = seen
		s.learn(seen.Claims)
		s.follow(seen.ReplacedBy)
		return
	}
	isSuccessor := slices.Contains(s.Successors, BareTxid(seen.Txid))
	// A successor's successor may spend other outputs than the payout, which could then still be mined.
	if isSuccessor && len(s.Payout.Spends) == 0 {
		s.follow(seen.ReplacedBy)
	}
	isRival := seen.State == stateConfirmed && (isSuccessor || s.Claims().Overlaps(seen.Claims))
	place := slices.Index(s.Rivals, seen.Txid)
	if isRival && place < 0 {
		s.Rivals = append(s.Rivals, seen.Txid)
	} else if !isRival && place >= 0 {
		s.Rivals = slices.Delete(s.Rivals, place, place+1)
	}
}

// learn puts the transaction's own claims in place of what was given, which may have been mistaken.
func (s *PayoutState) learn(claims record.Claims) {
	if len(claims.Names()) == 0 {
		return
	}
	if !s.Claims().Overlaps(claims) {
		s.Rivals = slices.DeleteFunc(s.Rivals, func(txid string) bool { return !slices.Contains(s.Successors, BareTxid(txid)) })
	}
	s.Payout.Nonce = claims.Nonce
	s.Payout.Spends = claims.Spends
	if claims.FromAddress != "" {
		s.Payout.FromAddress = &claims.FromAddress
	}
}

func (s *PayoutState) follow(txid string) {
	txid = BareTxid(txid)
	isNew := txid != "" && txid != BareTxid(s.Payout.Txid) && !slices.Contains(s.Successors, txid)
	if isNew && len(s.Successors) < maxSuccessors {
		s.Successors = append(s.Successors, txid)
	}
}

// StuckAt is when stuck_after has passed.
func (s *PayoutState) StuckAt() time.Time {
	return s.Payout.CreatedAt.Add(time.Duration(s.Payout.StuckAfter) * time.Second)
}

// IsWaiting reports whether the payout has neither a block nor a confirmed rival.
func (s *PayoutState) IsWaiting() bool {
	return s.Payout.Status == PayoutUnseen || s.Payout.Status == PayoutMempool
}

// Settle works out the status.
func (s *PayoutState) Settle() {
	p := &s.Payout
	p.ReplacedBy = nil
	p.BlockHeight = nil
	switch {
	case s.Own.State == stateConfirmed && s.Own.Failed:
		p.Status = PayoutFailed
		p.BlockHeight = new(s.Own.BlockHeight)
	case s.Own.State == stateConfirmed:
		p.Status = PayoutConfirmed
		p.BlockHeight = new(s.Own.BlockHeight)
	case len(s.Rivals) > 0:
		p.Status = PayoutReplaced
		p.ReplacedBy = new(slices.Min(s.Rivals))
	case s.Own.State == stateIncluded:
		p.Status = PayoutIncluded
		p.BlockHeight = new(s.Own.BlockHeight)
	case s.Own.State == stateMempool:
		p.Status = PayoutMempool
	default:
		p.Status = PayoutUnseen
	}
	p.IsStuck = s.IsOverdue && s.IsWaiting()
}
