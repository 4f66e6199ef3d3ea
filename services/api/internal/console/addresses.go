package console

import (
	"net/http"
	"net/url"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/model"
)

func addressesPage(v *visit) error {
	v.Fill(url.Values{"q": {v.Query("q")}})
	page, err := list[model.Address](v, "listAddresses", url.Values{"q": {v.Query("q")}})
	if err != nil {
		return err
	}
	return v.renderList("addresses", "Addresses", page)
}

func createAddress(v *visit) error {
	err := v.do("createAddress", model.AddressInput{Value: v.Text("value"), Label: new(v.Text("label"))})
	if hasStatus(err, http.StatusConflict) {
		return form.OnField("value", err)
	}
	if err != nil {
		return err
	}
	return v.redirect(v.Base()+"/addresses", "The address is now tracked.")
}

func addressFormPage(v *visit) error {
	address, err := one[model.Address](v, "getAddress", v.id())
	if err != nil {
		return err
	}
	v.FillToEdit(url.Values{"label": {address.Label}})
	return v.render("address-form", "Edit label", address)
}

func updateAddress(v *visit) error {
	address, err := oneToChange[model.Address](v, "getAddress", v.id())
	if err == nil {
		err = v.Merge(url.Values{"label": {address.Label}})
	}
	if err == nil {
		err = patch(v, "updateAddress", model.AddressInput{}, model.AddressInput{Label: new(v.Text("label"))}, v.id())
	}
	if err != nil {
		return err
	}
	return v.redirect(v.ListPath("/addresses"), "The label was saved.")
}
