package console

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

const invoiceMinutes = "60"

// invoiceView is an invoice with what its page needs to spell amounts.
type invoiceView struct {
	ledger.Invoice
	Chain string
}

// Spell writes base units of the invoice's asset for people.
func (i invoiceView) Spell(base string) string {
	return ledger.Spell(base, ledger.AssetOf(nil, i.AssetGID))
}

// MetadataText is empty for an invoice that has none.
func (i invoiceView) MetadataText() string {
	if i.Metadata.Kind() != '{' {
		return ""
	}
	return string(i.Metadata)
}

func invoicesPage(v *visit) error {
	v.Fill(v.req.URL.Query())
	page, err := list[ledger.Invoice](v, "listInvoices", url.Values{"status": {v.Query("status")}, "address": {v.Query("address")}})
	if hasStatus(err, http.StatusBadRequest) {
		v.Refuse(v.explain(err))
	} else if err != nil {
		return err
	}
	chains, err := chainNames(v)
	if err != nil {
		return err
	}
	view := model.List[invoiceView]{Meta: page.Meta}
	for _, invoice := range page.Items {
		view.Items = append(view.Items, invoiceView{invoice, chains.Of(invoice.ChainGID)})
	}
	return v.renderList("invoices", "Invoices", view)
}

func invoicePage(v *visit) error {
	invoice, err := one[ledger.Invoice](v, "getInvoice", v.id())
	if err != nil {
		return err
	}
	chains, err := chainNames(v)
	if err != nil {
		return err
	}
	return v.render("invoice", "Invoice", invoiceView{invoice, chains.Of(invoice.ChainGID)})
}

func invoiceFormPage(v *visit) error {
	v.Fill(url.Values{"expires_at": {invoiceMinutes}})
	chains, err := chainNames(v)
	if err != nil {
		return err
	}
	keys, err := all[model.Xpub](v, "listXpubs")
	if err != nil {
		return err
	}
	var view struct{ Assets, Keys []form.Option }
	for _, a := range knownAssets {
		chain := chains[a.Chain()]
		if chain != "" {
			view.Assets = append(view.Assets, form.Option{Value: a.GID, Label: a.Symbol + " on " + chain})
		}
	}
	for _, key := range keys {
		view.Keys = append(view.Keys, form.Option{Value: key.ID, Label: cmp.Or(key.Label, format.Short(key.Value))})
	}
	return v.render("invoice-form", "New invoice", view)
}

func createInvoice(v *visit) error {
	in := model.InvoiceInput{
		Address: v.Text("address"), XpubID: v.Text("xpub_id"), Memo: v.Text("memo"), AssetGID: cmp.Or(v.Text("asset_gid"), v.Text("asset")),
	}
	chosen := v.Text("asset")
	if chosen != "" && canonical.Asset(in.AssetGID) != chosen {
		v.Faults.Add("asset_gid", "must be blank when an asset is chosen from the list")
	}
	inBaseUnits := func(name string) string {
		known, isKnown := findAsset(in.AssetGID)
		if !isKnown || v.Text(name) == "" {
			return v.Text(name)
		}
		base, err := known.inBaseUnits(v.Text(name))
		v.Faults.Check(name, err)
		return base
	}
	in.Amount = inBaseUnits("amount")
	in.Tolerance = inBaseUnits("tolerance")
	minutes := model.Or(v.Number("expires_at", 1), 0)
	// A double click must send the same body twice, so the time is rounded up to a whole minute.
	in.ExpiresAt = v.cfg.Now().Truncate(time.Minute).Add(time.Duration(min(minutes, 1<<24)+1) * time.Minute)
	if minutes == 0 && v.Text("expires_at") == "" {
		v.Faults.Add("expires_at", "is required")
	}
	if err := v.Faults.Err(); err != nil {
		return err
	}
	made, err := call[model.One[ledger.Invoice]](v, "createInvoice", in)
	if err != nil {
		return err
	}
	if !v.May("getInvoice") {
		return v.redirect(v.Base()+"/invoices/new", "The payer's page is "+made.Item.PaymentURL)
	}
	return v.redirect(v.Base()+"/invoices/"+made.Item.ID, "The invoice is open. Send the payer to its page.")
}

func cancelInvoice(v *visit) error {
	if err := v.do("cancelInvoice", nil, v.id()); err != nil {
		return err
	}
	return v.redirect(v.Base()+"/invoices/"+url.PathEscape(v.id())+v.Listing(), "The invoice is cancelled.")
}
