package token

import (
	"encoding/hex"
	"math/big"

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

// AddWraps adds those of the chain's listed wrapped coin as transfers from and to the zero address, unless the contract
// has logged that Transfer too. Any contract may log a Deposit, so no other gives an entry. Where no wrapped coin is
// listed, any of them may be it, and AddWraps returns how many there were.
func AddWraps(tx *source.Transaction, wraps []Wrap, wrappedGID, zeroAddress string) (unclassified int) {
	if len(wraps) == 0 {
		return 0
	}
	type transfer struct{ asset, from, to, amount string }
	logged := map[transfer]int{}
	for _, event := range tx.Item.Details.Events {
		if event.Kind == "transfer" {
			logged[transfer{event.AssetGID, event.FromAddress, event.ToAddress, event.Amount.Base}]++
		}
	}
	for _, wrap := range wraps {
		t := transfer{wrap.Asset, zeroAddress, wrap.Holder, wrap.Amount.String()}
		if wrap.IsUnwrap {
			t.from, t.to = t.to, t.from
		}
		switch {
		case wrap.Amount.Sign() == 0:
		case logged[t] > 0:
			logged[t]--
		case wrap.Asset == wrappedGID:
			tx.Transfer(source.TokenTransfer, t.asset, t.from, t.to, t.amount)
		case wrappedGID == "":
			unclassified++
		}
	}
	return unclassified
}
