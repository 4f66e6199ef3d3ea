package invoices

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	qr "github.com/piglig/go-qr"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

const (
	// pagePath has all that the page loads under it, so a proxy can open this path alone to the public.
	pagePath = "/pay/"

	pagePolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; connect-src 'self'; " +
		"form-action 'none'; base-uri 'none'; frame-ancestors 'none'"

	// A QR code needs a margin of 4 modules.
	qrScale, qrMargin = 4, 4
)

//go:embed page.html assets
var files embed.FS

var pageTemplate = template.Must(template.ParseFS(files, "page.html"))

func (a *API) mountPage(router *rest.Router) {
	router.Mount("GET "+pagePath+"{id}", http.HandlerFunc(a.servePage))
	router.Mount("GET "+pagePath+"assets/{name}", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		http.ServeFileFS(w, req, files, "assets/"+req.PathValue("name"))
	}))
}

// payerPage is what the template is given. It has either a Refusal or an invoice.
type payerPage struct {
	Refusal string
	model.PublicInvoice

	// Headline and Advice say where the invoice stands, and Tone colours them.
	Headline, Advice, Tone string
	// Due is the number to type, and Unit what it counts.
	Due, Unit string
	// NetworkNote tells the network from others of like name, and Contract the token from others of its symbol.
	NetworkNote, Contract string
	SecondsLeft           int64

	Link, QRCode template.URL
	LinkHasMemo  bool
}

func (a *API) servePage(w http.ResponseWriter, req *http.Request) {
	header := w.Header()
	status := http.StatusOK
	page, err := a.pageOf(req)
	if err != nil {
		refusal, _ := problem.From(err)
		status = refusal.Status
		page = payerPage{Refusal: "This page can't be shown just now. Try again in a moment. A payment that you have sent is not affected."}
		if status == http.StatusNotFound {
			page.Refusal = "There is no such invoice. Check the link that you were given."
		} else {
			header.Set("Retry-After", "1")
		}
	}
	var body bytes.Buffer
	if err := pageTemplate.Execute(&body, page); err != nil {
		http.Error(w, "The page could not be rendered.", http.StatusInternalServerError)
		return
	}
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", pagePolicy)
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Robots-Tag", "noindex")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // The browser has gone.
}

func (a *API) pageOf(req *http.Request) (page payerPage, err error) {
	if err := a.admitPayer(req); err != nil {
		return page, err
	}
	// Another replica may have made the invoice's address a moment ago.
	if err := a.Catalog.Sync(req.Context()); err != nil {
		return page, err
	}
	now := a.Now()
	page.PublicInvoice, err = a.findPublic(req.Context(), req.PathValue("id"), now)
	if err != nil {
		return page, err
	}
	page.describeAsset()
	page.describeStatus(now)
	if !page.IsPayable {
		return page, nil
	}
	page.SecondsLeft = int64(page.ExpiresAt.Sub(now) / time.Second)
	request := requestOf(page.PublicInvoice)
	link, hasMemo := request.Link()
	page.Link = template.URL(link) //nolint:gosec // Its scheme is one of ours, and the template escapes the rest.
	page.LinkHasMemo = hasMemo
	page.QRCode, err = qrCode(request.Scannable())
	return page, err
}

func qrCode(text string) (template.URL, error) {
	code, err := qr.EncodeText(text, qr.Medium)
	if err != nil {
		return "", err
	}
	image, err := code.ToPNGBytes(qr.NewQrCodeImgConfig(qrScale, qrMargin))
	return template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(image)), err //nolint:gosec // It is base64.
}

func (p *payerPage) describeAsset() {
	p.Due = cmp.Or(ledger.WholeUnits(p.DueAmount, p.Asset), p.DueAmount)
	p.Unit = model.Or(p.Asset.Symbol, "base units")
	if !family.IsCoin(p.AssetGID) {
		_, asset, _ := strings.Cut(p.AssetGID, "/")
		_, p.Contract, _ = strings.Cut(asset, ":")
	}
	chain := family.ChainOf(p.ChainGID)
	_, reference, _ := strings.Cut(p.ChainGID, ":")
	switch {
	case chain.Family == family.EVM:
		p.NetworkNote = "chain ID " + reference
	case !chain.IsListed:
		p.NetworkNote = p.ChainGID
	}
}

// Spell writes base units as a payer reads them.
func (p payerPage) Spell(base string) string { return ledger.Spell(base, p.Asset) }

func (p *payerPage) describeStatus(now time.Time) {
	say := func(tone, headline, advice string, args ...any) {
		p.Tone = tone
		p.Headline = headline
		p.Advice = fmt.Sprintf(advice, args...)
	}
	switch {
	case p.IsReversed:
		say("bad", "Payment reversed", "The network has undone a payment. Don't pay again before you have asked the seller.")
	case p.Status == ledger.InvoiceConfirmed:
		say("good", "Payment confirmed", "Thank you. You can close this page.")
	case p.Status == ledger.InvoicePaid:
		say("good", "Paid", "The network is confirming your payment. There is nothing more to do.")
	case p.Status == ledger.InvoiceOverpaid:
		say("good", "Overpaid", "The network is confirming your payment. Ask the seller about the difference.")
	case p.Status == ledger.InvoiceExpired:
		say("bad", "Expired", "Don't pay this invoice. Ask the seller for a new one, or about anything that you have sent.")
	case p.Status == ledger.InvoiceCancelled:
		say("bad", "Cancelled", "Don't pay this invoice. Ask the seller about anything that you have sent.")
	case p.MempoolAmount != "0":
		say("waiting", "Payment on its way", "%s has been sent, and waits for a block. Don't send that again.", p.Spell(p.MempoolAmount))
	case now.After(p.ExpiresAt):
		say("bad", "Time is up", "Don't pay now. A payment that was sent in time will still show here.")
	case !p.IsPayable:
		say("bad", "Not available", "This invoice can't take a payment now. Ask the seller.")
	case p.Status == ledger.InvoiceUnderpaid:
		say("waiting", "Underpaid", "Send the rest to the same address.")
	default:
		say("", "Waiting for payment", "This page updates by itself.")
	}
}
