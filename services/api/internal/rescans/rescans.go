// Package rescans lets projects ask for old blocks to be read again, and shares that work out to indexers.
package rescans

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/ingest"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	maxBlocks = 100_000
	// A project may have maxOpen rescans that are queued or running. Of those that have ended, the last maxEnded are kept.
	maxOpen, maxEnded = 100, 100
)

// API serves the routes.
type API struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	History *history.Store
	Ingest  *ingest.API
}

// Register adds the routes.
func (a *API) Register(router *rest.Router) {
	const read = "api:address:read"
	g := router.Group(
		"Rescans",
		"Finding deposits that were made before an address was tracked. A rescan reaches only the project that asked.",
	)
	rest.Handle(g, rest.Route{
		Pattern: "POST /rescans", Permission: "api:address:write", ID: "createRescan", Status: http.StatusCreated,
		Doc: "Ask for a rescan. The chain's indexer runs it, and it repeats no notification that the history knows.",
	}, a.create)
	rest.Handle(
		g,
		rest.Route{
			Pattern:    "GET /rescans",
			Permission: read,
			ID:         "listRescans",
			Doc:        "List the rescans. The last 100 that have ended are kept.",
		},
		a.list,
	)
	rest.Handle(
		g,
		rest.Route{Pattern: "GET /rescans/{id}", Permission: read, ID: "getRescan", Doc: "Get a rescan and its progress."},
		a.get,
	)
	rest.Handle(g, rest.Route{
		Pattern: "DELETE /rescans/{id}", Permission: "api:address:delete", ID: "cancelRescan",
		Doc: "Cancel a rescan. What it has found stays, and one that has ended is left as it is.",
	}, a.cancel)
	a.registerTurns(router)
}

func (a *API) create(ctx context.Context, call *rest.Call, in model.RescanInput) (answer model.RescanItem, err error) {
	r, err := a.check(in)
	if err != nil {
		return answer, err
	}
	r.ID, r.ProjectID, r.CreatedAt = call.Operation.ID, call.ProjectID, call.Operation.Time

	open := slices.DeleteFunc(a.Catalog.Rescans.Of(call.ProjectID), func(r *catalog.Rescan) bool { return !r.IsOpen() })
	if len(open) >= maxOpen && a.Catalog.Rescans.Get(r.ID) == nil {
		return answer, problem.Conflict(
			"The project has reached its limit of %d rescans that are queued or running. Wait for one, or cancel it.",
			maxOpen,
		)
	}
	if err := a.Add(ctx, r); err != nil {
		return answer, err
	}
	return a.answer(ctx, call, r)
}

// Add queues a rescan, unless one has its id already, and forgets the project's oldest that have ended.
func (a *API) Add(ctx context.Context, r *catalog.Rescan) error {
	ended := slices.DeleteFunc(a.Catalog.Rescans.Of(r.ProjectID), (*catalog.Rescan).IsOpen)
	slices.SortFunc(ended, func(x, y *catalog.Rescan) int { return y.FinishedAt.Compare(x.FinishedAt) })
	for _, old := range ended[min(len(ended), maxEnded):] {
		if err := a.Catalog.Rescans.Delete(ctx, old.ID); err != nil {
			return err
		}
	}
	if err := a.Catalog.Rescans.Create(ctx, r); !errors.Is(err, catalog.ErrExists) {
		return err
	}
	return nil
}

func (a *API) check(in model.RescanInput) (*catalog.Rescan, error) {
	r := &catalog.Rescan{Txid: canonical.Hash(strings.TrimSpace(in.Txid)), Status: catalog.RescanQueued}
	var faults problem.Fields
	chain := a.Catalog.Chain(strings.TrimSpace(in.ChainGID))
	if chain != nil {
		r.ChainGID = chain.GID
	} else {
		faults.Add("chain_gid", "is not a known chain; GET /v1/blockchains lists them")
	}
	from, to := in.FromHeight, in.ToHeight
	switch {
	case r.Txid != "" && (from != nil || to != nil):
		faults.Add("txid", "can't be given with from_height or to_height")
	case len(r.Txid) > record.MaxIDBytes || strings.ContainsFunc(r.Txid, func(c rune) bool { return c <= ' ' || c > '~' || c == '/' }):
		faults.Add("txid", "must be a transaction's id alone, of up to %d characters", record.MaxIDBytes)
	case r.Txid != "":
	case from == nil:
		faults.Add("from_height", "is required with to_height, unless txid is given")
	case to == nil:
		faults.Add("to_height", "is required with from_height")
	case *to < *from:
		faults.Add("to_height", "must not be below from_height")
	case *to-*from >= maxBlocks:
		faults.Add("to_height", "makes %d blocks, past the limit of 100,000 a rescan", *to-*from+1)
	default:
		r.FromHeight, r.ToHeight, r.NextHeight = *from, *to, *from
	}
	for i, value := range in.Addresses {
		faults.Check(fmt.Sprintf("addresses[%d]", i), address.Check(value))
		r.Addresses = append(r.Addresses, address.FormOn(r.ChainGID, value))
	}
	slices.Sort(r.Addresses)
	r.Addresses = slices.Compact(r.Addresses)
	return r, faults.Err()
}

