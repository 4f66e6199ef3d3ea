package evm

import (
	"bytes"
	"cmp"
	"math/big"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chainbell/chainbell/pkg/ingest"
)

// The calls that describe an ERC-20 token.
const (
	DecimalsCall = "0x313ce567"
	SymbolCall   = "0x95d89b41"
	NameCall     = "0x06fdde03"
)

const (
	maxDecimals  = 77 // 10^78 is over 256 bits
	maxTextBytes = 128
)

// Token is what a contract says of itself.
type Token struct {
	Symbol, Name string
	Decimals     int
}

// ParseDecimals reads the result of [DecimalsCall].
func ParseDecimals(result Data) (int, bool) {
	if len(result) < wordBytes {
		return 0, false
	}
	return atMost(result.word(0).number(), maxDecimals)
}

// ParseText reads the result of [SymbolCall] or [NameCall]: an ABI string, or the bytes32 of early tokens such as
// MKR. It refuses text that is empty, long or not fit to show.
func ParseText(result Data) (string, bool) {
	if len(result) > wordBytes {
		offset, ok := atMost(result.word(0).number(), len(result)-wordBytes)
		if !ok {
			return "", false
		}
		length, ok := atMost(result[offset:].word(0).number(), len(result)-offset-wordBytes)
		if !ok {
			return "", false
		}
		result = result[offset+wordBytes:][:length]
	} else if len(result) < wordBytes {
		return "", false
	}
	text := string(bytes.TrimSpace(bytes.TrimRight(result, "\x00")))
	unfit := func(r rune) bool { return !unicode.IsGraphic(r) }
	if text == "" || len(text) > maxTextBytes || !utf8.ValidString(text) || strings.ContainsFunc(text, unfit) {
		return "", false
	}
	return text, true
}

func atMost(n *big.Int, limit int) (int, bool) {
	if n.Cmp(big.NewInt(int64(limit))) > 0 {
		return 0, false
	}
	return int(n.Int64()), true
}

// Contracts lists the tokens that the records mention, each once.
func (c Chain) Contracts(records []ingest.Transaction) []Address {
	var contracts []Address
	prefix, seen := c.tokenPrefix(), map[string]bool{}
	for _, record := range records {
		for _, event := range record.Item.Details.Events {
			if contract, ok := strings.CutPrefix(event.AssetGID, prefix); ok && !seen[contract] {
				seen[contract] = true
				contracts = append(contracts, Address(contract))
			}
		}
	}
	return contracts
}

// Describe adds formatted amounts and token references, for the native coin and the tokens given.
func (c Chain) Describe(records []ingest.Transaction, tokens map[Address]Token) {
	assets := make(map[string]ingest.Token, len(tokens)+1)
	if c.native.Symbol != "" {
		assets[c.native.GID] = c.native
	}
	for contract, token := range tokens {
		gid := c.tokenGID(contract)
		assets[gid] = ingest.Token{GID: gid, Symbol: token.Symbol, Name: token.Name, Decimals: token.Decimals}
	}
	for i := range records {
		item, used := &records[i].Item, map[string]ingest.Token{}
		describe := func(gid string, amount *ingest.Amount) {
			if asset, ok := assets[gid]; ok {
				used[gid], amount.Formatted = asset, format(amount.Base, asset.Decimals)
			}
		}
		describe(c.native.GID, &item.Details.Fee)
		for j := range item.Activity {
			describe(item.Activity[j].AssetGID, &item.Activity[j].Delta)
		}
		for j := range item.Details.Events {
			describe(item.Details.Events[j].AssetGID, &item.Details.Events[j].Amount)
		}
		records[i].References.Tokens = used
	}
}

// format moves the decimal point in the text, so nothing is rounded. A whole amount ends in ".0".
func format(base string, decimals int) string {
	digits := strings.TrimPrefix(base, "-")
	sign := base[:len(base)-len(digits)]
	digits = strings.Repeat("0", max(decimals+1-len(digits), 0)) + digits
	whole, fraction := digits[:len(digits)-decimals], strings.TrimRight(digits[len(digits)-decimals:], "0")
	return sign + whole + "." + cmp.Or(fraction, "0")
}
