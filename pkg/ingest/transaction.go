package ingest

import "time"

// Transaction is a transaction record. It must be complete the first time: a later copy corrects no notification.
// To publish fields that these types lack, use [RawTransaction].
type Transaction struct {
	Item       Item       `json:"item"`
	References References `json:"references,omitzero"`
}

// Item is the transaction as receivers get it.
type Item struct {
	ChainGID  string     `json:"chain_gid"` // CAIP-2, such as "eip155:1"
	TxID      string     `json:"txid"`
	CreatedAt time.Time  `json:"created_at"`
	Activity  []Activity `json:"activity"`
	Details   Details    `json:"details"`
}

// Activity is one change to one address's balance. Subscriptions match on these entries alone.
type Activity struct {
	ChainGID  string    `json:"chain_gid"`
	TxID      string    `json:"txid"`
	Address   string    `json:"address"`
	AssetGID  string    `json:"asset_gid"` // CAIP-19, such as "eip155:1/slip44:60"
	Direction string    `json:"direction"` // "in" or "out"
	Delta     Amount    `json:"delta"`     // negative for "out"
	CreatedAt time.Time `json:"created_at"`
	EntryKind string    `json:"entry_kind"` // such as "native_transfer", "token_transfer" or "fee"
	// Vout is the place of a Bitcoin output in its transaction.
	Vout *uint32 `json:"vout,omitempty"`
	// Spend is the output that a Bitcoin input spends, as "txid:vout".
	Spend string `json:"spend,omitempty"`
	// IsConversion marks value that only changes its form, as when a coin is wrapped. It is nobody's deposit.
	IsConversion bool `json:"is_conversion,omitempty"`
}

// Amount is a decimal number of any size.
type Amount struct {
	Base      string `json:"base"`                // in the asset's smallest unit
	Formatted string `json:"formatted,omitempty"` // in whole units; optional
}

// Details describes the whole transaction.
type Details struct {
	Family    string             `json:"family"` // its chain's, such as "evm"
	Events    []TransactionEvent `json:"events"`
	IsSuccess bool               `json:"is_success"`
	Fee       Amount             `json:"fee"`
	Block     *Block             `json:"block,omitempty"` // nil in the mempool
	*EVM                         // optional; its fields are written beside the others

	// FeeAssetGID is set when the fee was not paid in the chain's coin.
	FeeAssetGID string `json:"fee_asset_gid,omitempty"`
	// IsCoinbase is set on Bitcoin. Such a transaction waits 100 blocks to be confirmed.
	IsCoinbase *bool   `json:"is_coinbase,omitempty"`
	Slot       *uint64 `json:"slot,omitempty"` // Solana's
	// Memo is the text that the sender attached, by which an invoice on a shared address is found.
	Memo string `json:"memo,omitempty"`
	// Abridged marks a record as one part of a transaction that is over [MaxRecordBytes].
	Abridged *Part `json:"abridged,omitempty"`
	// OmittedEntries counts the entries that even the parts had no room for.
	OmittedEntries int `json:"omitted_entries,omitempty"`
}

// Part is a record's place, counted from 1, among those of one transaction. Chainbell joins their activity, events and
// tokens in order, up to 16 MiB, and takes the rest from the first.
type Part struct {
	Part  int `json:"part"`
	Parts int `json:"parts"`
}

// EVM holds the EVM family's own details.
type EVM struct {
	TransactionIndex *uint64 `json:"transaction_index,omitempty"`
	FromAddress      string  `json:"from_address"`
	ToAddress        *string `json:"to_address"` // nil when the transaction creates a contract
	GasUsed          *uint64 `json:"gas_used,omitempty"`
	// Nonce is the sender's. Of two transactions with one sender and nonce, only one can be mined.
	Nonce *uint64 `json:"nonce,omitempty"`
}

// TransactionEvent is a transfer, fee or approval within a transaction. List all of its transfers or none: they say
// which gains came from outside a project.
type TransactionEvent struct {
	Index       int    `json:"event_index"`
	Kind        string `json:"kind"`
	AssetGID    string `json:"asset_gid"`
	Amount      Amount `json:"amount"`
	Operation   string `json:"operation"`
	FromAddress string `json:"from_address,omitempty"`
	ToAddress   string `json:"to_address,omitempty"`
}

// Block names the block that holds a transaction.
type Block struct {
	Hash   string `json:"block_hash"`
	Height uint64 `json:"block_height"`
}

// References explains a transaction's assets.
type References struct {
	Tokens map[string]Token `json:"tokens,omitempty"` // by asset id
}

// Token describes an asset.
type Token struct {
	GID      string `json:"gid"`
	Symbol   string `json:"symbol"`
	Name     string `json:"name"`
	Decimals int    `json:"decimals"`
}
