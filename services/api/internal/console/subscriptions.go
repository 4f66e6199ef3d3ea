package console

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

func describeTrigger(t model.Trigger) string {
	switch depth := model.Or(t.AfterBlocks, 0); {
	case t.Kind == "mempool":
		return "In the mempool"
	case t.Kind == "network":
		return "Confirmed"
	case depth > 0:
		return plural(depth, "block") + " deep"
	}
	return "In a block"
}

func subscriptionsPage(v *visit) error {
	page, err := list[model.Subscription](v, "listSubscriptions", nil)
	if err != nil {
		return err
	}
	channels, err := channelNames(v)
	if err != nil {
		return err
	}
	return v.render("subscriptions", "Subscriptions", struct {
		model.List[model.Subscription]
		Channels names
	}{page, channels})
}

func subscriptionFormPage(v *visit) error {
	title := "New subscription"
	s := model.Subscription{ChannelID: v.Query("channel_id"), Trigger: model.Trigger{Kind: "network"}, Enabled: true}
	channels, err := channelNames(v)
	if err == nil && v.id() != "" {
		title = "Edit subscription"
		s, err = one[model.Subscription](v, "getSubscription", v.id())
	}
	if err != nil {
		return err
	}
	lines := func(entries []string) []string { return []string{strings.Join(entries, "\n")} }
	v.fill(url.Values{
		"name": {s.Name}, "channel_id": {s.ChannelID}, "enabled": {strconv.FormatBool(s.Enabled)},
		"trigger.kind": {s.Trigger.Kind}, "trigger.after_blocks": {numberText(s.Trigger.AfterBlocks)},
		"filter.chain_gids": lines(s.Filter.ChainGIDs), "filter.addresses": lines(s.Filter.Addresses), "filter.asset_gids": lines(s.Filter.AssetGIDs),
		"filter.direction": {s.Filter.Direction}, "filter.min_amount": {s.Filter.MinAmount},
	})
	return v.render("subscription-form", title, channels.Options())
}

func readSubscription(f *form) (model.SubscriptionInput, error) {
	in := model.SubscriptionInput{
		Name: f.text("name"), ChannelID: f.text("channel_id"), Enabled: new(f.text("enabled") == "true"),
		Trigger: model.Trigger{Kind: f.text("trigger.kind")},
		Filter: model.Filter{
			ChainGIDs: f.words("filter.chain_gids"), Addresses: f.words("filter.addresses"), AssetGIDs: f.words("filter.asset_gids"),
			Direction: f.text("filter.direction"), MinAmount: f.text("filter.min_amount"),
		},
	}
	// The page hides the depth for the other triggers, but the browser still sends it.
	if in.Trigger.Kind == catalog.TriggerBlock {
		in.Trigger.AfterBlocks = f.number("trigger.after_blocks", 0)
	}
	return in, f.faults.Err()
}

func createSubscription(v *visit) error {
	in, err := readSubscription(&v.form)
	if err == nil {
		err = v.do("createSubscription", in)
	}
	if err != nil {
		return err
	}
	return v.redirect(v.Base()+"/subscriptions", "The subscription was created.")
}

func updateSubscription(v *visit) error {
	s, err := one[model.Subscription](v, "getSubscription", v.id())
	if err != nil {
		return err
	}
	in, err := readSubscription(&v.form)
	if err != nil {
		return err
	}
	before := model.SubscriptionInput{Name: s.Name, ChannelID: s.ChannelID, Trigger: s.Trigger, Filter: s.Filter, Enabled: &s.Enabled}
	if err := patch(v, "updateSubscription", before, in, s.ID); err != nil {
		return err
	}
	return v.redirect(v.Base()+"/subscriptions", "The subscription was saved.")
}
