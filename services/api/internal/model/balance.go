package model

import (
	"time"

	"github.com/chainbell/chainbell/services/internal/ledger"
)

// Balance is what one address holds of one asset, and what the chain says to that.
type Balance struct {
	Address       string           `json:"address" doc:"The address, in its one form."`
	Label         string           `json:"label" doc:"Its label now; empty once it is no longer tracked."`
	IsTracked     bool             `json:"is_tracked" doc:"False once the address has been removed. Its amount and status then stand still, and it stays in the totals."`
	ChainGID      string           `json:"chain_gid" doc:"Its chain."`
	Asset         ledger.Asset     `json:"asset" doc:"The coin or token."`
	Amount        ledger.Quantity  `json:"amount" doc:"The accepted figure, or else zero, plus the entries since, fees included. It is negative if the address has spent what it had before it was tracked."`
	BlockHeight   *int64           `json:"block_height" doc:"The block after which it held that: at_height, or else the last confirmed one. Null if there is none."`
	Status        string           `json:"status" enum:"unchecked,agrees,differs,unsupported" doc:"What the last look-up made of it. unsupported means that the node can't say."`
	Difference    *Difference      `json:"difference" doc:"The node's figure less ours, at checked_height. Null unless it agrees or differs."`
	CheckedHeight *int64           `json:"checked_height" doc:"The block of the last reading."`
	CheckedAt     *time.Time       `json:"checked_at" doc:"When that reading came."`
	AgreedHeight  *int64           `json:"agreed_height" doc:"The last block at which it is known to have agreed."`
	IsRescanning  bool             `json:"is_rescanning" doc:"True while Chainbell looks for the cause of its difference."`
	Accepted      *AcceptedBalance `json:"accepted" doc:"The figure that amount starts from, or null for zero."`
}

// Difference is a node's figure less Chainbell's.
type Difference struct {
	_ struct{} `nullable:"true"`
	ledger.Quantity
}

// AcceptedBalance is a node's figure that the project took as a balance's new start.
type AcceptedBalance struct {
	_           struct{}        `nullable:"true"`
	BlockHeight int64           `json:"block_height" doc:"The block that the figure is for."`
	Amount      ledger.Quantity `json:"amount" doc:"The figure."`
	Note        string          `json:"note" doc:"Why it was accepted."`
	AcceptedAt  time.Time       `json:"accepted_at" doc:"When."`
}

// BalanceQuery selects balances.
type BalanceQuery struct {
	Paging
	ChainGID string `query:"chain_gid" doc:"Only this chain's."`
	Address  string `query:"address" doc:"Only this address's, in any of its spellings."`
	AssetGID string `query:"asset_gid" doc:"Only those in this asset."`
	Status   string `query:"status" enum:"unchecked,agrees,differs,unsupported" doc:"Only those with this status."`
	AtHeight string `query:"at_height" doc:"Give each amount as it was after this block, which can't be above the tip. The balances must be on one chain."`
}

// BalanceTotal is the sum of a project's balances in one asset.
type BalanceTotal struct {
	ChainGID    string          `json:"chain_gid" doc:"The chain."`
	Asset       ledger.Asset    `json:"asset" doc:"The coin or token."`
	Amount      ledger.Quantity `json:"amount" doc:"The sum."`
	BlockHeight *int64          `json:"block_height" doc:"The last confirmed block, which the sum is for. Null if there is none."`
	Balances    int64           `json:"balances" doc:"How many balances it sums."`
	Agreeing    int64           `json:"agreeing" doc:"How many of them agree with the chain."`
	Differing   int64           `json:"differing" doc:"How many differ."`
	Unchecked   int64           `json:"unchecked" doc:"How many have not been looked up."`
	Unsupported int64           `json:"unsupported" doc:"How many the node can't give."`
}

// BalanceTotalsQuery selects totals.
type BalanceTotalsQuery struct {
	Paging
	ChainGID string `query:"chain_gid" doc:"Only this chain's."`
	AssetGID string `query:"asset_gid" doc:"Only this asset's."`
}

// BalanceTotalList is a page of totals.
type BalanceTotalList struct {
	Items     []BalanceTotal `json:"items" doc:"The page: listed assets first, and then the newest."`
	Meta      Meta           `json:"meta" doc:"How to go on."`
	Differing int64          `json:"differing" doc:"How many balances differ, on all the pages together."`
}

// AcceptBalancesInput selects the differences to accept.
type AcceptBalancesInput struct {
	ChainGID string `json:"chain_gid" doc:"A CAIP-2 chain id."`
	// An empty one is refused, so that an unset variable can't accept every difference.
	Address  *string `json:"address,omitempty" doc:"Only this address's. By default, every address's."`
	AssetGID *string `json:"asset_gid,omitempty" doc:"Only those in this asset. By default, in any."`
	Note     string  `json:"note" maxLength:"1000" doc:"Why. It is kept with each balance, and in the audit log."`
}

