package model

import "time"

// RescanInput asks for one transaction, or a range of blocks, to be read again.
type RescanInput struct {
	ChainGID   string   `json:"chain_gid" doc:"A CAIP-2 chain id."`
	Txid       string   `json:"txid,omitzero" doc:"One mined transaction. Give this or both heights."`
	FromHeight *uint64  `json:"from_height,omitzero" maximum:"9007199254740991" doc:"The first block."`
	ToHeight   *uint64  `json:"to_height,omitzero" maximum:"9007199254740991" doc:"The last block, for up to 100,000 in all."`
	Addresses  []string `json:"addresses,omitzero" maxItems:"1000" doc:"Only transactions on these of the project's addresses. By default, on any."`
}

// Rescan is a request to read part of a chain again, and how far that has come.
type Rescan struct {
	ID          string     `json:"id" doc:"The rescan's id."`
	ChainGID    string     `json:"chain_gid" doc:"Its chain."`
	Txid        *string    `json:"txid" doc:"Its transaction; null for a range."`
	FromHeight  *uint64    `json:"from_height" doc:"Its first block; null for a txid."`
	ToHeight    *uint64    `json:"to_height" doc:"Its last block; null for a txid."`
	Addresses   []string   `json:"addresses" doc:"The addresses that it looks for; empty for all of the project's."`
	IsAutomatic bool       `json:"is_automatic" doc:"True if Chainbell started it, because a balance differed."`
	Status      string     `json:"status" enum:"queued,running,done,failed,cancelled" doc:"It is queued until an indexer first takes it."`
	BlocksRead  uint64     `json:"blocks_read" doc:"How many blocks have been read, from the first."`
	BlocksTotal uint64     `json:"blocks_total" doc:"How many blocks it covers."`
	Found       int        `json:"found" doc:"Transactions found so far, those that were known already included."`
	Waiting     *string    `json:"waiting" doc:"Why it makes no progress now, such as that its chain has no indexer."`
	Error       *string    `json:"error" doc:"Why it failed."`
	CreatedAt   time.Time  `json:"created_at" doc:"When it was asked for."`
	FinishedAt  *time.Time `json:"finished_at" doc:"When it ended."`
}

// RescanItem is a rescan, with what may keep it from finding anything.
type RescanItem struct {
	Item     Rescan   `json:"item" doc:"The object."`
	Warnings []string `json:"warnings,omitempty" doc:"What may keep it from finding anything."`
}

// RescanClaim asks for work.
type RescanClaim struct {
	ChainGID string `json:"chain_gid" doc:"The indexer's chain."`
}

// RescanTurn is a share of a rescan: its txid, or a short range with both ends included.
type RescanTurn struct {
	ID         string  `json:"id" doc:"The rescan's id."`
	ChainGID   string  `json:"chain_gid" doc:"Its chain."`
	Txid       *string `json:"txid" doc:"The transaction to read; null for a range."`
	FromHeight *uint64 `json:"from_height" doc:"The first block to read."`
	ToHeight   *uint64 `json:"to_height" doc:"The last block to read."`
}

// ClaimedTurn answers a claim.
type ClaimedTurn struct {
	Item *RescanTurn `json:"item" doc:"The turn, or null when there is no work."`
}

// RescanAccepted answers for transactions that were offered to a rescan.
type RescanAccepted struct {
	Accepted int `json:"accepted" doc:"How many records were read."`
	Found    int `json:"found" doc:"How many transactions among them the rescan was after."`
}

// RescanProgress ends a turn, which may be cut short.
type RescanProgress struct {
	FromHeight *uint64 `json:"from_height,omitzero" doc:"As claimed. A range needs it, unless error is given."`
	NextHeight *uint64 `json:"next_height,omitzero" doc:"The first height that was not read."`
	Found      int     `json:"found,omitzero" minimum:"0" maximum:"1000000000" doc:"The sum of found in the turn's answers."`
	Waiting    string  `json:"waiting,omitzero" maxLength:"512" doc:"A passing reason to give the turn back. The project reads it."`
	Error      string  `json:"error,omitzero" maxLength:"512" doc:"A lasting reason, which fails the rescan. The project reads it."`
}
