package console

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/xpub"
)

func xpubsPage(v *visit) error {
	page, err := list[model.Xpub](v, "listXpubs", nil)
	if err != nil {
		return err
	}
	return v.render("xpubs", "Extended keys", page)
}

func xpubFormPage(v *visit) error {
	var networks []form.Option
	for _, chain := range family.Chains() {
		if chain.Family == family.Bitcoin {
			networks = append(networks, form.Option{Value: chain.GID, Label: strings.ToUpper(chain.Name[:1]) + chain.Name[1:]})
		}
	}
	return v.render("xpub-form", "Add an extended key", networks)
}

func createXpub(v *visit) error {
	in := model.XpubInput{
		Value:       v.Text("value"),
		Label:       v.Text("label"),
		AddressType: v.Text("address_type"),
		GapLimit:    v.Number("gap_limit", 1),
	}
	in.ChainGID = v.Text("chain_gid")
	_, err := xpub.Parse(in.Value, in.AddressType, in.ChainGID)
	if err != nil && !errors.Is(err, xpub.ErrType) && !errors.Is(err, xpub.ErrChain) {
		// What is no public key may be a private one, which must not come back in the page.
		v.Values.Del("value")
	}
	if err := v.Faults.Err(); err != nil {
		return err
	}
	made, err := call[model.One[model.Xpub]](v, "createXpub", in)
	if err != nil {
		return err
	}
	return v.redirect(
		v.listOrForm("listXpubs", "/xpubs"),
		"The key is tracked. Check that your wallet's first address is "+made.Item.FirstAddress+".",
	)
}

func xpubLimitPage(v *visit) error {
	x, err := one[model.Xpub](v, "getXpub", v.id())
	if err != nil {
		return err
	}
	v.Fill(url.Values{"gap_limit": {strconv.Itoa(x.GapLimit)}})
	return v.render("xpub-limit", "Raise the limits", x)
}

func raiseGapLimit(v *visit) error {
	limit := v.Number("gap_limit", 1)
	next := v.Number("next_index", 0)
	if err := v.Faults.Err(); err != nil {
		return err
	}
	// What is zero is left out of the patch.
	raised := model.XpubLimitInput{GapLimit: model.Or(limit, 0), NextIndex: model.Or(next, 0)}
	if err := patch(v, "updateXpub", model.XpubLimitInput{}, raised, v.id()); err != nil {
		return err
	}
	return v.redirect(v.Base()+"/xpubs", "The limits were saved. To find what the added addresses received before now, rescan.")
}

func nextAddressPage(v *visit) error {
	x, err := one[model.Xpub](v, "getXpub", v.id())
	if err != nil {
		return err
	}
	return v.render("xpub-next", "Hand out an address", x)
}

func handOutAddress(v *visit) error {
	handed, err := call[model.One[model.Address]](v, "nextAddress", model.NextAddressInput{Label: v.Text("label")}, v.id())
	if err != nil {
		return err
	}
	where := v.Base() + "/addresses?q=" + url.QueryEscape(handed.Item.Value)
	return v.redirect(where, "Handed out "+handed.Item.Value+", at "+handed.Item.Path+".")
}
