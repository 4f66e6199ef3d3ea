package evm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"

	"github.com/chainbell/chainbell/pkg/ingest"
)

const (
	// An entry or an event with its token's reference is under 3 KiB, so this many always fit without measuring.
	surelyFits = 250
	// envelopeBytes is more than a record takes beside its activity and token references.
	envelopeBytes = 4 << 10
)

// abridgement is published as details.abridged, which tells a receiver to read the rest from the chain.
type abridgement struct {
	Part  int `json:"part"`
	Parts int `json:"parts"`
}

// Fit returns the transaction as records that are each within Chainbell's limit, and whether it had to abridge.
//
// Anyone can make a transaction of thousands of transfers, so neither stopping at it nor skipping it will do. An
// abridged record has no events and one summed entry for each address, asset, direction and kind. If that is still
// too much, the addresses are shared out over several records with the same txid. No address or amount is dropped.
func Fit(tx ingest.Transaction) (records []ingest.Record, abridged bool, err error) {
	if len(tx.Item.Activity)+len(tx.Item.Details.Events) <= surelyFits {
		return []ingest.Record{tx}, false, nil
	}
	whole, err := json.Marshal(tx)
	if err != nil {
		return nil, false, fmt.Errorf("encode transaction %s: %w", tx.Item.TxID, err)
	}
	if len(whole) <= ingest.MaxRecordBytes {
		return []ingest.Record{tx}, false, nil
	}

	tokens := tx.References.Tokens
	parts := split(sum(tx.Item.Activity, tokens), tokens)
	for i, activity := range parts {
		part, err := encodePart(tx, activity, abridgement{Part: i + 1, Parts: len(parts)})
		if err != nil {
			return nil, false, fmt.Errorf("encode transaction %s: %w", tx.Item.TxID, err)
		}
		records = append(records, part)
	}
	return records, true, nil
}

// sum adds up entries that differ only in amount, and sorts them by address.
func sum(activity []ingest.Activity, tokens map[string]ingest.Token) []ingest.Activity {
	compare := func(a, b ingest.Activity) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.AssetGID, b.AssetGID),
			cmp.Compare(a.Direction, b.Direction), cmp.Compare(a.EntryKind, b.EntryKind))
	}
	var summed []ingest.Activity
	total := new(big.Int)
	for _, entry := range slices.SortedFunc(slices.Values(activity), compare) {
		if len(summed) == 0 || compare(summed[len(summed)-1], entry) != 0 {
			summed = append(summed, entry)
			total.SetInt64(0)
		}
		delta, _ := new(big.Int).SetString(entry.Delta.Base, 10) // written by big.Int in this package
		last := &summed[len(summed)-1].Delta
		last.Base = total.Add(total, delta).String()
		if token, ok := tokens[entry.AssetGID]; ok {
			last.Formatted = format(last.Base, token.Decimals)
		}
	}
	return summed
}

// split cuts sorted entries into parts, between two addresses unless one address fills a part alone.
func split(activity []ingest.Activity, tokens map[string]ingest.Token) (parts [][]ingest.Activity) {
	for len(activity) > 0 {
		end, boundary := 0, 0
		room, referenced := ingest.MaxRecordBytes-envelopeBytes, map[string]bool{}
		for ; end < len(activity); end++ {
			entry := activity[end]
			if end > 0 && entry.Address != activity[end-1].Address {
				boundary = end
			}
			room -= encodedSize(entry)
			if token, ok := tokens[entry.AssetGID]; ok && !referenced[token.GID] {
				referenced[token.GID] = true
				room -= encodedSize(token.GID) + encodedSize(token)
			}
			if room < 0 {
				end = cmp.Or(boundary, end)
				break
			}
		}
		parts, activity = append(parts, activity[:end]), activity[end:]
	}
	return parts
}

// encodedSize counts the separator too. What can't be encoded fails in encodePart.
func encodedSize(v any) int {
	encoded, _ := json.Marshal(v)
	return len(encoded) + 1
}

func encodePart(tx ingest.Transaction, activity []ingest.Activity, mark abridgement) (ingest.RawTransaction, error) {
	type details struct {
		ingest.Details
		Abridged abridgement `json:"abridged"`
	}
	type item struct {
		ingest.Item
		Details details `json:"details"`
	}
	tokens := map[string]ingest.Token{}
	for _, entry := range activity {
		if token, ok := tx.References.Tokens[entry.AssetGID]; ok {
			tokens[token.GID] = token
		}
	}
	tx.Item.Activity, tx.Item.Details.Events = activity, []ingest.TransactionEvent{}
	return json.Marshal(struct {
		Item       item              `json:"item"`
		References ingest.References `json:"references"`
	}{item{tx.Item, details{tx.Item.Details, mark}}, ingest.References{Tokens: tokens}})
}