func (a *API) list(ctx context.Context, call *rest.Call, paging model.Paging) (model.List[model.Rescan], error) {
	place := func(r *catalog.Rescan) rest.Position { return rest.Position{CreatedAt: r.CreatedAt, ID: r.ID} }
	return rest.Page(
		a.Catalog.Rescans.Of(call.ProjectID),
		paging,
		place,
		func(r *catalog.Rescan) (model.Rescan, error) { return a.show(ctx, call, r) },
	)
}

func (a *API) get(ctx context.Context, call *rest.Call, _ rest.None) (model.RescanItem, error) {
	r, err := a.find(call)
	if err != nil {
		return model.RescanItem{}, err
	}
	return a.answer(ctx, call, r)
}

func (a *API) cancel(ctx context.Context, call *rest.Call, _ rest.None) (none rest.None, err error) {
	r, err := a.find(call)
	if err != nil {
		return none, err
	}
	_, err = a.Catalog.Rescans.Update(ctx, r.ID, func(r *catalog.Rescan) error {
		if !r.IsOpen() {
			return catalog.ErrUnchanged
		}
		r.Finish(catalog.RescanCancelled, "", call.Now)
		return nil
	})
	return none, err
}

func (a *API) find(call *rest.Call) (*catalog.Rescan, error) {
	r := a.Catalog.Rescans.Get(call.Path("id"))
	if r == nil || r.ProjectID != call.ProjectID {
		return nil, problem.NotFound("rescan")
	}
	return r, nil
}

func (a *API) answer(ctx context.Context, call *rest.Call, r *catalog.Rescan) (answer model.RescanItem, err error) {
	answer.Item, err = a.show(ctx, call, r)
	if err != nil || !r.IsOpen() {
		return answer, err
	}
	var warnings problem.Warnings
	if model.Or(answer.Item.Waiting, "") == noIndexer {
		warnings.Add("chain_gid", "%s", noIndexer)
	}
	if a.Catalog.Addresses.Count(r.ProjectID) == 0 {
		warnings.Add("addresses", "the project tracks none, so nothing can be found")
	}
	for _, form := range r.Addresses {
		if _, tracked := a.Catalog.Addresses.Matching(r.ProjectID, form); !tracked {
			warnings.Add("addresses", "%s is not tracked, so nothing is found on it", form)
		}
	}
	answer.Warnings = warnings.List()
	return answer, nil
}

func (a *API) show(ctx context.Context, call *rest.Call, r *catalog.Rescan) (model.Rescan, error) {
	shown := model.Rescan{
		ID:          r.ID,
		ChainGID:    r.ChainGID,
		Txid:        model.OrNull(r.Txid),
		Addresses:   r.Addresses,
		Status:      r.Status,
		Found:       r.Found,
		IsAutomatic: r.IsAutomatic,
		BlocksTotal: r.ToHeight - r.FromHeight + 1,
		BlocksRead:  r.NextHeight - r.FromHeight,
		CreatedAt:   r.CreatedAt,
		FinishedAt:  model.TimeOrNull(r.FinishedAt),
	}
	if r.Txid == "" {
		shown.FromHeight, shown.ToHeight = &r.FromHeight, &r.ToHeight
	}
	if !r.IsOpen() {
		shown.Error = model.OrNull(r.Reason)
		return shown, nil
	}
	has, err := a.hasIndexer(ctx, r.ChainGID, call.Now)
	shown.Waiting = model.OrNull(r.Reason)
	if !has {
		shown.Waiting = new(noIndexer)
	}
	return shown, err
}
