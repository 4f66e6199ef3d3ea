package console

import (
	"errors"
	"net/url"
	"strconv"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/xpub"
)

func xpubsPage(v *visit) error {
	page, err := list[model.Xpub](v, "listXpubs", nil)
	if err != nil {
		return err
	}
	return v.render("xpubs", "Extended keys", page)
}

func xpubFormPage(v *visit) error { return v.render("xpub-form", "Add an extended key", nil) }

func createXpub(v *visit) error {
	in := model.XpubInput{Value: v.text("value"), Label: v.text("label"), AddressType: v.text("address_type"), GapLimit: v.number("gap_limit", 1)}
	if _, err := xpub.Parse(in.Value, in.AddressType); err != nil && !errors.Is(err, xpub.ErrType) {
		// What is no public key may be a private one, which must not come back in the page.
		v.values.Del("value")
	}
	if err := v.faults.Err(); err != nil {
		return err
	}
	made, err := call[model.One[model.Xpub]](v, "createXpub", in)
	if err != nil {
		return err
	}
	return v.redirect(v.listOrForm("listXpubs", "/xpubs"), "The key is tracked. Check that your wallet's first address is "+made.Item.FirstAddress+".")
}

func xpubLimitPage(v *visit) error {
	x, err := one[model.Xpub](v, "getXpub", v.id())
	if err != nil {
		return err
	}
	v.fill(url.Values{"gap_limit": {strconv.Itoa(x.GapLimit)}})
	return v.render("xpub-limit", "Raise the gap limit", x)
}

func raiseGapLimit(v *visit) error {
	limit := v.number("gap_limit", 1)
	if err := v.faults.Err(); err != nil {
		return err
	}
	if err := patch(v, "updateXpub", model.XpubLimitInput{}, model.XpubLimitInput{GapLimit: model.Or(limit, 0)}, v.id()); err != nil {
		return err
	}
	return v.redirect(v.Base()+"/xpubs", "The limit was saved. To find what the added addresses received before now, rescan.")
}
