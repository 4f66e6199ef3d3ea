package token

import (
	"encoding/hex"
	"math/big"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// The first topics of Deposit(address,uint256) and Withdrawal(address,uint256), in hex. WETH and its copies log these,
// and no Transfer, when they make and destroy their token.
const (
	WrapTopic   = "e1fffcc4923d04b559f4d29a8bfc6cda04eb5b0d3c460751c2402c5c5cc9109c"
	UnwrapTopic = "7fcf532c15f0a6db0bd6d0e038bea71d30d808c7d98cb3bf7268a95bf5081b65"
)

// Wrap is a log that looks like a coin being wrapped or unwrapped.
type Wrap struct {
	// Asset is the id of the token that its contract would be.
	Asset, Holder string
	Amount        *big.Int
	IsUnwrap      bool
}

// ReadWrap returns a Wrap with no asset or holder yet. The holder is in the second topic.
func ReadWrap[Word ~[]byte](topics []Word, data Word) (Wrap, bool) {
	if len(topics) != 2 || len(topics[1]) != wordBytes || len(data) != wordBytes {
		return Wrap{}, false
	}
	topic := hex.EncodeToString(topics[0])
	if topic != WrapTopic && topic != UnwrapTopic {
		return Wrap{}, false
	}
	return Wrap{Amount: new(big.Int).SetBytes(data), IsUnwrap: topic == UnwrapTopic}, true
}

// WrappedCoin is a chain's coin and the token that stands for it.
type WrappedCoin struct {
	CoinGID string
	// TokenGID is empty on a chain with no listed wrapped coin.
	TokenGID    string
	ZeroAddress string
}

type transfer struct{ asset, from, to, amount string }

// AddWraps is called once a transaction has its other transfers. It adds the listed wrapped coin's wraps as transfers
// from and to the zero address, unless the contract has logged that Transfer too, and marks the conversions. Any
// contract may log a Deposit, so no other gives an entry. Where no wrapped coin is listed, any of them may be it, and
// AddWraps returns how many there were.
func (c WrappedCoin) AddWraps(tx *source.Transaction, wraps []Wrap) (unclassified int) {
	isWrapped := func(event ingest.TransactionEvent) bool { return event.AssetGID == c.TokenGID }
	if len(wraps) == 0 && !slices.ContainsFunc(tx.Item.Details.Events, isWrapped) {
		return 0
	}
	logged := countTransfers(tx)
	announced := map[transfer]int{}
	for _, wrap := range wraps {
		t := transfer{wrap.Asset, c.ZeroAddress, wrap.Holder, wrap.Amount.String()}
		if wrap.IsUnwrap {
			t.from, t.to = t.to, t.from
		}
		announced[t]++
		switch {
		case wrap.Amount.Sign() == 0:
		case logged[t] > 0:
			logged[t]--
		case wrap.Asset == c.TokenGID:
			tx.Transfer(source.TokenTransfer, t.asset, t.from, t.to, t.amount)
		case c.TokenGID == "":
			unclassified++
		}
	}
	markConversions(tx, c.conversions(tx, announced))
	return unclassified
}

func countTransfers(tx *source.Transaction) map[transfer]int {
	counts := map[transfer]int{}
	for _, event := range tx.Item.Details.Events {
		if event.Kind == "transfer" {
			counts[transfer{event.AssetGID, event.FromAddress, event.ToAddress, event.Amount.Base}]++
		}
	}
	return counts
}

// conversions counts the transfers by which holders changed their own coins for tokens, or back. A mint is one if the
// contract announced it as a Deposit, or if its receiver paid the contract as much. Otherwise it is a payment: some
// contracts wrap for another address, and a bridge mints.
func (c WrappedCoin) conversions(tx *source.Transaction, announced map[transfer]int) map[transfer]int {
	contract := c.TokenGID[strings.LastIndex(c.TokenGID, ":")+1:]
	transfers := countTransfers(tx)
	found := map[transfer]int{}
	for t, count := range transfers {
		var payment transfer
		switch {
		case t.asset != c.TokenGID:
			continue
		case t.from == c.ZeroAddress:
			payment = transfer{c.CoinGID, t.to, contract, t.amount}
		case t.to == c.ZeroAddress:
			payment = transfer{c.CoinGID, contract, t.from, t.amount}
		default:
			continue
		}
		found[payment] = min(count, transfers[payment])
		found[t] = max(found[payment], min(count, announced[t]))
	}
	return found
}

// markConversions relies on a transfer's two entries being neighbours, as [source.Transaction.Transfer] adds them.
func markConversions(tx *source.Transaction, conversions map[transfer]int) {
	entries := tx.Item.Activity
	for i := 1; i < len(entries); i++ {
		out, in := &entries[i-1], &entries[i]
		t := transfer{in.AssetGID, out.Address, in.Address, in.Delta.Base}
		if in.Direction == "in" && conversions[t] > 0 {
			conversions[t]--
			out.IsConversion, in.IsConversion = true, true
		}
	}
}
