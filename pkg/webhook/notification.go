package webhook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Notification is a channel delivery in payload version v1 or v2. One type reads both, because a channel that
// switches version goes on retrying its older notifications in the old one.
type Notification struct {
	Version        string // "v1" or "v2"
	EventID        string // the same on every retry and resend: drop repeats by it
	SubscriptionID string // empty in v1 and in a test
	IsTest         bool   // v2's is_test or v1's is_test_message
	Item           Transaction
	RawItem        json.RawMessage // Item as it arrived, with the fields that [Transaction] lacks
	References     References
	IsRescan       bool // a rescan found the transaction, which may be old

	// Only in a notice, which an "orphaned" or "dropped" trigger sends to say that a transaction did not stand.
	State      string // "orphaned", "dropped" or "included"
	Reason     string // "reorganisation", "replaced", "evicted" or "failed"
	ReplacedBy string // the txid that took its place, when Reason is "replaced"

	// Deposit is what a "deposit" trigger sends. Item is then zero.
	Deposit *DepositState

	// Outbound is what an "event" trigger sends. Item is then zero.
	Outbound *OutboundEvent

	// Event and DeliveryID come from headers, which the signature does not cover. Only a handler sets them.
	Event      string // X-Webhook-Event, such as "transaction.notification"
	DeliveryID string // new for each attempt
}

// Transaction is what an indexer published, with Activity narrowed to the project's own addresses.
type Transaction struct {
	ChainGID  string     `json:"chain_gid"` // CAIP-2
	TxID      string     `json:"txid"`
	CreatedAt time.Time  `json:"created_at"`
	Activity  []Activity `json:"activity"`
	Details   Details    `json:"details"`
}

// Activity is one change to one address's balance.
type Activity struct {
	ChainGID  string    `json:"chain_gid"`
	TxID      string    `json:"txid"`
	Address   string    `json:"address"`
	AssetGID  string    `json:"asset_gid"` // CAIP-19
	Direction string    `json:"direction"` // "in" or "out"
	Delta     Amount    `json:"delta"`     // negative for "out"
	CreatedAt time.Time `json:"created_at"`
	EntryKind string    `json:"entry_kind"` // such as "native_transfer", "token_transfer" or "fee"
	// IsConversion marks one side of a change of form, such as wrapping a coin.
	IsConversion bool `json:"is_conversion,omitempty"`
}

// Amount is a decimal number of any size. Read it with math/big, never as a float.
type Amount struct {
	Base      string `json:"base"`                // in the asset's smallest unit
	Formatted string `json:"formatted,omitempty"` // in whole units; empty when the decimals are unknown
}

// Details describes the whole transaction.
type Details struct {
	Family    string             `json:"family"` // such as "evm"; an outside indexer may have its own
	Events    []TransactionEvent `json:"events"`
	IsSuccess bool               `json:"is_success"`
	Fee       Amount             `json:"fee"`
	Block     *Block             `json:"block,omitempty"` // nil in the mempool

	// The EVM family's optional fields. Other families' are in [Notification.RawItem].
	TransactionIndex uint64 `json:"transaction_index,omitempty"`
	FromAddress      string `json:"from_address,omitempty"`
	ToAddress        string `json:"to_address,omitempty"`
	GasUsed          uint64 `json:"gas_used,omitempty"`
}

// TransactionEvent is a transfer, fee or approval within a transaction.
type TransactionEvent struct {
	Index       int    `json:"event_index"`
	Kind        string `json:"kind"`
	AssetGID    string `json:"asset_gid"`
	Amount      Amount `json:"amount"`
	Operation   string `json:"operation"`
	FromAddress string `json:"from_address"`
	ToAddress   string `json:"to_address"`
}

// Block names the block that holds a transaction.
type Block struct {
	Hash   string `json:"block_hash"`
	Height uint64 `json:"block_height"`
}

