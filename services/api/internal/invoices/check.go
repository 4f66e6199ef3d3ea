package invoices

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	maxMetadata = 16 << 10
	// maxDigits is enough for any 256-bit number.
	maxDigits = 78
	// lastYear keeps a deadline within what the history's nanoseconds can hold.
	lastYear = 2200
)

// check returns the invoice that an input asks for. One of an extended key has no address yet.
func (a *API) check(call *rest.Call, in model.InvoiceInput) (state ledger.InvoiceState, err error) {
	var faults problem.Fields
	invoice := &state.Invoice
	*invoice = ledger.Invoice{
		ID: call.Operation.ID, CreatedAt: call.Operation.Time, ExpiresAt: in.ExpiresAt.UTC(), Metadata: in.Metadata,
		AssetGID: canonical.Asset(strings.TrimSpace(in.AssetGID)), Memo: model.OrNull(strings.TrimSpace(in.Memo)),
		XpubID: model.OrNull(strings.ToLower(strings.TrimSpace(in.XpubID))),
	}
	chain, err := a.chainOf(invoice.AssetGID)
	faults.Check("asset_gid", err)
	hasAddress := strings.TrimSpace(in.Address) != ""
	switch {
	case hasAddress && invoice.XpubID != nil:
		faults.Add("address", "can't be given with xpub_id")
	case !hasAddress && invoice.XpubID == nil:
		faults.Add("address", "is required, unless xpub_id is given")
	case hasAddress && chain != nil:
		invoice.Address = address.FormOn(chain.GID, in.Address)
		state.Label, err = a.labelOf(call.ProjectID, chain, invoice.Address)
		faults.Check("address", err)
	case invoice.XpubID != nil:
		key := a.Catalog.Xpubs.Get(*invoice.XpubID)
		if key == nil || key.ProjectID != call.ProjectID {
			return state, problem.NotFound("extended key")
		}
	}
	if chain != nil {
		invoice.ChainGID = chain.GID
		faults.Check("memo", checkMemo(model.Or(invoice.Memo, ""), invoice.AssetGID))
	}
	invoice.Amount, invoice.Tolerance = checkAmounts(in, &faults)
	switch {
	case !invoice.ExpiresAt.After(invoice.CreatedAt):
		faults.Add("expires_at", "must be in the future; the time here is %s", invoice.CreatedAt.Format(time.RFC3339))
	case invoice.ExpiresAt.Year() > lastYear:
		faults.Add("expires_at", "must be in the year %d or before", lastYear)
	}
	kind := in.Metadata.Kind()
	switch {
	case len(in.Metadata) > maxMetadata:
		faults.Add("metadata", "is %d bytes, past the limit of 16 KiB", len(in.Metadata))
	case len(in.Metadata) > 0 && kind != '{' && kind != 'n':
		faults.Add("metadata", "must be a JSON object")
	case record.CheckNesting(slices.Concat([]byte("[["), in.Metadata, []byte("]]"))) != nil:
		// Its events have it two levels down.
		faults.Add("metadata", "is nested more than %d deep", record.MaxNesting-2)
	}
	return state, faults.Err()
}

// chainOf refuses an asset that no deposit will ever name, since its invoice would expire however it was paid.
func (a *API) chainOf(assetGID string) (*catalog.Blockchain, error) {
	if !record.IsAssetGID(assetGID) {
		return nil, errors.New("must be a CAIP-19 asset id, such as eip155:1/slip44:60")
	}
	chain := a.Catalog.Chain(canonical.AssetChain(assetGID))
	if chain == nil {
		return nil, errors.New("is not on a known chain; GET /v1/blockchains lists them")
	}
	known := family.ChainOf(chain.GID)
	if known.IsListed && !known.HasNoCoin && family.IsCoin(assetGID) && assetGID != known.Coin.GID {
		return nil, fmt.Errorf("is not that chain's coin, which is %s", known.Coin.GID)
	}
	if err := address.CheckAsset(assetGID); err != nil {
		return nil, err
	}
	asset := canonical.SplitAsset(assetGID)
	if asset.NamespaceForm() == "erc20" && family.MirrorsCoin(chain.GID, asset.Reference) {
		return nil, fmt.Errorf("stands for that chain's coin, which is %s", known.Coin.GID)
	}
	own, isBuiltIn := family.Of(chain.GID)
	hasNamespace := func(f family.Family) bool { return slices.Contains(f.ContractAssets, asset.NamespaceForm()) }
	if isBuiltIn && !hasNamespace(own) && slices.ContainsFunc(family.All(), hasNamespace) {
		return nil, fmt.Errorf("has %q, which no token of a %s chain has", asset.Namespace+":", own.Name)
	}
	return chain, nil
}

// labelOf refuses an address on which no payment would be seen.
func (a *API) labelOf(projectID string, chain *catalog.Blockchain, form string) (string, error) {
	if err := address.Check(form); err != nil {
		return "", err
	}
	if address.Family(form) != "" && !address.IsOn(family.ChainOf(chain.GID), chain.Family, form) {
		return "", fmt.Errorf("is not an address of %s, which the asset is on", chain.Name)
	}
	tracked, isTracked := a.Catalog.Addresses.Matching(projectID, form)
	if !isTracked {
		return "", errors.New("is not tracked, so no payment to it would be seen; add it with POST /v1/addresses")
	}
	return tracked.Label, nil
}

func checkMemo(memo, assetGID string) error {
	room := family.MemoRoom(assetGID)
	switch {
	case memo == "":
	case room == 0:
		return errors.New("can't be used, since this asset's transfers carry none; give the invoice an address of its own, as xpub_id does")
	case len(memo) > room:
		return fmt.Errorf("is %d bytes, past this chain's limit of %d", len(memo), room)
	case strings.ContainsFunc(memo, func(c rune) bool { return !unicode.IsPrint(c) }):
		return errors.New("has a line break or an invisible character, which a payer couldn't type")
	}
	return nil
}

func checkAmounts(in model.InvoiceInput, faults *problem.Fields) (amount, tolerance string) {
	asked, err := parseBaseUnits(in.Amount)
	if err == nil && asked.Sign() == 0 {
		err = errors.New("must be more than 0")
	}
	faults.Check("amount", err)
	hasAmount := err == nil

	short, err := parseBaseUnits(in.Tolerance)
	if err == nil && hasAmount && short.Cmp(asked) >= 0 {
		err = errors.New("must be less than the amount")
	}
	faults.Check("tolerance", err)
	return asked.String(), short.String()
}

// parseBaseUnits takes empty text for 0, and returns 0 beside an error.
func parseBaseUnits(text string) (*big.Int, error) {
	text = strings.TrimSpace(text)
	switch {
	case len(text) > maxDigits:
		return new(big.Int), fmt.Errorf("is past the limit of %d digits", maxDigits)
	case strings.Trim(text, "0123456789") != "":
		return new(big.Int), errors.New(`must be digits alone, in the asset's smallest unit: 1.5 of a token with 6 decimals is "1500000"`)
	}
	return ledger.BaseUnits(text), nil
}
