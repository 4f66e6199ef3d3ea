package console

import (
	"net/url"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

func payoutsPage(v *visit) error {
	v.fill(v.req.URL.Query())
	page, err := list[ledger.Payout](v, "listPayouts", url.Values{"status": {v.Query("status")}})
	if err != nil {
		return err
	}
	chains, err := chainNames(v)
	if err != nil {
		return err
	}
	return v.renderList("payouts", "Payouts", struct {
		model.List[ledger.Payout]
		Chains names
	}{page, chains})
}

func payoutFormPage(v *visit) error {
	chains, err := chainNames(v)
	if err != nil {
		return err
	}
	return v.render("payout-form", "Register a payout", chains)
}

func createPayout(v *visit) error {
	in := model.PayoutInput{
		ChainGID: v.text("chain_gid"), Txid: v.text("txid"), Reference: v.text("reference"), IsDeposit: v.text("is_deposit") != "",
		StuckAfter: v.number("stuck_after", 1), FromAddress: v.text("from_address"), Spends: v.words("spends"),
	}
	nonce := v.number("nonce", 0)
	if nonce != nil {
		in.Nonce = new(uint64(*nonce))
	}
	if err := v.faults.Err(); err != nil {
		return err
	}
	made, err := call[model.RegisteredPayout](v, "createPayout", in)
	if err != nil {
		return err
	}
	notice := strings.Join(
		append([]string{"The payout is registered, and its status is " + made.Item.Status}, made.Warnings...),
		". ",
	) + "."
	return v.redirect(v.listOrForm("listPayouts", "/payouts"), notice)
}
