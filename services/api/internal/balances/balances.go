// Package balances says what a project's addresses hold, and has the chain itself check that: it shares look-ups out to
// indexers, compares what their nodes say, and follows each difference up.
package balances

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rescans"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/chainstatus"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/balances"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	// An answer that must be current waits for longWait and then fails. One that may lag waits shortWait.
	longWait, shortWait = 5 * time.Second, 250 * time.Millisecond

	mediaCSV     = "text/csv"
	unknownChain = "is not a known chain; GET /v1/blockchains lists them"
)

var errCatchingUp = problem.Unavailable("The balances are catching up with the project's transactions, " +
	"as they must after an upgrade or a burst. Try again shortly.")

// API serves the routes.
type API struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	History *history.Store
	Rescans *rescans.API
}

// Register adds the routes.
func (a *API) Register(router *rest.Router) {
	const read = "api:transaction:read"
	g := router.Group("Balances", "What each tracked address holds by the project's transactions, and whether the chain agrees. "+
		"These routes are 503 while the database is down.")
	rest.Handle(g, rest.Route{
		Pattern: "GET /balances", Permission: read, ID: "listBalances", Streams: mediaCSV,
		Doc: "List the balances. They come by asset, listed assets first. An address has one once it has an entry or has been " +
			"looked up. With Accept: text/csv, the answer is all that match, not one page.",
	}, a.list)
	rest.Handle(g, rest.Route{
		Pattern: "GET /balances/totals", Permission: read, ID: "listBalanceTotals",
		Doc: "List the project's sum for each asset, and how many balances differ.",
	}, a.totals)
	rest.Handle(g, rest.Route{
		Pattern: "POST /balances/actions/accept", Permission: "api:address:write", ID: "acceptBalances", Action: "balance.accept",
		Status: http.StatusOK,
		Doc: "Accept differences. Each balance that differs starts anew from the node's figure at its checked block, as a wallet " +
			"older than its tracking needs. That is never a deposit.",
	}, a.accept)
	a.registerChecks(g)
	a.registerLookups(router)
}

// filter refuses what can never match, since an empty list would pass for proof that nothing differs.
func (a *API) filter(projectID string, chainGID, addressText, assetGID *string) (balances.Filter, error) {
	f := balances.Filter{ProjectID: projectID}
	var faults problem.Fields
	if chainGID != nil {
		chain := a.Catalog.Chain(strings.TrimSpace(*chainGID))
		if chain == nil {
			faults.Add("chain_gid", unknownChain)
		} else {
			f.ChainGID = chain.GID
		}
	}
	if addressText != nil {
		if _, tracked := a.Catalog.Addresses.Get(projectID, *addressText); !tracked {
			faults.Check("address", address.Check(*addressText))
		}
		f.Addresses = address.Spellings(*addressText)
	}
	if assetGID != nil {
		var err error
		f.AssetGID, err = assetOn(f.ChainGID, *assetGID)
		faults.Check("asset_gid", err)
	}
	return f, faults.Err()
}

// assetOn returns the one form of an asset, which must be on a chain unless that is empty.
func assetOn(chainGID, text string) (string, error) {
	text = strings.TrimSpace(text)
	if !record.IsAssetGID(text) {
		return "", errors.New("must be a CAIP-19 asset id, such as eip155:1/slip44:60")
	}
	if chainGID != "" && canonical.AssetChain(text) != canonical.Chain(chainGID) {
		return "", errors.New("must be an asset of the chain " + chainGID)
	}
	return canonical.Asset(text), nil
}

// catchUp waits until a project's balances have all that the producers have decided.
func (a *API) catchUp(ctx context.Context, projectID string) error {
	ctx, cancel := context.WithTimeout(ctx, longWait)
	defer cancel()
	if err := a.History.Ping(ctx); err != nil {
		return err
	}
	if err := a.Broker.Await(ctx, broker.QueueRecordBatches); err != nil {
		return err
	}
	err := a.History.Balances.Fold(ctx, projectID)
	if err != nil && ctx.Err() != nil {
		return errCatchingUp
	}
	return err
}

// confirmedHeights returns where the chains of a filter's balances stand, once the balances have come that far.
func (a *API) confirmedHeights(ctx context.Context, f balances.Filter) (balances.Heights, error) {
	// A caller that has just published a block expects to see it, unless the producer is far behind.
	awaiting, cancel := context.WithTimeout(ctx, shortWait)
	defer cancel()
	heights := balances.Heights{}
	for _, chain := range a.Catalog.Blockchains.All() {
		if f.ChainGID != "" && f.ChainGID != chain.GID {
			continue
		}
		_ = a.Broker.AwaitIngest(awaiting, chain.GID)
		status, err := chainstatus.Read(ctx, a.Broker, chain.GID)
		if err != nil {
			return nil, err
		}
		heights[chain.GID] = confirmedHeight(status)
	}
	return heights, a.catchUp(ctx, f.ProjectID)
}

