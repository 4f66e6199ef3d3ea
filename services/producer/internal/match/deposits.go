package match

import (
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/record"
)

// Offers returns an offer for each holding that gains something and each deposit subscription whose filter it passes,
// amounts aside. It also says why some of the other deposit subscriptions get none.
func (x *Index) Offers(tx *record.Transaction, own []record.Own, m Moment) (offers []*pb.DepositOffer, skips []Skip) {
	type pair struct {
		rule              *rule
		address, assetGID string
	}
	if !x.hasDeposits {
		return nil, nil
	}
	taken := map[*rule]bool{}
	offered := map[pair]bool{}
	var misses nearMisses
	for _, o := range own {
		entry := &tx.Activity[o.Index]
		for r := range x.firingOn(entry.Address, m) {
			if !r.isForDeposits() {
				continue
			}
			reason, detail := r.checkBesidesAmount(tx, entry)
			if entry.Direction == "out" || entry.IsFee() {
				reason, detail = reasonNoDeposit, ""
			}
			if reason != "" && !taken[r] {
				misses.note(Skip{r.ID, reason, detail})
			}
			name := pair{r, entry.Address, entry.AssetGID}
			if reason != "" || offered[name] {
				continue
			}
			taken[r] = true
			offered[name] = true
			misses.forget(r.ID)
			offers = append(offers, &pb.DepositOffer{
				SubscriptionId: r.ID, ChannelId: r.ChannelID, Address: entry.Address, AssetGid: entry.AssetGID, Label: o.Label,
				MinAmount: string(r.least(entry.AssetGID)), TakesInternal: r.Filter.Internal,
			})
		}
	}
	for r := range x.sampled.firing(m) {
		if !taken[r] && r.isForDeposits() {
			misses.noteUnmatched(r, len(own))
		}
	}
	return offers, misses
}
