// Package xpubs manages the extended public keys whose addresses a project tracks.
package xpubs

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/addresslist"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/xpub"
)

const (
	defaultGapLimit = 1000
	maxPerProject   = 10_000
	// maxAhead bounds what a project's keys track past the last address used, since a small request adds many.
	maxAhead = maxPerProject * 2 * defaultGapLimit
	// maxStep bounds the addresses that one request adds to a branch, and maxDerivations the keys derived for them.
	maxStep, maxDerivations = 100_000, 300_000
)

type item = model.One[model.Xpub]

// API serves the routes.
type API struct {
	Catalog *catalog.Catalog
	History *history.Store
}

// Register adds the routes.
func (a *API) Register(router *rest.Router) {
	const read = "api:address:read"
	g := router.Group(
		"Extended keys",
		"Accounts whose addresses are derived as they are used. Those are ordinary addresses, with xpub_id and path.",
	)
	rest.Handle(g, rest.Route{
		Pattern:    "POST /xpubs",
		Permission: "api:address:write",
		ID:         "createXpub",
		Status:     http.StatusCreated,
		Doc:        "Track an extended public key or an output descriptor. One whose addresses another key has is 409. Rescan to find what it received before.",
	}, a.create)
	rest.Handle(g, rest.Route{Pattern: "GET /xpubs", Permission: read, ID: "listXpubs", Doc: "List the extended keys."}, a.list)
	rest.Handle(g, rest.Route{Pattern: "GET /xpubs/{id}", Permission: read, ID: "getXpub", Doc: "Get an extended key."}, a.get)
	rest.HandlePatch(g, rest.Route{
		Pattern: "PATCH /xpubs/{id}", Permission: "api:address:write", ID: "updateXpub",
		Doc: "Raise an extended key's gap_limit or next_index. Rescan to find what the added addresses received before.",
	}, a.patch)
	rest.Handle(g, rest.Route{
		Pattern: "POST /xpubs/{id}/addresses/next", Permission: "api:address:write", ID: "nextAddress", Status: http.StatusCreated,
		Action: "xpub.next_address",
		Doc:    "Hand out an address that is tracked, has not been seen in a transaction, and was never handed out before.",
	}, a.next)
	rest.Handle(g, rest.Route{
		Pattern: "DELETE /xpubs/{id}", Permission: "api:address:delete", ID: "deleteXpub",
		Doc: "Stop tracking an extended key and its addresses. Those that were tracked before the key reached them stay.",
	}, a.delete)
}

func (a *API) create(ctx context.Context, call *rest.Call, in model.XpubInput) (item, error) {
	var faults problem.Fields
	account, err := xpub.Parse(in.Value, in.AddressType, in.ChainGID)
	switch {
	case errors.Is(err, xpub.ErrType):
		faults.Check("address_type", err)
	case errors.Is(err, xpub.ErrChain):
		faults.Check("chain_gid", err)
	default:
		faults.Check("value", err)
	}
	faults.Check("label", addresslist.CheckLabel(in.Label))
	if err := faults.Err(); err != nil {
		return item{}, err
	}
	// If it exists, an earlier try of this operation made it from the same input.
	earlier := a.Catalog.Xpubs.Get(call.Operation.ID)
	if earlier != nil {
		return answer(earlier)
	}
	if a.Catalog.Xpubs.Count(call.ProjectID) >= maxPerProject {
		return item{}, problem.Conflict("The project has reached its limit of %d extended keys.", maxPerProject)
	}
	x := &catalog.Xpub{
		ID: call.Operation.ID, ProjectID: call.ProjectID, Value: account.Value, Label: in.Label, AddressType: account.Type,
		ChainGID: account.ChainGID, GapLimit: model.Or(in.GapLimit, defaultGapLimit), CreatedAt: call.Operation.Time,
	}
	if err := checkStep("gap_limit", x.GapLimit, account); err != nil {
		return item{}, err
	}
	if err := a.checkRoom(call.ProjectID, x.GapLimit*len(account.Branches())); err != nil {
		return item{}, err
	}
	if err := a.Catalog.AddXpub(ctx, x, account); errors.Is(err, catalog.ErrExists) {
		return item{}, problem.Conflict("The project tracks this key already, with this type of address.")
	} else if err != nil {
		return item{}, err
	}
	return answer(x)
}

