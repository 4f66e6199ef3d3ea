package xpubs

import (
	"context"
	"errors"

	"github.com/chainbell/chainbell/services/api/internal/addresses"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/addresslist"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
	"github.com/chainbell/chainbell/services/internal/xpub"
)

func (a *API) next(ctx context.Context, call *rest.Call, in model.NextAddressInput) (answer model.One[model.Address], _ error) {
	x, err := a.find(call)
	if err != nil {
		return answer, err
	}
	var faults problem.Fields
	faults.Check("label", addresslist.CheckLabel(in.Label))
	if err := faults.Err(); err != nil {
		return answer, err
	}
	handed, err := a.Catalog.HandOut(ctx, x.ID, in.Label)
	answer.Item = addresses.Show(handed)
	return answer, explain(err)
}

// NextAddress hands out an address for a payment on a chain, to a request that names the key as xpub_id. Each call
// uses an address up, so make it once the rest of the request is known to be valid.
func NextAddress(
	ctx context.Context,
	c *catalog.Catalog,
	projectID, xpubID,
	chainGID, label string,
) (addressindex.Address, error) {
	x := c.Xpubs.Get(xpubID)
	if x == nil || x.ProjectID != projectID {
		return addressindex.Address{}, problem.Invalid("xpub_id", "is not one of the project's extended keys")
	}
	if !serves(x, chainGID) {
		return addressindex.Address{}, problem.Invalid("xpub_id", "is a key whose addresses are not for %s", chainGID)
	}
	handed, err := c.HandOut(ctx, x.ID, label)
	return handed, explain(err)
}

// serves reports whether a chain spells the key's addresses as they are tracked.
func serves(x *catalog.Xpub, chainGID string) bool {
	first := func(chainGID string) string {
		account, err := xpub.Parse(x.Value, x.AddressType, chainGID)
		if err != nil {
			return ""
		}
		address, _ := account.First() // empty on an error
		return address
	}
	there := first(chainGID)
	return there != "" && there == first(x.ChainGID)
}

func explain(err error) error {
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return problem.NotFound("extended key")
	case errors.Is(err, catalog.ErrOnlyChange):
		return problem.Conflict("This descriptor has only change addresses. Add the wallet's other one, which ends in /0/*.")
	}
	return err
}
