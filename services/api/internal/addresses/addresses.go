// Package addresses manages the addresses that a project tracks.
package addresses

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/addresslist"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/payments"
	"github.com/chainbell/chainbell/services/internal/record"
)

type item = model.One[model.Address]

// API serves the routes.
type API struct {
	Catalog *catalog.Catalog
	History *history.Store
}

// Register adds the routes.
func (a *API) Register(router *rest.Router) {
	const read, write = "api:address:read", "api:address:write"
	g := router.Group("Addresses", "The addresses whose transactions the project hears of, on any chain.")
	rest.Handle(g, rest.Route{
		Pattern: "POST /addresses", Permission: write, ID: "createAddress", Status: http.StatusCreated,
		Doc: "Track an address. One that is tracked already is 409.",
	}, a.create)
	rest.Handle(g, rest.Route{Pattern: "GET /addresses", Permission: read, ID: "listAddresses", Doc: "List the addresses."}, a.list)
	rest.Handle(g, rest.Route{Pattern: "GET /addresses/{value}", Permission: read, ID: "getAddress", Doc: "Get an address."}, a.get)
	rest.HandlePatch(
		g,
		rest.Route{Pattern: "PATCH /addresses/{value}", Permission: write, ID: "updateAddress", Doc: "Change an address's label."},
		a.patch,
	)
	rest.Handle(
		g,
		rest.Route{
			Pattern:    "DELETE /addresses/{value}",
			Permission: "api:address:delete",
			ID:         "deleteAddress",
			Doc:        "Stop tracking an address. One that is derived from an extended key is 409.",
		},
		a.delete,
	)
	rest.HandleRaw[model.ImportInput](g, rest.Route{
		Pattern:     "POST /addresses/actions/import",
		Permission:  write,
		ID:          "importAddresses",
		Action:      "address.import",
		MaxBody:     record.MaxBodyBytes,
		AlsoAccepts: mediaCSV,
		Doc:         "Track up to 10,000 addresses, given as JSON or CSV. One that is tracked already gets the new label. After any invalid row, nothing is imported.",
	}, a.importMany)
}

func (a *API) create(ctx context.Context, call *rest.Call, in model.AddressInput) (item, error) {
	var faults problem.Fields
	check(&in, a.Catalog.Admission(), "", &faults)
	if err := faults.Err(); err != nil {
		return item{}, err
	}
	made := addressindex.Address{Value: in.Value, Label: model.Or(in.Label, ""), CreatedAt: call.Operation.Time}
	err := a.Catalog.Addresses.Create(ctx, call.ProjectID, made)
	if errors.Is(err, catalog.ErrExists) {
		stored, _ := a.Catalog.Addresses.Get(call.ProjectID, in.Value)
		if madeBy(call, stored) {
			return item{Item: Show(stored)}, nil
		}
		return item{}, problem.Conflict("The project tracks this address already.")
	}
	return item{Item: Show(made)}, err
}

// madeBy reports whether an earlier try of the call's operation stored the address. It has no id, but has the time.
func madeBy(call *rest.Call, stored addressindex.Address) bool {
	return call.Operation.Resumed && stored.CreatedAt.Equal(call.Operation.Time)
}

func (a *API) list(ctx context.Context, call *rest.Call, q model.AddressQuery) (model.List[model.Address], error) {
	position, err := rest.ParseCursor(q.Cursor)
	if err != nil {
		return model.List[model.Address]{}, err
	}
	var from int
	if position != nil {
		from, err = strconv.Atoi(position.ID)
		if err != nil || from < 1 {
			return model.List[model.Address]{}, problem.BadCursor()
		}
	}
	var found []addressindex.Address
	var next int
	if q.Q == "" {
		found, next = a.Catalog.Addresses.List(call.ProjectID, from, q.Size())
	} else {
		found, next, err = a.Catalog.Addresses.Search(ctx, call.ProjectID, q.Q, from, q.Size())
		if err != nil {
			return model.List[model.Address]{}, err
		}
	}
	var items []model.Address
	for _, stored := range found {
		items = append(items, Show(stored))
	}
	if next == 0 {
		return model.NewList(items, ""), nil
	}
	return model.NewList(items, rest.Position{CreatedAt: items[len(items)-1].CreatedAt, ID: strconv.Itoa(next)}.Cursor()), nil
}

func (a *API) get(_ context.Context, call *rest.Call, _ rest.None) (item, error) {
	stored, err := a.find(call)
	return item{Item: Show(stored)}, err
}

func (a *API) patch(ctx context.Context, call *rest.Call, patch rest.Patch[model.AddressInput]) (item, error) {
	stored, err := a.find(call)
	if err != nil {
		return item{}, err
	}
	stored, err = a.Catalog.Addresses.Update(ctx, call.ProjectID, stored.Value, func(stored *addressindex.Address) error {
		in, err := patch.Apply(model.AddressInput{Value: stored.Value, Label: &stored.Label})
		if err != nil {
			return err
		}
		// The value is not checked again: an earlier release may have stored a mistake, which can still be relabelled.
		var faults problem.Fields
		if address.Form(in.Value) != address.Form(stored.Value) {
			faults.Add("value", "can't be changed; delete this address and add the other")
		}
		stored.Label = model.Or(in.Label, "")
		faults.Check("label", addresslist.CheckLabel(stored.Label))
		return faults.Err()
	})
	return item{Item: Show(stored)}, err
}

func (a *API) delete(ctx context.Context, call *rest.Call, _ rest.None) (rest.None, error) {
	stored, err := a.find(call)
	if err != nil {
		return rest.None{}, err
	}
	if a.Catalog.Xpubs.Get(stored.XpubID) != nil {
		return rest.None{}, problem.Conflict(
			"This address is derived from the extended key %s, and can only be removed with it.",
			stored.XpubID,
		)
	}
	if err := a.checkNoOpenInvoice(ctx, call.ProjectID, stored.Value); err != nil {
		return rest.None{}, err
	}
	return rest.None{}, a.Catalog.Addresses.Remove(ctx, call.ProjectID, stored)
}

// checkNoOpenInvoice fails while the database is down too, unless the project has never made an invoice.
func (a *API) checkNoOpenInvoice(ctx context.Context, projectID, value string) error {
	hasInvoices, err := a.Catalog.HasInvoices(ctx, projectID)
	if !hasInvoices {
		return err
	}
	err = a.History.Payments.CheckNoOpenInvoice(ctx, projectID, address.Spellings(value))
	if open, ok := errors.AsType[*payments.ConflictError](err); ok {
		return problem.Conflict("The address has the open invoice %s, whose payment would go unseen. Cancel it, or wait for its end.", open.ID)
	}
	return err
}

func (a *API) find(call *rest.Call) (addressindex.Address, error) {
	stored, found := a.Catalog.Addresses.Get(call.ProjectID, call.Path("value"))
	if !found {
		return stored, problem.NotFound("address")
	}
	return stored, nil
}

// check makes the address bare and notes the input's faults, with their names after prefix.
func check(in *model.AddressInput, admission address.Admission, prefix string, faults *problem.Fields) {
	in.Value = address.Bare(in.Value)
	faults.Check(prefix+"value", admission.Check(in.Value))
	faults.Check(prefix+"label", addresslist.CheckLabel(model.Or(in.Label, "")))
}

// Show returns an address as the API shows it.
func Show(a addressindex.Address) model.Address {
	return model.Address{
		Value:     a.Value,
		Label:     a.Label,
		Family:    model.OrNull(address.Family(a.Value)),
		CreatedAt: a.CreatedAt,
		XpubID:    a.XpubID,
		Path:      a.Path,
	}
}
