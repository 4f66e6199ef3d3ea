package ingest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/record"
)

func (a *API) putBlockchain(
	ctx context.Context,
	call *rest.Call,
	in model.BlockchainInput,
) (answer model.One[model.Blockchain], err error) {
	var faults problem.Fields
	if !record.IsChainGID(call.Path("gid")) {
		faults.Add("gid", "must be a CAIP-2 chain id, such as eip155:1")
	}
	faults.Check("family", checkFamily(call.Path("gid"), in.Family))
	image, err := url.Parse(in.ImageURL)
	isHTTP := err == nil && image.Host != "" && (image.Scheme == "https" || image.Scheme == "http")
	if in.ImageURL != "" && !isHTTP {
		faults.Add("image_url", "must be an http or https URL")
	}
	if in.Confirmation.Finalized == (in.Confirmation.AfterBlocks != nil) {
		faults.Add("confirmation", `must be either {"after_blocks": n} or {"finalized": true}`)
	}
	if err := faults.Err(); err != nil {
		return answer, err
	}
	gid := canonical.Chain(call.Path("gid"))
	known := a.Catalog.Chain(call.Path("gid"))
	if known != nil {
		gid = known.GID
	}
	chain := &catalog.Blockchain{
		GID:       gid,
		Name:      in.Name,
		ShortName: in.ShortName,
		Family:    in.Family,
		ImageURL:  in.ImageURL,
		Confirmation: catalog.Confirmation{
			AfterBlocks: uint64(model.Or(in.Confirmation.AfterBlocks, 0)),
			Finalized:   in.Confirmation.Finalized,
		},
	}
	answer.Item = showBlockchain(chain)
	if call.Request.Header.Get("If-None-Match") != "*" {
		return answer, a.Catalog.Blockchains.Put(ctx, chain)
	}
	if known == nil {
		err = a.Catalog.Blockchains.Create(ctx, chain)
	}
	if known != nil || errors.Is(err, catalog.ErrExists) {
		return answer, problem.New(http.StatusPreconditionFailed, "The chain is registered already.")
	}
	return answer, err
}

// checkFamily refuses a new name for a known kind of chain, such as "ethereum": one chain of an unknown family lets
// every project track any text.
func checkFamily(gid, name string) error {
	if !family.IsName(name) {
		return errors.New("must be a name in lower case, such as evm or xrp: a letter, then up to 31 of a-z, 0-9, _ and -")
	}
	_, isKnown := family.Named(name)
	f, hasFamily := family.Of(gid)
	if hasFamily && !isKnown {
		return fmt.Errorf("must be %s for a chain in the %s namespace", f.Name, f.Namespace)
	}
	return nil
}

func (a *API) getBlockchain(ctx context.Context, call *rest.Call, _ rest.None) (answer model.One[model.Blockchain], err error) {
	chain, err := a.findBlockchain(ctx, call.Path("gid"))
	if err != nil {
		return answer, err
	}
	return model.One[model.Blockchain]{Item: showBlockchain(chain)}, nil
}

func (a *API) listBlockchains(_ context.Context, _ *rest.Call, paging model.Paging) (model.List[model.Blockchain], error) {
	place := func(b *catalog.Blockchain) rest.Position { return rest.Position{CreatedAt: time.Unix(0, 0), ID: b.GID} }
	return rest.Page(a.Catalog.Blockchains.All(), paging, place, rest.Sure(showBlockchain))
}

// findBlockchain catches up with the catalog itself, which the router doesn't do for an ingest key.
func (a *API) findBlockchain(ctx context.Context, gid string) (*catalog.Blockchain, error) {
	if err := a.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	chain := a.Catalog.Chain(gid)
	if chain != nil {
		return chain, nil
	}
	return nil, problem.NotFound("chain")
}

func showBlockchain(b *catalog.Blockchain) model.Blockchain {
	confirmation := model.Confirmation{Finalized: b.Confirmation.Finalized}
	if !confirmation.Finalized {
		confirmation.AfterBlocks = new(int(b.Confirmation.AfterBlocks))
	}
	return model.Blockchain{
		GID:          b.GID,
		Name:         b.Name,
		ShortName:    b.ShortName,
		Family:       b.Family,
		ImageURL:     b.ImageURL,
		Confirmation: confirmation,
	}
}
