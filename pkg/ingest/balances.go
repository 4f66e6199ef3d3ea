package ingest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// MaxBalanceLookups is the most look-ups that one claim may ask for.
const MaxBalanceLookups = 2000

// BalanceClaim asks for balances to look up. Only ChainGID is required.
type BalanceClaim struct {
	ChainGID string `json:"chain_gid"`
	// Limit is the most look-ups wanted: 100 by default, and up to [MaxBalanceLookups].
	Limit int `json:"limit,omitempty"`
	// RequestedOnly leaves out the checking that runs by itself. An indexer whose budget of calls is spent sets it, and
	// still claims every 2 seconds, since that is also how Chainbell knows that the chain's balances are looked up.
	RequestedOnly bool `json:"requested_only,omitempty"`
	// AutomaticOnly leaves out what checks have asked for, which otherwise comes first. Claim both ways, so that one
	// project's long check stops no other checking.
	AutomaticOnly bool `json:"automatic_only,omitempty"`
	// HoldSeconds is how long the look-ups are the claimer's: 20 by default, and up to 3,600. One that is not
	// reported by then is offered again, and has failed after three offers.
	HoldSeconds int `json:"hold_seconds,omitempty"`
}

// BalanceLookup names a balance to ask a node for. Its address and asset are in their one form.
type BalanceLookup struct {
	Address  string `json:"address"`
	AssetGID string `json:"asset_gid"`
}

// ClaimedBalances answers a claim.
type ClaimedBalances struct {
	Items []BalanceLookup `json:"items"`
	// IsRequested says that a project asked for a check of all these items and waits for it. They are then worth a
	// costly call, such as a scan of Bitcoin's unspent outputs, and need not keep to the budget of idle checking.
	IsRequested bool `json:"is_requested"`
	// HasMore says that another claim may get more at once, even if this one got nothing.
	HasMore bool `json:"has_more"`
	// BlockHeight and BlockHash name the last confirmed block, if there is one; the hash may be missing. A reading at it
	// is compared at once. A node may answer for a later block, and that reading waits until its block is confirmed.
	BlockHeight *uint64 `json:"block_height"`
	BlockHash   string  `json:"block_hash"`
}

// BalanceResult says why a look-up gave no amount.
type BalanceResult string

// The values of [BalanceReading.Result].
const (
	// BalanceFailed is for a fault that may pass. The look-up is offered again.
	BalanceFailed BalanceResult = "failed"
	// BalanceUnsupported is for a balance that the node can never give, as of a contract that is no token.
	BalanceUnsupported BalanceResult = "unsupported"
)

// BalanceReading is what a node said of one balance. It has a block and an amount, or else a Result: a look-up that
// failed is never an amount of 0.
type BalanceReading struct {
	ChainGID string `json:"chain_gid"`
	Address  string `json:"address"`
	AssetGID string `json:"asset_gid"`

	// The balance is that after this block, named as its head is.
	BlockHeight uint64 `json:"block_height"`
	BlockHash   string `json:"block_hash,omitempty"`
	// Amount is decimal digits, in base units.
	Amount string `json:"amount,omitempty"`

	Result BalanceResult `json:"result,omitempty"`
	// Reason explains the Result in up to 512 bytes. Projects read it, so it must not name a node.
	Reason string `json:"reason,omitempty"`
}

// ClaimBalances returns balances to look up: those of a requested check, or else what has just moved and then idle
// addresses in turn. Report each with [Client.ReportBalances].
func (c *Client) ClaimBalances(ctx context.Context, claim BalanceClaim) (ClaimedBalances, error) {
	var claimed ClaimedBalances
	answer, err := c.post(ctx, "balances/actions/claim", claim)
	if err != nil {
		return claimed, err
	}
	if err := json.Unmarshal(answer, &claimed); err != nil {
		return claimed, fmt.Errorf("ingest: read the claimed balances: %w", err)
	}
	return claimed, nil
}

// ReportBalances stores readings, whether or not they were claimed. Repeating it is safe.
func (c *Client) ReportBalances(ctx context.Context, readings ...BalanceReading) error {
	for batch := range slices.Chunk(readings, maxBatchRecords) {
		answer, err := c.post(ctx, "balances", batch)
		if err != nil {
			return err
		}
		var r receipt
		if json.Unmarshal(answer, &r) != nil || r.Accepted != len(batch) {
			return fmt.Errorf("ingest: the answer does not say that %d readings were accepted", len(batch))
		}
	}
	return nil
}
