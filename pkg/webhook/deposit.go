package webhook

import (
	"cmp"
	"math/big"
	"slices"
)

// Deposit is one address's net gain in one asset in one transaction, fees aside.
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

// Deposits returns the deposits that a notification tells of, in the order of their first entries. A test, a notice
// and an event have none.
//
// It does not say that they are confirmed: that depends on the trigger of the subscription that sent it.
func Deposits(n Notification) []Deposit {
	if n.IsTest || n.State != "" {
		return nil
	}
	chain, txid := chainForm(n.Item.ChainGID), hashForm(n.Item.TxID)
	var deposits []Deposit
	positions := map[string]int{}
	for _, entry := range n.Item.Activity {
		if entry.EntryKind == "fee" {
			continue
		}
		delta, ok := new(big.Int).SetString(entry.Delta.Base, 10)
		if !ok {
			// Chainbell refuses such a record, so this did not come from it.
			return nil
		}
		address, asset := addressFormOn(chain, entry.Address), assetForm(entry.AssetGID)
		key := chain + "/" + txid + "/" + address + "/" + asset
		if _, seen := positions[key]; !seen {
			positions[key] = len(deposits)
			deposits = append(deposits, Deposit{Key: key, ChainGID: chain, TxID: txid, Address: address, AssetGID: asset, Amount: new(big.Int)})
		}
		d := &deposits[positions[key]]
		d.Amount.Add(d.Amount, delta)
		d.Label = cmp.Or(d.Label, n.References.Addresses[entry.Address])
	}
	return slices.DeleteFunc(deposits, func(d Deposit) bool { return d.Amount.Sign() <= 0 })
}