// checkStep refuses more addresses than one request has the time to derive.
func checkStep(field string, more int, account *xpub.Account) error {
	most := min(maxStep, maxDerivations/account.Keys())
	if more > most {
		return problem.Invalid(field, "may add up to %d addresses at a time for this key; raise it in steps", most)
	}
	return nil
}

func (a *API) checkRoom(projectID string, more int) error {
	ahead := more
	for _, x := range a.Catalog.Xpubs.Of(projectID) {
		ahead += x.GapLimit * len(x.Windows)
	}
	if ahead > maxAhead {
		return problem.Conflict("The gap limits of the project's keys may add up to %d, counting Bitcoin's twice.", maxAhead)
	}
	return nil
}

func (a *API) list(_ context.Context, call *rest.Call, paging model.Paging) (model.List[model.Xpub], error) {
	place := func(x *catalog.Xpub) rest.Position { return rest.Position{CreatedAt: x.CreatedAt, ID: x.ID} }
	return rest.Page(a.Catalog.Xpubs.Of(call.ProjectID), paging, place, show)
}

func (a *API) get(_ context.Context, call *rest.Call, _ rest.None) (item, error) {
	x, err := a.find(call)
	if err != nil {
		return item{}, err
	}
	return answer(x)
}

func (a *API) patch(ctx context.Context, call *rest.Call, patch rest.Patch[model.XpubLimitInput]) (item, error) {
	x, err := a.find(call)
	if err != nil {
		return item{}, err
	}
	in, err := patch.Apply(model.XpubLimitInput{GapLimit: x.GapLimit, NextIndex: x.NextIndex()})
	if err != nil {
		return item{}, err
	}
	if err := a.checkRaise(x, in); err != nil {
		return item{}, err
	}
	if in.NextIndex > x.NextIndex() {
		if err := a.Catalog.RaiseNextIndex(ctx, x.ID, in.NextIndex); err != nil {
			return item{}, explain(err)
		}
	}
	x, err = a.Catalog.RaiseGapLimit(ctx, x.ID, in.GapLimit)
	if err != nil {
		return item{}, explain(err)
	}
	return answer(x)
}

func (a *API) checkRaise(x *catalog.Xpub, in model.XpubLimitInput) error {
	switch {
	case in.GapLimit < x.GapLimit:
		return problem.Invalid("gap_limit", "can only be raised from %d, since addresses within it may have been handed out", x.GapLimit)
	case in.NextIndex < x.NextIndex():
		return problem.Invalid("next_index", "can only be raised from %d, so that no address is handed out twice", x.NextIndex())
	}
	account, err := x.Account()
	if err != nil {
		return err
	}
	return cmp.Or(
		checkStep("gap_limit", in.GapLimit-x.GapLimit, account),
		checkStep("next_index", in.NextIndex-x.NextIndex(), account),
		a.checkRoom(x.ProjectID, (in.GapLimit-x.GapLimit)*len(x.Windows)),
	)
}

func (a *API) delete(ctx context.Context, call *rest.Call, _ rest.None) (rest.None, error) {
	x, err := a.find(call)
	if err != nil {
		return rest.None{}, err
	}
	if err := a.checkNoOpenInvoice(ctx, x); err != nil {
		return rest.None{}, err
	}
	return rest.None{}, a.Catalog.DeleteXpub(ctx, x.ID)
}

func (a *API) find(call *rest.Call) (*catalog.Xpub, error) {
	x := a.Catalog.Xpubs.Get(call.Path("id"))
	if x == nil || x.ProjectID != call.ProjectID {
		return nil, problem.NotFound("extended key")
	}
	return x, nil
}

func answer(x *catalog.Xpub) (item, error) {
	shown, err := show(x)
	return item{Item: shown}, err
}

func show(x *catalog.Xpub) (model.Xpub, error) {
	account, err := x.Account()
	if err != nil {
		return model.Xpub{}, err
	}
	first, err := account.First()
	if err != nil {
		return model.Xpub{}, err
	}
	shown := model.Xpub{
		ID: x.ID, Value: x.Value, Label: x.Label, AddressType: x.AddressType, GapLimit: x.GapLimit,
		ChainGID: model.OrNull(account.ChainGID), NextIndex: x.NextIndex(),
		FirstAddress: first, ReceiveTracked: x.Windows[0], CreatedAt: x.CreatedAt,
	}
	if len(x.Windows) > 1 {
		shown.ChangeTracked = x.Windows[1]
	}
	return shown, nil
}
