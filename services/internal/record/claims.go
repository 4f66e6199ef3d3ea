package record

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/address"
)

// MaxSpends bounds the outputs of one Claims. No transaction that Bitcoin's nodes relay spends more.
const MaxSpends = 2500

// Claims is what a transaction uses up: a sender's nonce, or some outputs. Of two that share any, only one can be mined.
type Claims struct {
	// FromAddress is in its one form.
	FromAddress string  `json:"from_address,omitzero"`
	Nonce       *uint64 `json:"nonce,omitzero"`
	// Spends are outpoints in their one form.
	Spends []string `json:"spends,omitempty"`
}

// ReadClaims finds them in a record that has been checked. Ingest doesn't check these members, so one that makes no sense
// is left out.
func ReadClaims(raw []byte) (claims Claims) {
	var found struct {
		Item struct {
			Activity []struct {
				Spend any `json:"spend"`
			} `json:"activity"`
			Details struct {
				FromAddress any            `json:"from_address"`
				Nonce       jsontext.Value `json:"nonce"`
			} `json:"details"`
		} `json:"item"`
	}
	if json.Unmarshal(raw, &found, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		return Claims{}
	}
	from, _ := found.Item.Details.FromAddress.(string)
	nonce, err := strconv.ParseUint(string(found.Item.Details.Nonce), 10, 64)
	if err == nil && from != "" && len(from) <= address.MaxBytes {
		claims.FromAddress = address.Form(from)
		claims.Nonce = &nonce
	}
	for _, entry := range found.Item.Activity {
		text, _ := entry.Spend.(string)
		outpoint, ok := Outpoint(text)
		if ok && len(claims.Spends) < MaxSpends {
			claims.Spends = append(claims.Spends, outpoint)
		}
	}
	return claims
}

// Outpoint returns the one form of txid:vout, or false if the text is not one.
func Outpoint(text string) (string, bool) {
	txid, index, _ := strings.Cut(text, ":")
	txid = strings.TrimPrefix(canonical.Hash(strings.TrimSpace(txid)), "0x")
	vout, err := strconv.ParseUint(strings.TrimSpace(index), 10, 32)
	if err != nil || len(txid) != 64 || strings.Trim(txid, "0123456789abcdef") != "" {
		return "", false
	}
	return txid + ":" + strconv.FormatUint(vout, 10), true
}

// Names has a text for each thing that is claimed.
func (c Claims) Names() []string {
	if c.Nonce == nil {
		return c.Spends
	}
	return append(slices.Clone(c.Spends), c.FromAddress+"#"+strconv.FormatUint(*c.Nonce, 10))
}

// Overlaps reports whether two transactions are rivals, by these claims.
func (c Claims) Overlaps(other Claims) bool {
	names := slices.Sorted(slices.Values(c.Names()))
	return slices.ContainsFunc(other.Names(), func(name string) bool {
		_, found := slices.BinarySearch(names, name)
		return found
	})
}
