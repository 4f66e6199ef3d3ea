package balances

import (
	"context"
	"maps"
	"slices"

	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/family"
)

// tracked is the catalog as the checks of one chain see it.
type tracked struct {
	catalog *catalog.Catalog
	chain   *catalog.Blockchain
	known   family.Chain
	// listed are the chain's coin and its listed tokens.
	listed []string
}

func (a *API) trackedOn(ctx context.Context, chainGID string) (t tracked, err error) {
	chain := a.Catalog.Chain(chainGID)
	if chain == nil {
		return t, problem.Invalid("chain_gid", unknownChain)
	}
	t = tracked{catalog: a.Catalog, chain: chain, known: family.ChainOf(chain.GID)}
	for _, asset := range t.known.Assets() {
		t.listed = append(t.listed, asset.GID)
	}
	switch {
	case t.known.Coin.GID == "":
		// Only its transactions say what the coin of an outside indexer's chain is called.
		t.listed, err = a.History.Balances.Coins(ctx, chain.GID)
	case !t.known.HasNoCoin:
		t.listed = append(t.listed, t.known.Coin.GID)
	}
	return t, err
}

func (t tracked) Projects() map[string]int {
	counts := map[string]int{}
	for _, project := range t.catalog.Projects.All() {
		count := t.catalog.Addresses.Count(project.ID)
		if count > 0 {
			counts[project.ID] = count
		}
	}
	return counts
}

func (t tracked) Addresses(projectID string, from, limit int) (forms []string, read, next int) {
	page, next := t.catalog.Addresses.List(projectID, from, limit)
	for _, a := range page {
		form := address.FormOn(t.chain.GID, a.Value)
		if address.IsOn(t.known, t.chain.Family, form) {
			forms = append(forms, form)
		}
	}
	return forms, len(page), next
}

func (t tracked) Assets(projectID string) []string {
	assets := slices.Clone(t.listed)
	for _, s := range t.catalog.Subscriptions.Of(projectID) {
		for _, named := range slices.AppendSeq(slices.Clone(s.Filter.AssetGIDs), maps.Keys(s.Filter.MinAmounts)) {
			asset, err := assetOn(t.chain.GID, named)
			if err == nil {
				assets = append(assets, asset)
			}
		}
	}
	slices.Sort(assets)
	return slices.Compact(assets)
}

func (t tracked) Tracks(projectID, form string) bool {
	_, isTracked := t.catalog.Addresses.Matching(projectID, form)
	return isTracked
}

func (t tracked) Trackers(form string) (projectIDs []string) {
	for _, tracker := range t.catalog.Addresses.AppendTrackers(nil, form) {
		projectIDs = append(projectIDs, tracker.ProjectID)
	}
	return projectIDs
}
