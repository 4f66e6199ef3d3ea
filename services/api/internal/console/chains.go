package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/chainstatus"
	"github.com/chainbell/chainbell/services/internal/family"
)

// chainStatus is a chain, and how far its indexer has come.
type chainStatus struct {
	model.Blockchain
	// Tip is nil until an indexer has published a block.
	Tip   *model.Tip
	Stall chainstatus.Stall
}

// maxGapsShown keeps a chain with hundreds of gaps from filling the page.
const maxGapsShown = 5

// Gaps lists the first of the chain's gaps, the unread ones before the others.
func (c chainStatus) Gaps() []model.Gap {
	if c.Tip == nil || c.Tip.Coverage == nil {
		return nil
	}
	var unread, others []model.Gap
	for _, g := range c.Tip.Coverage.Gaps {
		if g.Reason == "unread" {
			unread = append(unread, g)
		} else {
			others = append(others, g)
		}
	}
	gaps := slices.Concat(unread, others)
	return gaps[:min(len(gaps), maxGapsShown)]
}

// chainStatuses lists the connected chains first. A principal who may not list chains gets only those, by their ids.
func chainStatuses(v *visit, tips []model.Tip) (statuses []chainStatus, err error) {
	chains, err := all[model.Blockchain](v, "listBlockchains")
	for _, tip := range tips {
		status := chainStatus{Blockchain: model.Blockchain{GID: tip.ChainGID, Name: tip.ChainGID}, Tip: &tip}
		i := slices.IndexFunc(chains, func(c model.Blockchain) bool { return c.GID == tip.ChainGID })
		if i >= 0 {
			status.Blockchain = chains[i]
			chains = slices.Delete(chains, i, i+1)
		}
		pace := chainstatus.Pace{CameAt: tip.ReceivedAt, MadeAt: model.Or(tip.BlockTime, time.Time{})}
		status.Stall = chainstatus.Judge(family.ChainOf(tip.ChainGID), pace, false, v.cfg.Now())
		statuses = append(statuses, status)
	}
	for _, chain := range chains {
		statuses = append(statuses, chainStatus{Blockchain: chain})
	}
	return statuses, err
}

// describePolicy says when a chain's transactions count as confirmed.
func describePolicy(c model.Confirmation) string {
	if c.Finalized {
		return "once final"
	}
	return "after " + format.Plural(model.Or(c.AfterBlocks, 0), "block")
}

func sortChains(chains []model.Blockchain) {
	slices.SortFunc(chains, func(a, b model.Blockchain) int { return cmp.Compare(a.Name, b.Name) })
}
