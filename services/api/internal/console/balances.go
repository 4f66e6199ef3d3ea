package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// shownChecks is how many of the latest checks the page has.
const shownChecks = "3"

type balanceList struct {
	Items    []balanceView
	Meta     model.Meta
	Totals   []totalView
	Checks   []model.BalanceCheck
	Chains   names
	Filtered bool
	// Differing counts the project's balances that differ. HasMoreTotals is set if the page lacks some assets.
	Differing     int
	HasMoreTotals bool
}

type balanceView struct {
	model.Balance
	Holds, DiffersBy holding
	// AcceptQuery names it to the form that accepts a difference.
	AcceptQuery string
}

type totalView struct {
	model.BalanceTotal
	Holds holding
}

// holding is an amount as the template "holding" shows it.
type holding struct {
	Amount, Symbol string
	// Unlisted is the id of an asset whose symbol proves nothing.
	Unlisted string
}

func holdingOf(q ledger.Quantity, asset ledger.Asset) holding {
	h := holding{Symbol: model.Or(asset.Symbol, "")}
	digits := strings.TrimSuffix(q.Formatted, ".0")
	if digits == "" {
		digits = q.Base
		h.Symbol = strings.TrimSpace("base units " + h.Symbol)
	}
	digits, isNegative := strings.CutPrefix(digits, "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	h.Amount = strings.TrimSuffix(format.Grouped(whole)+"."+fraction, ".")
	if isNegative {
		h.Amount = "−" + h.Amount
	}
	if !asset.IsListed {
		h.Unlisted = asset.GID
	}
	return h
}

func viewBalance(b model.Balance) balanceView {
	view := balanceView{Balance: b, Holds: holdingOf(b.Amount, b.Asset)}
	if b.Status == string(ledger.BalanceDiffers) {
		view.DiffersBy = holdingOf(b.Difference.Quantity, b.Asset)
		if !strings.HasPrefix(b.Difference.Base, "-") {
			view.DiffersBy.Amount = "+" + view.DiffersBy.Amount
		}
		view.AcceptQuery = "?" + url.Values{"chain_gid": {b.ChainGID}, "address": {b.Address}, "asset_gid": {b.Asset.GID}}.Encode()
	}
	return view
}

func balanceFilters(v *visit) url.Values {
	filters := url.Values{}
	for _, name := range []string{"chain_gid", "address", "asset_gid", "status"} {
		if v.Query(name) != "" {
			filters.Set(name, v.Query(name))
		}
	}
	return filters
}

func balancesPage(v *visit) error {
	v.Fill(v.req.URL.Query())
	filters := balanceFilters(v)
	page, err := list[model.Balance](v, "listBalances", filters)
	if hasStatus(err, http.StatusBadRequest) {
		v.Refuse(v.explain(err))
	} else if err != nil {
		return err
	}
	data := balanceList{Meta: page.Meta, Filtered: len(filters) > 0}
	for _, b := range page.Items {
		data.Items = append(data.Items, viewBalance(b))
	}
	totals, err := call[model.BalanceTotalList](v, "listBalanceTotals", nil)
	if err != nil {
		return err
	}
	data.Differing = int(totals.Differing)
	data.HasMoreTotals = totals.Meta.NextCursor != nil
	for _, t := range totals.Items {
		data.Totals = append(data.Totals, totalView{t, holdingOf(t.Amount, t.Asset)})
	}
	data.Chains, err = chainNames(v)
	if err != nil {
		return err
	}
	if v.May("listBalanceChecks") {
		checks, err := call[model.List[model.BalanceCheck]](v, "listBalanceChecks", url.Values{"limit": {shownChecks}})
		if err != nil {
			return err
		}
		data.Checks = checks.Items
	}
	isMoving := func(c model.BalanceCheck) bool { return c.FinishedAt == nil && c.Waiting == nil }
	if !v.Posted && slices.ContainsFunc(data.Checks, isMoving) {
		v.w.Header().Set("Refresh", "5")
	}
	return v.renderList("balances", "Balances", data)
}

func exportBalances(v *visit) error { return v.download("listBalances", balanceFilters(v)) }

func checkFormPage(v *visit) error {
	v.Fill(v.req.URL.Query())
	chains, err := chainNames(v)
	if err != nil {
		return err
	}
	return v.render("balance-check-form", "Check the balances", chains)
}

func createBalanceCheck(v *visit) error {
	in := model.BalanceCheckInput{ChainGID: v.Text("chain_gid"), AssetGIDs: v.Words("asset_gids")}
	if err := v.do("createBalanceCheck", in); err != nil {
		return err
	}
	return v.redirect(v.Back("listBalances", v.Base()+"/balances"), "The check is queued.")
}

func acceptFormPage(v *visit) error {
	v.Fill(v.req.URL.Query())
	chains, err := chainNames(v)
	if err != nil {
		return err
	}
	return v.render("balance-accept-form", "Accept the chain's figure", chains)
}

func acceptBalances(v *visit) error {
	answer, err := call[model.AcceptedBalances](v, "acceptBalances", model.AcceptBalancesInput{
		ChainGID: v.Text(
			"chain_gid",
		),
		Address:  model.OrNull(v.Text("address")),
		AssetGID: model.OrNull(v.Text("asset_gid")),
		Note:     v.Text("note"),
	})
	if err != nil {
		return err
	}
	notice := "The chain's figure was accepted for " + format.Plural(answer.Accepted, "balance") + "."
	if answer.Accepted == 0 {
		notice = "None of those balances differs, so nothing was changed."
	}
	return v.redirect(v.Back("listBalances", v.Base()+"/balances"), notice)
}
