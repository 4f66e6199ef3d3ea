package indexer

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/pkg/ingest"
)

const (
	// An entry or an event with its token's reference is under 3 KiB, so this many always fit without measuring.
	surelyFits = 240
	// envelopeBytes is more than a record takes beside its activity, events and token references.
	envelopeBytes = 32 << 10
	// maxJoinedBytes leaves room for the envelopes within Chainbell's 16 MiB for a transaction.
	maxJoinedBytes = 15 << 20
)

// fit returns the transaction as records that are each within Chainbell's limit.
//
// Anyone can make a transaction of any number of transfers, so neither stopping at it nor skipping it will do. One that
// is too large even for parts loses its events, then has its like entries summed, and then loses its busiest contracts.
// A contract goes whole, since leaving out only a loss would invent a gain.
func fit(tx ingest.Transaction) []ingest.Transaction {
	if len(tx.Item.Activity)+len(tx.Item.Details.Events) <= surelyFits {
		return []ingest.Transaction{tx}
	}
	parts, size := split(tx)
	if len(parts) == 1 {
		return []ingest.Transaction{tx}
	}
	if size > maxJoinedBytes {
		tx.Item.Details.Events = nil
		parts, size = split(tx)
	}
	if size > maxJoinedBytes {
		tx.Item.Activity = sum(tx.Item.Activity, tx.References.Tokens)
		parts, size = split(tx)
	}
	if size > maxJoinedBytes {
		kept := omitBusiest(tx.Item.Activity, tx.References.Tokens)
		tx.Item.Details.OmittedEntries, tx.Item.Activity = len(tx.Item.Activity)-len(kept), kept
		parts, _ = split(tx)
	}
	for i := range parts {
		parts[i].Item.Details.Abridged = &ingest.Part{Part: i + 1, Parts: len(parts)}
	}
	return parts
}

// split shares out the entries and then the events, in order, and returns their size in all.
func split(tx ingest.Transaction) (parts []ingest.Transaction, total int) {
	room := 0
	grow := func() {
		part := tx
		part.Item.Activity, part.Item.Details.Events, part.References.Tokens = nil, nil, map[string]ingest.Token{}
		parts = append(parts, part)
		room = ingest.MaxRecordBytes - envelopeBytes
	}
	place := func(asset string, size int) *ingest.Item {
		token, described := tx.References.Tokens[asset]
		if room < size+(4<<10) { // a reference is smaller than that
			grow()
		}
		part := &parts[len(parts)-1]
		_, has := part.References.Tokens[asset]
		if described && !has {
			part.References.Tokens[asset] = token
			size = size + encodedSize(asset) + encodedSize(token)
		}
		room, total = room-size, total+size
		return &part.Item
	}
	grow()
	for _, entry := range tx.Item.Activity {
		item := place(entry.AssetGID, encodedSize(entry))
		item.Activity = append(item.Activity, entry)
	}
	for _, event := range tx.Item.Details.Events {
		item := place(event.AssetGID, encodedSize(event))
		item.Details.Events = append(item.Details.Events, event)
	}
	return parts, total
}

// sum adds up entries that differ only in amount, and sorts them by address.
func sum(activity []ingest.Activity, tokens map[string]ingest.Token) []ingest.Activity {
	compare := func(a, b ingest.Activity) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.AssetGID, b.AssetGID),
			cmp.Compare(a.Direction, b.Direction), cmp.Compare(a.EntryKind, b.EntryKind),
			cmp.Compare(strconv.FormatBool(a.IsConversion), strconv.FormatBool(b.IsConversion)))
	}
	var summed []ingest.Activity
	total := new(big.Int)
	for _, entry := range slices.SortedFunc(slices.Values(activity), compare) {
		if len(summed) == 0 || compare(summed[len(summed)-1], entry) != 0 {
			summed = append(summed, entry)
			total.SetInt64(0)
		} else {
			summed[len(summed)-1].Vout = nil
			summed[len(summed)-1].Spend = ""
		}
		delta, _ := new(big.Int).SetString(entry.Delta.Base, 10) // written by a source
		last := &summed[len(summed)-1].Delta
		last.Base = total.Add(total, delta).String()
		if token, ok := tokens[entry.AssetGID]; ok {
			last.Formatted = canonical.WholeUnits(last.Base, token.Decimals)
		}
	}
	return summed
}

// omitBusiest keeps as many contracts' entries as there is room for, from the contract with the fewest.
func omitBusiest(activity []ingest.Activity, tokens map[string]ingest.Token) []ingest.Activity {
	contract := func(entry ingest.Activity) string {
		_, asset, _ := strings.Cut(entry.AssetGID, "/")
		asset, _, _ = strings.Cut(asset, "/") // an NFT's id follows
		return asset
	}
	sizes := map[string]int{}
	for _, entry := range activity {
		token, ok := tokens[entry.AssetGID]
		if ok && sizes[contract(entry)] == 0 {
			sizes[contract(entry)] = encodedSize(token.GID) + encodedSize(token)
		}
		sizes[contract(entry)] += encodedSize(entry)
	}
	room, kept := maxJoinedBytes, map[string]bool{}
	for _, name := range slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(sizes[a]-sizes[b], cmp.Compare(a, b)) }) {
		room -= sizes[name]
		kept[name] = room >= 0
	}
	return slices.DeleteFunc(slices.Clone(activity), func(entry ingest.Activity) bool { return !kept[contract(entry)] })
}

// encodedSize counts the separator too. What can't be encoded fails when it is published.
func encodedSize(v any) int {
	encoded, _ := json.Marshal(v)
	return len(encoded) + 1
}
