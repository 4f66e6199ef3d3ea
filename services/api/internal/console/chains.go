package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/family"
)

// chainStatus is a chain, and how far its indexer has come.
type chainStatus struct {
	model.Blockchain
	// Tip is nil until an indexer has published a block.
	Tip *model.Tip
	// Stalled is set when no block has come for far longer than the chain takes to make one.
	Stalled bool
}

// chainStatuses lists the connected chains first. A principal who may not list chains gets only those, by their ids.
func chainStatuses(v *visit, tips []model.Tip) (statuses []chainStatus, err error) {
	chains, err := all[model.Blockchain](v, "listBlockchains")
	for _, tip := range tips {
		status := chainStatus{Blockchain: model.Blockchain{GID: tip.ChainGID, Name: tip.ChainGID}, Tip: &tip}
		if i := slices.IndexFunc(chains, func(c model.Blockchain) bool { return c.GID == tip.ChainGID }); i >= 0 {
			status.Blockchain, chains = chains[i], slices.Delete(chains, i, i+1)
		}
		patience := 5 * time.Minute
		if status.Family == family.Bitcoin {
			patience = 2 * time.Hour
		}
		status.Stalled = v.cfg.Now().Sub(tip.ReceivedAt) > patience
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
	return "after " + plural(model.Or(c.AfterBlocks, 0), "block")
}

func sortChains(chains []model.Blockchain) {
	slices.SortFunc(chains, func(a, b model.Blockchain) int { return cmp.Compare(a.Name, b.Name) })
}