// References explains the ids in a transaction.
type References struct {
	Tokens      map[string]Token      `json:"tokens"`      // by asset id; an asset may be absent
	Blockchains map[string]Blockchain `json:"blockchains"` // by chain id
	Addresses   map[string]string     `json:"addresses"`   // the project's label, by address as spelled in the item
}

// Token describes an asset. Anyone can give a token any symbol, so identify it by GID.
type Token struct {
	GID      string `json:"gid"`
	Symbol   string `json:"symbol"`
	Name     string `json:"name"`
	Decimals int    `json:"decimals"`
}

// Blockchain describes a chain.
type Blockchain struct {
	GID       string `json:"gid"`
	Name      string `json:"name"`
	ShortName string `json:"short_name"`
	ImageURL  string `json:"image_url"`
}

// ParseNotification decodes a channel delivery's body. It checks no signature: call [Verify] first.
//
// Chainbell checks a transaction's ids, activity and block, and passes the rest on as published. Where an indexer gave
// such a field another type, it is left zero here and remains in RawItem: a refusal would end in a disabled channel.
func ParseNotification(body []byte) (Notification, error) {
	var wire struct {
		Version        string          `json:"version"`
		EventID        string          `json:"event_id"`
		SubscriptionID string          `json:"subscription_id"`
		IsTest         bool            `json:"is_test"`
		IsTestMessage  bool            `json:"is_test_message"`
		Item           json.RawMessage `json:"item"`
		References     References      `json:"references"`
		IsRescan       bool            `json:"is_rescan"`
		State          string          `json:"state"`
		Reason         string          `json:"reason"`
		ReplacedBy     string          `json:"replaced_by"`
		Event          json.RawMessage `json:"event"`
		Deposit        *DepositState   `json:"deposit"`
	}
	if err := unmarshalLoosely(body, &wire); err != nil {
		return Notification{}, fmt.Errorf("webhook: decode notification: %w", err)
	}
	if wire.EventID == "" {
		return Notification{}, errors.New("webhook: the notification has no event_id")
	}
	n := Notification{
		Version:        cmp.Or(wire.Version, "v1"), // a v1 body names no version
		EventID:        wire.EventID,
		SubscriptionID: wire.SubscriptionID,
		IsTest:         wire.IsTest || wire.IsTestMessage,
		RawItem:        wire.Item,
		References:     wire.References,
		IsRescan:       wire.IsRescan,
		State:          wire.State,
		Reason:         wire.Reason,
		ReplacedBy:     wire.ReplacedBy,
	}
	if wire.Item == nil && wire.Deposit != nil {
		if wire.Deposit.Key == "" {
			return Notification{}, errors.New("webhook: the notification's deposit has no key")
		}
		n.Deposit = wire.Deposit
		return n, nil
	}
	if wire.Item == nil && wire.Event != nil {
		event, err := ParseOutbound(wire.Event)
		if err != nil {
			return Notification{}, err
		}
		n.Outbound = &event
		return n, nil
	}
	if err := unmarshalLoosely(unescapePlus(wire.Item), &n.Item); err != nil {
		return Notification{}, fmt.Errorf("webhook: decode the notification's item: %w", err)
	}
	if n.Item.TxID == "" {
		return Notification{}, errors.New("webhook: the notification's item has no txid")
	}
	return n, nil
}

// unmarshalLoosely relies on encoding/json decoding all the rest before it reports a mismatched type.
func unmarshalLoosely(data []byte, v any) error {
	err := json.Unmarshal(data, v)
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); mismatch {
		return nil
	}
	return err
}

// unescapePlus respells the plus signs that .NET's encoder escapes, since time.Time reads no escape in a zone's offset.
func unescapePlus(data []byte) []byte { return []byte(plusEscapes.Replace(string(data))) }

// An escaped backslash is listed so that it is passed over whole.
var plusEscapes = strings.NewReplacer(`\\`, `\\`, `\u002B`, "+", `\u002b`, "+")
