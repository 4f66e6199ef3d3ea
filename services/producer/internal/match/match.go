// Package match decides which subscriptions a transaction notifies. It does no I/O.
package match

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
)

// Moment is something that happened to a transaction.
type Moment struct {
	// Episode is set for a report with no block, and names this stay in the mempool.
	Episode int64
	// InBlock is set for a report in a block.
	InBlock bool
	// The block's depth passed from From to To.
	From, To  uint64
	Confirmed bool
}

// Fires reports whether the moment is the one that a trigger waits for.
func (m Moment) Fires(t catalog.Trigger) bool {
	switch {
	case t.Kind == catalog.TriggerMempool:
		return m.Episode != 0
	case t.Kind == catalog.TriggerNetwork:
		return m.Confirmed
	case t.AfterBlocks == 0:
		return m.InBlock
	}
	return m.From < t.AfterBlocks && t.AfterBlocks <= m.To
}

// namespace is part of the stored format: another would notify of everything again.
var namespace = uuid.NewSHA1(uuid.NameSpaceURL, []byte("chainbell:notification"))

// ID makes a notification's id from what makes it distinct. No part but the last may hold a line break.
func ID(parts ...string) string {
	name := make([]byte, 0, 192)
	for _, part := range parts {
		name = append(append(name, part...), '\n')
	}
	return uuid.NewSHA1(namespace, name).String()
}

// EventID is the id of a subscription's notification of a transaction.
func (m Moment) EventID(subscriptionID string, tx *record.Transaction) string {
	if m.Episode != 0 {
		return ID(subscriptionID, tx.ChainGID, tx.Txid, strconv.FormatInt(m.Episode, 10))
	}
	return ID(subscriptionID, tx.ChainGID, tx.Txid)
}

// rule is a subscription with its filter normalised. Its addresses are in the index.
type rule struct {
	*catalog.Subscription
	assets    map[string]bool
	minAmount []byte
}

func (r *rule) passes(chainGID string, a *record.Activity) bool {
	f := &r.Filter
	return (len(f.ChainGIDs) == 0 || slices.Contains(f.ChainGIDs, chainGID)) &&
		(len(r.assets) == 0 || r.assets[a.AssetGID]) &&
		(f.Direction == "" || f.Direction == a.Direction) &&
		// Without leading zeros, the longer number is the larger.
		cmp.Or(cmp.Compare(len(a.Amount), len(r.minAmount)), bytes.Compare(a.Amount, r.minAmount)) >= 0
}

// Index holds one project's subscriptions, so that those which name other addresses cost a transaction nothing.
type Index struct {
	anyAddress []*rule
	byAddress  map[string][]*rule
}

// NewIndex leaves out the subscriptions that are not enabled.
func NewIndex(subscriptions []*catalog.Subscription) *Index {
	index := &Index{byAddress: map[string][]*rule{}}
	for _, s := range subscriptions {
		if !s.Enabled {
			continue
		}
		r := &rule{Subscription: s, minAmount: bytes.TrimLeft([]byte(s.Filter.MinAmount), "0")}
		for _, asset := range s.Filter.AssetGIDs {
			if r.assets == nil {
				r.assets = map[string]bool{}
			}
			r.assets[record.NormalAsset(asset)] = true
		}
		for _, address := range s.Filter.Addresses {
			address = record.NormalAddress(address)
			index.byAddress[address] = append(index.byAddress[address], r)
		}
		if len(s.Filter.Addresses) == 0 {
			index.anyAddress = append(index.anyAddress, r)
		}
	}
	return index
}

// Select returns, once each, the subscriptions that fire at the moment and that one of the project's own entries passes.
func (x *Index) Select(tx *record.Transaction, own []record.Own, moment Moment) []*catalog.Subscription {
	var selected []*catalog.Subscription
	taken := map[*rule]bool{}
	for _, o := range own {
		entry := &tx.Activity[o.Index]
		for _, rules := range [][]*rule{x.anyAddress, x.byAddress[entry.Address]} {
			for _, r := range rules {
				if !taken[r] && moment.Fires(r.Trigger) && r.passes(tx.ChainGID, entry) {
					taken[r] = true
					selected = append(selected, r.Subscription)
				}
			}
		}
	}
	return selected
}
