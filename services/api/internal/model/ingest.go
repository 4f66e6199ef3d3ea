package model

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// TransactionRecord describes what is published. Package record, not this schema, checks it.
type TransactionRecord struct {
	_          struct{}       `additionalProperties:"true"`
	Item       Transaction    `json:"item" doc:"The transaction."`
	References jsontext.Value `json:"references,omitzero" doc:"tokens, by asset id: gid, symbol, name and decimals."`
}

// Transaction describes a published transaction. Members that it doesn't list reach the receiver too.
type Transaction struct {
	_         struct{}           `additionalProperties:"true"`
	ChainGID  string             `json:"chain_gid" doc:"A CAIP-2 chain id."`
	Txid      string             `json:"txid" doc:"The transaction's id on its chain."`
	CreatedAt time.Time          `json:"created_at" doc:"When it happened."`
	Activity  []Activity         `json:"activity" doc:"The changes of balance."`
	Details   TransactionDetails `json:"details" doc:"Its block and its family's own fields."`
}

// Activity is one change of one address's balance.
type Activity struct {
	_         struct{}  `additionalProperties:"true"`
	ChainGID  string    `json:"chain_gid,omitzero" doc:"The transaction's chain."`
	Txid      string    `json:"txid,omitzero" doc:"The transaction's id."`
	Address   string    `json:"address" doc:"Whose balance changed."`
	AssetGID  string    `json:"asset_gid" doc:"A CAIP-19 asset id."`
	Direction string    `json:"direction" enum:"in,out" doc:"Whether the balance rose or fell."`
	Delta     Amount    `json:"delta" doc:"The change, negative for out."`
	CreatedAt time.Time `json:"created_at,omitzero" doc:"When it happened."`
	EntryKind string    `json:"entry_kind,omitzero" doc:"Such as fee, native_transfer or token_transfer."`
}

// Amount is a quantity of an asset, of any size.
type Amount struct {
	_         struct{} `additionalProperties:"true"`
	Base      string   `json:"base" doc:"A whole number of base units."`
	Formatted string   `json:"formatted,omitzero" doc:"The same in whole units, as a decimal."`
}

// TransactionDetails is the part of a transaction that depends on its family.
type TransactionDetails struct {
	_         struct{}         `additionalProperties:"true"`
	Family    string           `json:"family" doc:"The family that its chain was registered with."`
	Events    []jsontext.Value `json:"events,omitzero" doc:"Transfers, fees and approvals: event_index, kind, asset_gid, amount, operation, from_address and to_address."`
	IsSuccess *bool            `json:"is_success,omitempty" doc:"False if it failed on the chain."`
	Fee       *Amount          `json:"fee,omitzero" doc:"What it cost."`
	Block     *Block           `json:"block,omitzero" doc:"Absent while it is in the mempool."`
}

// Block names a block.
type Block struct {
	BlockHash   string `json:"block_hash" doc:"The block's hash."`
	BlockHeight uint64 `json:"block_height" doc:"The block's height."`
}

// HeadRecord describes a published head.
type HeadRecord struct {
	_        struct{} `additionalProperties:"true"`
	ChainGID string   `json:"chain_gid" doc:"A CAIP-2 chain id."`
	Block
	ParentHash      string     `json:"parent_hash" doc:"The hash of the block before."`
	FinalizedHeight *uint64    `json:"finalized_height,omitzero" doc:"The highest block that the chain calls final."`
	BlockTime       *time.Time `json:"block_time,omitzero" doc:"The block's own time. With it, an indexer that keeps falling behind counts as stalled."`
	Read            string     `json:"read,omitzero" enum:"all,no_traces,none" doc:"How much of the block was published: all, the default; all but its traces; or none, for a head that only links others. A later head of the block can only improve it."`
}

// DropRecord says that a transaction has left the mempool with no block.
type DropRecord struct {
	_          struct{} `additionalProperties:"true"`
	ChainGID   string   `json:"chain_gid" doc:"A CAIP-2 chain id."`
	Txid       string   `json:"txid" doc:"The transaction that is gone."`
	ReplacedBy string   `json:"replaced_by,omitzero" doc:"The transaction that took its place, if one did."`
}

// RewindQuery says how far to rewind a chain.
type RewindQuery struct {
	FromHeight string `query:"from_height" pattern:"^[0-9]{1,18}$" patternDescription:"a height in decimal digits" doc:"The lowest height to forget. Required."`
}

