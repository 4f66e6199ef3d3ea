package console

import (
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/model"
)

func rescansPage(v *visit) error {
	page, err := list[model.Rescan](v, "listRescans", nil)
	if err != nil {
		return err
	}
	chains, err := chainNames(v)
	if err != nil {
		return err
	}
	// One that waits may do so for days.
	isMoving := func(r model.Rescan) bool { return r.FinishedAt == nil && r.Waiting == nil }
	if !v.Posted && slices.ContainsFunc(page.Items, isMoving) {
		v.w.Header().Set("Refresh", "5")
	}
	return v.renderList("rescans", "Rescans", struct {
		model.List[model.Rescan]
		Chains names
	}{page, chains})
}

func rescanFormPage(v *visit) error {
	v.Fill(v.req.URL.Query())
	chains, err := chainNames(v)
	if err != nil {
		return err
	}
	return v.render("rescan-form", "New rescan", chains)
}

func createRescan(v *visit) error {
	height := func(name string) *uint64 {
		// Explorers, and these pages, write heights with commas.
		v.Values.Set(name, strings.Join(v.Words(name), ""))
		n := v.Number(name, 0)
		if n != nil {
			return new(uint64(*n))
		}
		return nil
	}
	in := model.RescanInput{
		ChainGID: v.Text(
			"chain_gid",
		),
		Txid:       v.Text("txid"),
		FromHeight: height("from_height"),
		ToHeight:   height("to_height"),
		Addresses:  v.Words("addresses"),
	}
	if err := v.Faults.Err(); err != nil {
		return err
	}
	made, err := call[model.RescanItem](v, "createRescan", in)
	if err != nil {
		return err
	}
	notice := "The rescan is queued."
	if len(made.Warnings) > 0 {
		_, warning, _ := strings.Cut(made.Warnings[len(made.Warnings)-1], ": ")
		notice = "The rescan is queued, but " + warning + "."
	}
	return v.redirect(v.listOrForm("listRescans", "/rescans"), notice)
}

// listOrForm is where a form leads: to its list, or back to itself for a principal who may not read that.
func (v *visit) listOrForm(operation, list string) string {
	if !v.May(operation) {
		list += "/new"
	}
	return v.Base() + list
}
