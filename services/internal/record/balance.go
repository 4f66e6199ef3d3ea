package record

import (
	"slices"
	"strings"
)

// The results of a look-up that gave no amount.
const (
	BalanceFailed      = "failed"
	BalanceUnsupported = "unsupported"
)

const (
	// maxBalanceDigits is far above the 78 of a 256-bit number.
	maxBalanceDigits = 256
	maxReasonBytes   = 512
)

// Balance is a record of POST /ingest/balances. It has a Result, or else a Block and an Amount.
type Balance struct {
	// ChainGID and Address are as published, and AssetGID in its one form.
	ChainGID, Address, AssetGID string
	Block                       Block
	// Amount is digits, in base units.
	Amount         string
	Result, Reason string
}

var (
	balanceFields = []string{"chain_gid", "address", "asset_gid"}
	readingFields = []string{"block_height", "block_hash", "amount"}
)

// ParseBalance checks a record. Whether its chain is known is the caller's to check.
func ParseBalance(raw []byte) (*Balance, error) {
	b := &Balance{}
	var given []string
	err := Read(raw, func(r *Reader) error {
		return r.Object(balanceFields, func(name []byte) error {
			if !slices.Contains(balanceFields, string(name)) && r.Null() {
				return nil
			}
			given = append(given, string(name))
			return b.readField(r, name)
		})
	})
	if err != nil {
		return nil, err
	}
	if b.Result != "" && b.Amount != "" {
		return nil, Invalid("amount", "can't be given with result")
	}
	for _, name := range readingFields {
		if b.Result == "" && !slices.Contains(given, name) {
			return nil, Invalid(name, `is required; for a look-up that gave no amount, send "result": "failed"`)
		}
	}
	return b, nil
}

func (b *Balance) readField(r *Reader, name []byte) (err error) {
	var text []byte
	switch string(name) {
	case "chain_gid":
		b.ChainGID, err = r.chainGID()
	case "address":
		b.Address, err = r.address()
	case "asset_gid":
		b.AssetGID, err = r.assetGID()
	case "amount":
		text, err = r.Decimal(false)
		b.Amount = string(text)
		if err == nil && (text[0] == '-' || len(text) > maxBalanceDigits) {
			err = Invalid("", "must not be negative, nor have more than %d digits", maxBalanceDigits)
		}
	case "result":
		b.Result, err = r.OneOf(BalanceFailed, BalanceUnsupported)
	case "reason":
		text, err = r.Text()
		b.Reason = strings.ToValidUTF8(string(text[:min(len(text), maxReasonBytes)]), "")
	default:
		err = b.Block.readField(r, name)
	}
	return err
}