// heightsAt gives a height to the one chain that a filter's balances are on.
func (a *API) heightsAt(ctx context.Context, f balances.Filter, text string) (balances.Heights, error) {
	height, err := strconv.ParseInt(text, 10, 64)
	if err != nil || height < 0 {
		return nil, problem.Invalid("at_height", "must be a block's height, in plain digits")
	}
	if _, err := a.confirmedHeights(ctx, f); err != nil {
		return nil, err
	}
	chains, err := a.History.Balances.Chains(ctx, f)
	if err != nil || len(chains) == 0 {
		return nil, err
	}
	if len(chains) > 1 {
		return nil, problem.Invalid("chain_gid", "is required with at_height, since the balances are on %s", strings.Join(chains, " and "))
	}
	status, err := chainstatus.Read(ctx, a.Broker, chains[0])
	if err != nil {
		return nil, err
	}
	tip := status.GetTip()
	if tip != nil && uint64(height) > tip.GetHeight() {
		return nil, problem.Invalid("at_height", "is above the chain's tip, which is at %d", tip.GetHeight())
	}
	return balances.Heights{chains[0]: height}, nil
}

func (a *API) list(ctx context.Context, call *rest.Call, q model.BalanceQuery) (none model.List[model.Balance], err error) {
	f, err := a.filter(call.ProjectID, model.OrNull(q.ChainGID), model.OrNull(q.Address), model.OrNull(q.AssetGID))
	if err != nil {
		return none, err
	}
	f.Status = ledger.BalanceStatus(q.Status)
	var heights balances.Heights
	if q.AtHeight == "" {
		heights, err = a.confirmedHeights(ctx, f)
	} else {
		heights, err = a.heightsAt(ctx, f, q.AtHeight)
	}
	if err != nil {
		return none, err
	}
	if strings.Contains(call.Request.Header.Get("Accept"), mediaCSV) {
		return none, a.export(ctx, call, f, heights)
	}
	rows, next, err := a.History.Balances.List(ctx, f, heights, sqldb.Page{Limit: q.Size(), Cursor: q.Cursor})
	items := make([]model.Balance, len(rows))
	for i, row := range rows {
		items[i] = a.show(call.ProjectID, row)
	}
	return model.NewList(items, next), err
}

func heightOrNull(height int64) *int64 {
	if height == ledger.NoHeight {
		return nil
	}
	return &height
}

func (a *API) show(projectID string, b balances.Balance) model.Balance {
	tracked, isTracked := a.Catalog.Addresses.Matching(projectID, b.Address)
	state := b.State
	decimals := b.Asset.Decimals
	shown := model.Balance{
		Address: b.Address, Label: tracked.Label, IsTracked: isTracked,
		ChainGID: b.ChainGID, Asset: b.Asset, Amount: ledger.QuantityOf(b.Amount, decimals),
		BlockHeight: heightOrNull(b.Height), Status: string(state.Status), AgreedHeight: heightOrNull(state.AgreedHeight),
		IsRescanning: state.Inquiry.Stage == ledger.InquiryOpen || state.Inquiry.Stage == ledger.InquiryRescanning,
	}
	if state.Status == ledger.BalanceAgrees || state.Status == ledger.BalanceDiffers {
		shown.Difference = &model.Difference{Quantity: ledger.QuantityOf(state.Difference, decimals)}
		shown.CheckedHeight = &state.Checked.Height
		shown.CheckedAt = &state.Checked.At
	}
	if b.Accepted != nil {
		shown.Accepted = &model.AcceptedBalance{
			BlockHeight: b.Accepted.Height, Amount: ledger.QuantityOf(b.Accepted.Amount, decimals),
			Note: b.Accepted.Note, AcceptedAt: b.Accepted.At,
		}
	}
	return shown
}

func (a *API) totals(ctx context.Context, call *rest.Call, q model.BalanceTotalsQuery) (answer model.BalanceTotalList, err error) {
	f, err := a.filter(call.ProjectID, model.OrNull(q.ChainGID), nil, model.OrNull(q.AssetGID))
	if err != nil {
		return answer, err
	}
	heights, err := a.confirmedHeights(ctx, f)
	if err != nil {
		return answer, err
	}
	page, err := a.History.Balances.Totals(ctx, f, heights, sqldb.Page{Limit: q.Size(), Cursor: q.Cursor})
	answer.Differing = page.Differing
	answer.Meta.NextCursor = model.OrNull(page.Cursor)
	for _, t := range page.Totals {
		shown := model.BalanceTotal{
			ChainGID: t.ChainGID, Asset: t.Asset, Amount: ledger.QuantityOf(t.Amount, t.Asset.Decimals), BlockHeight: heightOrNull(t.Height),
			Agreeing: t.Counts[ledger.BalanceAgrees], Differing: t.Counts[ledger.BalanceDiffers],
			Unchecked: t.Counts[ledger.BalanceUnchecked], Unsupported: t.Counts[ledger.BalanceUnsupported],
		}
		shown.Balances = shown.Agreeing + shown.Differing + shown.Unchecked + shown.Unsupported
		answer.Items = append(answer.Items, shown)
	}
	return answer, err
}

func (a *API) accept(ctx context.Context, call *rest.Call, in model.AcceptBalancesInput) (answer model.AcceptedBalances, err error) {
	f, err := a.filter(call.ProjectID, &in.ChainGID, in.Address, in.AssetGID)
	if err != nil {
		return answer, err
	}
	in.Note = strings.TrimSpace(in.Note)
	if in.Note == "" {
		return answer, problem.Invalid("note", "is required: say why the chain's figure is right")
	}
	// A rescan may just have explained a difference.
	if err := a.catchUp(ctx, call.ProjectID); err != nil {
		return answer, err
	}
	answer.Accepted, err = a.History.Balances.Accept(ctx, f, in.Note, call.Now)
	call.Change = rest.Change{ObjectID: model.Or(in.Address, f.ChainGID), After: struct {
		model.AcceptBalancesInput
		model.AcceptedBalances
	}{in, answer}}
	return answer, err
}