// AcceptedBalances answers for differences that were accepted.
type AcceptedBalances struct {
	Accepted int `json:"accepted" doc:"How many balances differed, and now start from the node's figure."`
}

// BalanceCheckInput asks for every tracked address to be looked up.
type BalanceCheckInput struct {
	ChainGID  string   `json:"chain_gid" doc:"A CAIP-2 chain id."`
	AssetGIDs []string `json:"asset_gids,omitzero" maxItems:"100" doc:"By default the chain's coin, its listed tokens and the assets that the project's filters name."`
}

// BalanceCheck is a request to look up every tracked address on a chain, and how far that has come.
type BalanceCheck struct {
	ID             string     `json:"id" doc:"The check's id."`
	ChainGID       string     `json:"chain_gid" doc:"Its chain."`
	AssetGIDs      []string   `json:"asset_gids" doc:"The assets that each address is looked up in."`
	Status         string     `json:"status" enum:"queued,running,done,failed,cancelled" doc:"It is queued until an indexer first takes it. It ends as failed if any look-up did."`
	AddressesRead  int64      `json:"addresses_read" doc:"How many of the project's addresses it has come to, those of other chains included."`
	AddressesTotal int64      `json:"addresses_total" doc:"How many the project has."`
	Checked        int64      `json:"checked" doc:"How many balances have been compared with the node's."`
	Differences    int64      `json:"differences" doc:"How many of those differed then. A rescan may have mended some since."`
	Failed         int64      `json:"failed" doc:"How many look-ups failed three times."`
	Unsupported    int64      `json:"unsupported" doc:"How many balances the node can't give."`
	Gaps           []Gap      `json:"gaps" doc:"The chain's blocks that are not read in full, as of now."`
	Waiting        *string    `json:"waiting" doc:"Why it makes no progress now, such as that its chain has no indexer."`
	Error          *string    `json:"error" doc:"Why the last of the failed look-ups did."`
	CreatedAt      time.Time  `json:"created_at" doc:"When it was asked for."`
	FinishedAt     *time.Time `json:"finished_at" doc:"When it ended."`
}

// BalanceClaim asks for balances to look up.
type BalanceClaim struct {
	ChainGID      string `json:"chain_gid" doc:"The indexer's chain."`
	Limit         int    `json:"limit,omitzero" minimum:"1" maximum:"2000" default:"100" doc:"The most look-ups wanted."`
	RequestedOnly bool   `json:"requested_only,omitzero" doc:"Leaves out the checking that runs by itself."`
	AutomaticOnly bool   `json:"automatic_only,omitzero" doc:"Leaves out what checks have asked for, which otherwise comes first. Claim both ways, so that a long check stops no other checking."`
	HoldSeconds   int    `json:"hold_seconds,omitzero" minimum:"1" maximum:"3600" default:"20" doc:"How long before a look-up that is not reported is offered again."`
}

// BalanceLookup names a balance to ask a node for.
type BalanceLookup struct {
	Address  string `json:"address" doc:"The address, in its one form."`
	AssetGID string `json:"asset_gid" doc:"The asset, in its one form."`
}

// ClaimedBalances answers a claim.
type ClaimedBalances struct {
	Items       []BalanceLookup `json:"items" doc:"The balances to look up."`
	IsRequested bool            `json:"is_requested" doc:"True if a project's check waits for all of these."`
	HasMore     bool            `json:"has_more" doc:"True if another claim may get more at once."`
	BlockHeight *uint64         `json:"block_height" doc:"The last confirmed block, or null. A reading at it is compared at once, and one at a later block once that is confirmed."`
	BlockHash   *string         `json:"block_hash" doc:"That block's hash, if it is known."`
}

// BalanceReading is what a node said of one balance.
type BalanceReading struct {
	_           struct{} `additionalProperties:"true"`
	ChainGID    string   `json:"chain_gid" doc:"A CAIP-2 chain id."`
	Address     string   `json:"address" doc:"The address. One that no project tracks is ignored."`
	AssetGID    string   `json:"asset_gid" doc:"A CAIP-19 asset id on that chain."`
	BlockHeight *uint64  `json:"block_height,omitempty" doc:"The block after which the node gave this amount. Required unless result is given."`
	BlockHash   string   `json:"block_hash,omitzero" doc:"That block's hash. Required unless result is given."`
	Amount      string   `json:"amount,omitzero" doc:"A whole number of base units. Required unless result is given."`
	Result      string   `json:"result,omitzero" enum:"failed,unsupported" doc:"In the place of an amount: failed for a fault that may pass, unsupported for what the node can never give."`
	Reason      string   `json:"reason,omitzero" doc:"Explains the result. The project reads its first 512 bytes."`
}
