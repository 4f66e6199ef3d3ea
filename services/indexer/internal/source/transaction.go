package source

import (
	"cmp"
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/pkg/ingest"
)

// The kinds of entry that several families have.
const (
	Fee              = "fee"
	NativeTransfer   = "native_transfer"
	InternalTransfer = "internal_transfer"
	TokenTransfer    = "token_transfer"
)

const lastSecond = 253402300799 // RFC 3339 ends with the year 9999

// Transaction builds a record. Its methods take amounts as unsigned decimal digits, in base units.
type Transaction struct {
	ingest.Transaction
	// Spends names what only one transaction can use: an input, or a sender's nonce.
	Spends []string
}

// NewTransaction starts a successful transaction with no fee. block is nil in the mempool.
func NewTransaction(chainGID, family, txid string, block *Header, unixSeconds uint64) Transaction {
	var t Transaction
	t.Item = ingest.Item{
		ChainGID: chainGID, TxID: txid, CreatedAt: time.Unix(int64(min(unixSeconds, lastSecond)), 0).UTC(),
		Details: ingest.Details{Family: family, IsSuccess: true, Fee: ingest.Amount{Base: "0"}},
	}
	if block != nil {
		t.Item.Details.Block = &ingest.Block{Hash: block.Hash, Height: block.Height}
	}
	return t
}

// In adds a gain, and returns its entry.
func (t *Transaction) In(kind, asset, address, amount string) *ingest.Activity {
	item := &t.Item
	item.Activity = append(item.Activity, ingest.Activity{
		ChainGID: item.ChainGID, TxID: item.TxID, CreatedAt: item.CreatedAt, EntryKind: kind,
		Address: address, AssetGID: asset, Direction: "in", Delta: ingest.Amount{Base: amount},
	})
	return &item.Activity[len(item.Activity)-1]
}

// Out adds a loss, and returns its entry.
func (t *Transaction) Out(kind, asset, address, amount string) *ingest.Activity {
	if amount != "0" {
		amount = "-" + amount
	}
	entry := t.In(kind, asset, address, amount)
	entry.Direction = "out"
	return entry
}

// Transfer adds an event and its two entries. A contract that is not made yet has no address, and gets no entry.
func (t *Transaction) Transfer(kind, asset, from, to, amount string) {
	t.Event("transfer", "transfer", asset, from, to, amount)
	t.Out(kind, asset, from, amount)
	if to != "" {
		t.In(kind, asset, to, amount)
	}
}

// Event adds an event alone.
func (t *Transaction) Event(kind, operation, asset, from, to, amount string) {
	events := &t.Item.Details.Events
	*events = append(*events, ingest.TransactionEvent{
		Index: len(*events), Kind: kind, Operation: operation, AssetGID: asset,
		Amount: ingest.Amount{Base: amount}, FromAddress: from, ToAddress: to,
	})
}

// Describe adds formatted amounts and references for those of its assets that are among tokens.
func (t *Transaction) Describe(coinGID string, tokens map[string]ingest.Token) {
	used := map[string]ingest.Token{}
	describe := func(gid string, amount *ingest.Amount) {
		if token, ok := tokens[gid]; ok {
			used[gid] = token
			amount.Formatted = canonical.WholeUnits(amount.Base, token.Decimals)
		}
	}
	item := &t.Item
	describe(cmp.Or(item.Details.FeeAssetGID, coinGID), &item.Details.Fee)
	for i := range item.Activity {
		describe(item.Activity[i].AssetGID, &item.Activity[i].Delta)
	}
	for i := range item.Details.Events {
		describe(item.Details.Events[i].AssetGID, &item.Details.Events[i].Amount)
	}
	// Many records name the coin alone, and can share the one map.
	t.References.Tokens = used
	if len(used) == len(tokens) {
		t.References.Tokens = tokens
	}
}
