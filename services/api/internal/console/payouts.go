package console

import (
	"net/url"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

func payoutsPage(v *visit) error {
	v.Fill(v.req.URL.Query())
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
		ChainGID: v.Text("chain_gid"), Txid: v.Text("txid"), Reference: v.Text("reference"), IsDeposit: v.Text("is_deposit") != "",
		StuckAfter: v.Number("stuck_after", 1), FromAddress: v.Text("from_address"), Spends: v.Words("spends"),
	}
	nonce := v.Number("nonce", 0)
	if nonce != nil {
		in.Nonce = new(uint64(*nonce))
	}
	if err := v.Faults.Err(); err != nil {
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
