package console

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
)

func addressesPage(v *visit) error {
	v.fill(url.Values{"q": {v.Query("q")}})
	page, err := findAddresses(v, v.Query("q"))
	if err != nil {
		return err
	}
	return v.render("addresses", "Addresses", page)
}

func findAddresses(v *visit, search string) (model.List[model.Address], error) {
	if search == "" {
		return list[model.Address](v, "listAddresses", nil)
	}
	address, err := one[model.Address](v, "getAddress", search)
	if hasStatus(err, http.StatusNotFound) || hasStatus(err, http.StatusBadRequest) {
		return model.List[model.Address]{}, nil
	}
	return model.NewList([]model.Address{address}, ""), err
}

func createAddress(v *visit) error {
	err := v.do("createAddress", model.AddressInput{Value: v.text("value"), Label: new(v.text("label"))})
	if hasStatus(err, http.StatusConflict) {
		return onField("value", err)
	}
	if err != nil {
		return err
	}
	return v.redirect(v.Base()+"/addresses", "The address is now tracked.")
}

// Listing is the query that leads back to the page of the list that a form was opened from.
func (v *visit) Listing() string {
	query := url.Values{}
	for _, name := range []string{"q", "cursor"} {
		if value := v.Query(name); value != "" {
			query.Set(name, value)
		}
	}
	return strings.TrimSuffix("?"+query.Encode(), "?")
}

func addressFormPage(v *visit) error {
	address, err := one[model.Address](v, "getAddress", v.id())
	if err != nil {
		return err
	}
	v.fillToEdit(url.Values{"label": {address.Label}})
	return v.render("address-form", "Edit label", address)
}

func updateAddress(v *visit) error {
	address, err := oneToChange[model.Address](v, "getAddress", v.id())
	if err == nil {
		err = v.merge(url.Values{"label": {address.Label}})
	}
	if err == nil {
		err = patch(v, "updateAddress", model.AddressInput{}, model.AddressInput{Label: new(v.text("label"))}, v.id())
	}
	if err != nil {
		return err
	}
	return v.redirect(v.Base()+"/addresses"+v.Listing(), "The label was saved.")
}

func importPage(v *visit) error { return v.render("import", "Import addresses", nil) }

func importAddresses(v *visit) error {
	source, rows := "rows", []byte(v.values.Get("rows"))
	if file, _, err := v.req.FormFile("file"); err == nil {
		defer file.Close()
		if v.text("rows") != "" {
			return problem.Invalid("rows", "must be empty when a file is chosen")
		}
		source = "file"
		if rows, err = io.ReadAll(file); err != nil {
			return fmt.Errorf("read an upload: %w", err)
		}
	} else if v.text("rows") == "" {
		return problem.Invalid("file", "choose a file, or paste rows below")
	}
	made, err := call[model.ImportCounts](v, "importAddresses", csv(rows))
	if err != nil {
		return onField(source, err)
	}
	return v.redirect(v.Base()+"/addresses", fmt.Sprintf("Imported: %d new, %d relabelled, %d unchanged.", made.Created, made.Updated, made.Unchanged))
}
