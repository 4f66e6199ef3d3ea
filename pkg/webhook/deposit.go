package webhook

import (
	"cmp"
	"math/big"
	"strings"
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/internal/gains"
)

// DepositState is a deposit as the server knows it. The "deposit" trigger sends one when it is confirmed, and again, with
// a higher Revision, if it is reversed or corrected. Keep the highest Revision of each Key, and credit its [DepositState.Credit].
type DepositState struct {
	Key         string    `json:"key"`
	Revision    int64     `json:"revision"`
	State       string    `json:"state"` // "confirmed", or in a reversal "orphaned" or "reversed"
	ChainGID    string    `json:"chain_gid"`
	TxID        string    `json:"txid"`
	BlockHeight uint64    `json:"block_height"`
	CreatedAt   time.Time `json:"created_at"`
	Address     string    `json:"address"`
	Label       string    `json:"label"`
	Asset       Asset     `json:"asset"`
	// Amount came from outside the project, and InternalAmount from its own addresses or a conversion.
	Amount         Amount   `json:"amount"`
	InternalAmount Amount   `json:"internal_amount"`
	FromAddresses  []string `json:"from_addresses"`
	Memo           string   `json:"memo"`
}

// Asset describes a deposit's coin or token. Anyone can give a token any symbol, so identify it by GID.
type Asset struct {
	GID      string `json:"gid"`
	Symbol   string `json:"symbol"`
	Decimals *int   `json:"decimals"`  // nil if they are unknown
	IsListed bool   `json:"is_listed"` // the chain's coin, or a well-known token
}

// Credit is what the deposit is worth at this revision, in base units: its amount if it is confirmed, and otherwise 0.
func (d DepositState) Credit() *big.Int {
	amount, ok := new(big.Int).SetString(d.Amount.Base, 10)
	if !ok || d.State != "confirmed" {
		return new(big.Int)
	}
	return amount
}

// Deposit is what one address gained from outside the project in one asset in one transaction, fees aside.
type Deposit struct {
	// Key is "<chain_gid>/<txid>/<address>/<asset_gid>". It is the same whatever the subscription, trigger, retry or
	// block, and however the indexer spelled its parts. Credit each key once.
	Key string

	// The key's parts, each in its one form: hex and bech32 in lower case, base58 as it is, and Litecoin's 3… as M….
	ChainGID string
	TxID     string
	Address  string
	AssetGID string

	Amount *big.Int // in the asset's smallest unit; above zero
	Label  string   // the project's label for the address
}

// Deposits returns the deposits that a notification tells of, in the order of their first entries. What moved between
// the project's own addresses is none, and a test, a notice, a reversal and an event have none.
//
// It does not say that they are confirmed, which depends on the subscription's trigger, nor when one is taken back. To
// credit, use the "deposit" trigger and [Notification.Deposit].
func Deposits(n Notification) []Deposit {
	if n.IsTest || n.State != "" {
		return nil
	}
	d := n.Deposit
	if d != nil {
		if d.Credit().Sign() == 0 {
			return nil
		}
		return []Deposit{{d.Key, d.ChainGID, d.TxID, d.Address, d.Asset.GID, d.Credit(), d.Label}}
	}
	chain := canonical.Chain(n.Item.ChainGID)
	txid := canonical.Hash(n.Item.TxID)
	var entries []gains.Entry
	labels := map[string]string{}
	for _, entry := range n.Item.Activity {
		if entry.EntryKind == "fee" {
			continue
		}
		delta, ok := new(big.Int).SetString(entry.Delta.Base, 10)
		if !ok {
			// Chainbell refuses such a record, so this did not come from it.
			return nil
		}
		holding := gains.Holding{Address: addressFormOn(chain, entry.Address), AssetGID: canonical.Asset(entry.AssetGID)}
		entries = append(entries, gains.Entry{Holding: holding, Delta: delta, IsConversion: entry.IsConversion})
		labels[holding.Address] = cmp.Or(labels[holding.Address], n.References.Addresses[entry.Address])
	}
	var deposits []Deposit
	for _, gain := range gains.Split(entries, transfers(chain, n.Item.Details.Events)) {
		if gain.Outside.Sign() > 0 {
			key := chain + "/" + txid + "/" + gain.Address + "/" + gain.AssetGID
			deposits = append(deposits, Deposit{key, chain, txid, gain.Address, gain.AssetGID, gain.Outside, labels[gain.Address]})
		}
	}
	return deposits
}

// transfers passes over an event that is misshapen, since Chainbell doesn't check them.
func transfers(chain string, events []TransactionEvent) (found []gains.Transfer) {
	for _, e := range events {
		amount, ok := new(big.Int).SetString(e.Amount.Base, 10)
		if ok && gains.IsTransfer(e.Kind) && !strings.ContainsAny(e.Amount.Base, "+-") {
			from := addressFormOn(chain, e.FromAddress)
			to := addressFormOn(chain, e.ToAddress)
			found = append(found, gains.Transfer{From: from, To: to, AssetGID: canonical.Asset(e.AssetGID), Amount: amount})
		}
	}
	return found
}

// addressFormOn returns an address's one form on a chain, since a record is delivered as its indexer spelled it.
func addressFormOn(chain, text string) string {
	return canonical.OnChain(chain, canonical.Address(text))
}
