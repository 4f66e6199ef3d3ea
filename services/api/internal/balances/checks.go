package balances

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/ingest"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/chainstatus"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/history/balances"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

const (
	// silentFor is how long an indexer may be busy with a claim before it is missed.
	silentFor = time.Minute

	noIndexer   = "no indexer of this chain is asking for balances to look up; it goes on when the operator runs one"
	unconfirmed = "the node answered for a block that is not confirmed yet"
)

func (a *API) registerChecks(g rest.Group) {
	const read = "api:address:read"
	rest.Handle(g, rest.Route{
		Pattern: "POST /balance-checks", Permission: "api:address:write", ID: "createBalanceCheck", Status: http.StatusCreated,
		Doc: "Check every tracked address now. The chain's indexer looks each up, those with no entries too.",
	}, a.createCheck)
	rest.Handle(g, rest.Route{
		Pattern: "GET /balance-checks", Permission: read, ID: "listBalanceChecks",
		Doc: "List the checks. The last 100 that have ended are kept.",
	}, a.listChecks)
	rest.Handle(g, rest.Route{
		Pattern: "GET /balance-checks/{id}", Permission: read, ID: "getBalanceCheck", Doc: "Get a check and its progress.",
	}, a.getCheck)
	rest.Handle(g, rest.Route{
		Pattern: "DELETE /balance-checks/{id}", Permission: "api:address:delete", ID: "cancelBalanceCheck",
		Doc: "Cancel a check. What it has compared stays, and one that has ended is left as it is.",
	}, a.cancelCheck)
}

func (a *API) createCheck(
	ctx context.Context,
	call *rest.Call,
	in model.BalanceCheckInput,
) (none model.One[model.BalanceCheck], err error) {
	chain := a.Catalog.Chain(strings.TrimSpace(in.ChainGID))
	if chain == nil {
		return none, problem.Invalid("chain_gid", unknownChain)
	}
	var assets []string
	var faults problem.Fields
	for i, text := range in.AssetGIDs {
		asset, err := assetOn(chain.GID, text)
		if err == nil {
			err = address.CheckAsset(asset)
		}
		faults.Check(fmt.Sprintf("asset_gids[%d]", i), err)
		assets = append(assets, asset)
	}
	if err := faults.Err(); err != nil {
		return none, err
	}
	if len(assets) == 0 {
		assets, err = a.defaultAssets(ctx, call.ProjectID, chain.GID)
		if err != nil {
			return none, err
		}
	}
	slices.Sort(assets)
	err = a.History.Balances.AddCheck(ctx, balances.Check{
		ID: call.Operation.ID, ProjectID: call.ProjectID, ChainGID: chain.GID, AssetGIDs: slices.Compact(assets),
		AddressesTotal: int64(a.Catalog.Addresses.Count(call.ProjectID)), CreatedAt: call.Operation.Time,
	})
	if errors.Is(err, balances.ErrTooManyChecks) {
		return none, problem.Conflict("The project has reached its limit of %d checks that are queued or running. "+
			"Wait for one, or cancel it.", balances.MaxOpenChecks)
	}
	if err != nil {
		return none, err
	}
	return a.findCheck(ctx, call, call.Operation.ID)
}

func (a *API) defaultAssets(ctx context.Context, projectID, chainGID string) ([]string, error) {
	if family.ChainOf(chainGID).Coin.GID == "" {
		// The balances are what names this chain's coin.
		if err := a.catchUp(ctx, projectID); err != nil {
			return nil, err
		}
	}
	t, err := a.trackedOn(ctx, chainGID)
	if err != nil {
		return nil, err
	}
	assets := t.Assets(projectID)
	if len(assets) == 0 {
		// A check of nothing would pass.
		return nil, problem.Invalid("asset_gids", "is required, since Chainbell knows no asset of this chain")
	}
	return assets, nil
}

func (a *API) listChecks(ctx context.Context, call *rest.Call, paging model.Paging) (none model.List[model.BalanceCheck], err error) {
	all, err := a.History.Balances.Checks(ctx, call.ProjectID)
	if err != nil {
		return none, err
	}
	place := func(c balances.Check) rest.Position { return rest.Position{CreatedAt: c.CreatedAt, ID: c.ID} }
	return rest.Page(
		all,
		paging,
		place,
		func(c balances.Check) (model.BalanceCheck, error) { return a.showCheck(ctx, c, call.Now) },
	)
}

func (a *API) getCheck(ctx context.Context, call *rest.Call, _ rest.None) (model.One[model.BalanceCheck], error) {
	return a.findCheck(ctx, call, call.Path("id"))
}

func (a *API) cancelCheck(ctx context.Context, call *rest.Call, _ rest.None) (rest.None, error) {
	err := a.History.Balances.CancelCheck(ctx, call.ProjectID, call.Path("id"), call.Now)
	if errors.Is(err, sqldb.ErrNotFound) {
		err = problem.NotFound("balance check")
	}
	return rest.None{}, err
}

func (a *API) findCheck(ctx context.Context, call *rest.Call, id string) (answer model.One[model.BalanceCheck], err error) {
	all, err := a.History.Balances.Checks(ctx, call.ProjectID)
	if err != nil {
		return answer, err
	}
	place := slices.IndexFunc(all, func(c balances.Check) bool { return c.ID == id })
	if place < 0 {
		return answer, problem.NotFound("balance check")
	}
	answer.Item, err = a.showCheck(ctx, all[place], call.Now)
	return answer, err
}

func (a *API) showCheck(ctx context.Context, c balances.Check, now time.Time) (model.BalanceCheck, error) {
	shown := model.BalanceCheck{
		ID: c.ID, ChainGID: c.ChainGID, AssetGIDs: c.AssetGIDs, Status: c.Status,
		AddressesRead: c.AddressesRead, AddressesTotal: c.AddressesTotal,
		Checked: c.Checked, Differences: c.Differences, Failed: c.Failed, Unsupported: c.Unsupported, Error: model.OrNull(c.Reason),
		CreatedAt: c.CreatedAt, FinishedAt: model.TimeOrNull(c.FinishedAt),
	}
	status, err := chainstatus.Read(ctx, a.Broker, c.ChainGID)
	if err != nil {
		return shown, err
	}
	shown.Gaps = model.Or(ingest.ShowCoverage(status), model.Coverage{}).Gaps
	switch {
	case shown.FinishedAt != nil:
	case c.AwaitsConfirmation:
		shown.Waiting = new(unconfirmed)
	case now.Sub(c.TurnAt) > silentFor:
		hasIndexer, err := a.hasIndexer(ctx, c.ChainGID)
		if !hasIndexer {
			shown.Waiting = new(noIndexer)
		}
		return shown, err
	}
	return shown, nil
}