// EventRecord describes a published outbound event.
type EventRecord struct {
	_          struct{}       `additionalProperties:"true"`
	ProjectID  string         `json:"projectId" doc:"The project to notify."`
	EventID    string         `json:"eventId,omitzero" doc:"The publisher's own id. Within a project, one id is one delivery."`
	EventType  string         `json:"eventType" doc:"A type of the event catalog."`
	EntityType string         `json:"entityType" doc:"The type's entity type."`
	EntityID   string         `json:"entityId" doc:"The entity's id, which must agree with data."`
	Timestamp  time.Time      `json:"timestamp" doc:"When it happened."`
	Data       jsontext.Value `json:"data" doc:"An object with the type's fields, sent as published."`
}

// Tip is where a chain stands.
type Tip struct {
	ChainGID string `json:"chain_gid" doc:"A CAIP-2 chain id."`
	Block
	ParentHash          string     `json:"parent_hash" doc:"The hash of the block before."`
	LinkedFrom          uint64     `json:"linked_from" doc:"The lowest height from which each head up to the tip is the child of the one before."`
	ReceivedAt          time.Time  `json:"received_at" doc:"When the tip's head was published."`
	BlockTime           *time.Time `json:"block_time" doc:"The tip's own time, or null if its head gave none."`
	FinalizedHeight     *uint64    `json:"finalized_height" doc:"The highest final block reported, or null."`
	ConfirmedHeight     *uint64    `json:"confirmed_height" doc:"The highest block that meets the chain's confirmation policy, or null."`
	Coverage            *Coverage  `json:"coverage" doc:"What has been read, or null before the first block."`
	LowestMissingHeight *uint64    `json:"lowest_missing_height" doc:"Where the lowest unread gap starts, or null."`
}

// Coverage says which blocks have been read.
type Coverage struct {
	_          struct{} `nullable:"true"`
	FromHeight uint64   `json:"from_height" doc:"The lowest block that was read for everyone."`
	ToHeight   uint64   `json:"to_height" doc:"The highest block that it speaks of, which is the tip if there is one."`
	Gaps       []Gap    `json:"gaps" doc:"The heights in between that were not read in full, lowest first."`
}

// Gap is a range of heights that was not read in full.
type Gap struct {
	Heights
	Reason string `json:"reason" enum:"unread,no_traces,skipped" doc:"unread is still to be read; no_traces lacks coins that contracts sent; skipped is the operator giving up."`
}

// Heights is a range of heights.
type Heights struct {
	FromHeight uint64 `json:"from_height" doc:"The first height."`
	ToHeight   uint64 `json:"to_height" doc:"The last height, which is included."`
}

// CoverageAnswer is what has been read of a chain.
type CoverageAnswer struct {
	Item *Coverage `json:"item" doc:"Null before the first block."`
}

// BlockchainInput is what the operator sets of a chain.
type BlockchainInput struct {
	Name         string       `json:"name" minLength:"1" maxLength:"256" doc:"Such as ethereum."`
	ShortName    string       `json:"short_name" minLength:"1" maxLength:"64" doc:"Such as eth."`
	Family       string       `json:"family" doc:"evm, bitcoin, solana, tron, or a name for any other, such as xrp: up to 32 of a-z, 0-9, _ and -."`
	ImageURL     string       `json:"image_url,omitzero" maxLength:"2048" doc:"Where its logo is."`
	Confirmation Confirmation `json:"confirmation" doc:"When the network trigger fires."`
}

// Blockchain is a chain that indexers may publish.
type Blockchain struct {
	GID          string       `json:"gid" doc:"Its CAIP-2 id."`
	Name         string       `json:"name" doc:"Such as ethereum."`
	ShortName    string       `json:"short_name" doc:"Such as eth."`
	Family       string       `json:"family" doc:"The family of chain, such as evm."`
	ImageURL     string       `json:"image_url" doc:"Where its logo is, or empty."`
	Confirmation Confirmation `json:"confirmation" doc:"When the network trigger fires."`
}

// Confirmation holds one of its two members.
type Confirmation struct {
	AfterBlocks *int `json:"after_blocks,omitzero" minimum:"0" maximum:"10000" doc:"Confirmed under this many blocks. Give this or finalized."`
	Finalized   bool `json:"finalized,omitzero" doc:"Confirmed once the chain calls the block final."`
}
