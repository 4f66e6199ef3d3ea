package family

import (
	"cmp"
	"net/url"
	"strings"
	"time"
)

// Clock says how far a chain's times can be trusted.
type Clock struct {
	// MedianOf is the number of latest blocks whose median time the next block must pass.
	MedianOf int
	// Error is how long before its making a block may be dated.
	Error time.Duration
}

// ClockOf returns a chain's clock. Bitcoin's is BIP 113's median time past, which is about an hour behind.
func ClockOf(chainGID string) Clock {
	f, _ := Of(chainGID)
	if f.Name == Bitcoin {
		return Clock{MedianOf: 11, Error: 2 * time.Hour}
	}
	return Clock{MedianOf: 1, Error: 2 * time.Minute}
}

// maxOpReturn is the most data that Bitcoin's nodes have long relayed in an OP_RETURN output.
const maxOpReturn = 80

// MaxMemo is the longest memo that an invoice may ask for, in bytes.
const MaxMemo = 256

// MemoRoom is the longest memo, in bytes, that a transfer of an asset can carry. It is 0 if it carries none.
func MemoRoom(assetGID string) int {
	f, _ := Of(assetGID)
	switch {
	case f.Name == EVM && !IsCoin(assetGID):
		return 0
	case f.Name == Bitcoin:
		return maxOpReturn
	}
	return MaxMemo
}

// IsCoin reports whether an asset id names a chain's own coin, and not a token.
func IsCoin(assetGID string) bool { return strings.Contains(assetGID, "/slip44:") }

// PaymentRequest is what a payer's wallet is asked to send. Its texts are in their one form.
type PaymentRequest struct {
	Address, AssetGID, Memo string
	// Base is the amount in base units, and Whole the same in whole units, or empty if the decimals are not known.
	Base, Whole string
}

// Link returns the link that opens a wallet on the payment, by BIP 21, EIP-681 or Solana Pay. It is empty where no
// standard is in use, as on Tron. hasMemo says that the link carries the request's memo.
func (r PaymentRequest) Link() (link string, hasMemo bool) {
	chainGID, asset, _ := strings.Cut(r.AssetGID, "/")
	namespace, contract, _ := strings.Cut(asset, ":")
	chain := ChainOf(chainGID)
	f, _ := Named(chain.Family)
	// A link can ask only for the coin or a fungible token.
	if !IsCoin(r.AssetGID) && (len(f.ContractAssets) == 0 || namespace != f.ContractAssets[0]) {
		return "", false
	}
	switch f.Name {
	case Bitcoin:
		// An unlisted chain's scheme is not known, and Bitcoin's would ask for the wrong coin.
		if !chain.IsListed {
			return "", false
		}
		return strings.ToLower(chain.Coin.Name) + ":" + r.Address + "?amount=" + r.Whole, false
	case EVM:
		chainID := strings.TrimPrefix(chainGID, f.Namespace+":")
		if IsCoin(r.AssetGID) {
			return "ethereum:" + r.Address + "@" + chainID + "?value=" + r.Base, false
		}
		return "ethereum:" + contract + "@" + chainID + "/transfer?address=" + r.Address + "&uint256=" + r.Base, false
	case Solana:
		query := url.Values{}
		set := func(name, value string) {
			if value != "" {
				query.Set(name, value)
			}
		}
		set("amount", r.Whole)
		set("memo", r.Memo)
		if !IsCoin(r.AssetGID) {
			set("spl-token", contract)
		}
		// Some wallets read a plus as itself.
		encoded := strings.ReplaceAll(query.Encode(), "+", "%20")
		return strings.TrimSuffix("solana:"+r.Address+"?"+encoded, "?"), r.Memo != ""
	}
	return "", false
}

// Scannable is the text of the payment's QR code: its link, or else the bare address.
func (r PaymentRequest) Scannable() string {
	link, _ := r.Link()
	return cmp.Or(link, r.Address)
}
