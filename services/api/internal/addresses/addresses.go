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
	"github.com/chainbell/chainbell/services/internal/addresslist"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
)

type item = model.One[model.Address]

// API serves the routes.
type API struct {
	Catalog *catalog.Catalog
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
	rest.HandlePatch(g, rest.Route{Pattern: "PATCH /addresses/{value}", Permission: write, ID: "updateAddress", Doc: "Change an address's label."}, a.patch)
	rest.Handle(g, rest.Route{Pattern: "DELETE /addresses/{value}", Permission: "api:address:delete", ID: "deleteAddress", Doc: "Stop tracking an address."}, a.delete)
	rest.HandleRaw[model.ImportInput](g, rest.Route{
		Pattern: "POST /addresses/actions/import", Permission: write, ID: "importAddresses", MaxBody: record.MaxBodyBytes, AlsoAccepts: mediaCSV,
		Doc: "Track up to 10,000 addresses, given as JSON or CSV. One that is tracked already gets the new label. After any invalid row, nothing is imported.",
	}, a.importMany)
}

func (a *API) create(ctx context.Context, call *rest.Call, in model.AddressInput) (item, error) {
	var faults problem.Fields
	check(&in, "", &faults)
	if err := faults.Err(); err != nil {
		return item{}, err
	}
	address := catalog.Address{Value: in.Value, Label: model.Or(in.Label, ""), CreatedAt: call.Operation.Time}
	err := a.Catalog.Addresses.Create(ctx, call.ProjectID, address)
	if errors.Is(err, catalog.ErrExists) {
		if stored, _ := a.Catalog.Addresses.Get(call.ProjectID, in.Value); madeBy(call, stored) {
			return item{Item: model.Address(stored)}, nil
		}
		return item{}, problem.Conflict("The project tracks this address already.")
	}
	return item{Item: model.Address(address)}, err
}

// madeBy reports whether an earlier run of the call's operation stored the address. It has no id, but has the time.
func madeBy(call *rest.Call, stored catalog.Address) bool {
	return call.Operation.Resumed && stored.CreatedAt.Equal(call.Operation.Time)
}

func (a *API) list(_ context.Context, call *rest.Call, paging model.Paging) (model.List[model.Address], error) {
	position, err := rest.ParseCursor(paging.Cursor)
	if err != nil {
		return model.List[model.Address]{}, err
	}
	var from int
	if position != nil {
		if from, err = strconv.Atoi(position.ID); err != nil || from < 1 {
			return model.List[model.Address]{}, problem.BadCursor()
		}
	}
	addresses, next := a.Catalog.Addresses.List(call.ProjectID, from, paging.Size())
	var items []model.Address
	for _, address := range addresses {
		items = append(items, model.Address(address))
	}
	if next == 0 {
		return model.NewList(items, ""), nil
	}
	return model.NewList(items, rest.Position{CreatedAt: items[len(items)-1].CreatedAt, ID: strconv.Itoa(next)}.Cursor()), nil
}

func (a *API) get(_ context.Context, call *rest.Call, _ rest.None) (item, error) {
	address, err := a.find(call)
	return item{Item: model.Address(address)}, err
}

func (a *API) patch(ctx context.Context, call *rest.Call, patch rest.Patch[model.AddressInput]) (item, error) {
	address, err := a.find(call)
	if err != nil {
		return item{}, err
	}
	in, err := patch.Apply(model.AddressInput{Value: address.Value, Label: &address.Label})
	if err != nil {
		return item{}, err
	}
	var faults problem.Fields
	check(&in, "", &faults)
	if record.NormalAddress(in.Value) != record.NormalAddress(address.Value) {
		faults.Add("value", "can't be changed; delete this address and add the other")
	}
	if err := faults.Err(); err != nil {
		return item{}, err
	}
	address, err = a.Catalog.Addresses.Relabel(ctx, call.ProjectID, address.Value, address.Label, model.Or(in.Label, ""))
	if errors.Is(err, catalog.ErrRelabelled) {
		return a.patch(ctx, call, patch)
	}
	return item{Item: model.Address(address)}, err
}

func (a *API) delete(ctx context.Context, call *rest.Call, _ rest.None) (rest.None, error) {
	address, err := a.find(call)
	if err != nil {
		return rest.None{}, err
	}
	return rest.None{}, a.Catalog.Addresses.Delete(ctx, call.ProjectID, address.Value)
}

func (a *API) find(call *rest.Call) (catalog.Address, error) {
	address, found := a.Catalog.Addresses.Get(call.ProjectID, addresslist.Trim(call.Path("value")))
	if !found {
		return address, problem.NotFound("address")
	}
	return address, nil
}

// check trims the address and notes the input's faults, with their names after prefix.
func check(in *model.AddressInput, prefix string, faults *problem.Fields) {
	in.Value = addresslist.Trim(in.Value)
	faults.Check(prefix+"value", record.CheckAddress(in.Value))
	faults.Check(prefix+"label", addresslist.CheckLabel(model.Or(in.Label, "")))
}
