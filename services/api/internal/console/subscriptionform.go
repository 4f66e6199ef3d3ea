package console

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/payload"
)

type subscriptionForm struct {
	Channels, Chains, EntryKinds, EventTypes []form.Option
	ChainName                                names
	Assets                                   []asset
	// Policies says what "Confirmed" means on each chain.
	Policies string
}

// EventTypesHint names the types that come only if they are ticked.
func (subscriptionForm) EventTypesHint() string {
	var own []string
	for _, eventType := range events.Own {
		own = append(own, eventType.Name)
	}
	return "With none ticked, all but these: " + strings.Join(own, ", ") + "."
}

func subscriptionFormPage(v *visit) error {
	title := "New subscription"
	s := model.Subscription{ChannelID: v.Query("channel_id"), Enabled: true}
	s.Trigger.Kind = defaultTrigger(v, s.ChannelID)
	channels, err := channelNames(v)
	if err == nil && v.id() != "" {
		title = "Edit subscription"
		s, err = one[model.Subscription](v, "getSubscription", v.id())
	}
	if err != nil {
		return err
	}
	v.FillToEdit(subscriptionValues(s))
	chains, err := all[model.Blockchain](v, "listBlockchains")
	if err != nil {
		return err
	}
	view := subscriptionForm{Channels: channels.Options(), ChainName: names{}, Policies: "By its chain's own policy."}
	view.EventTypes, err = eventTypeOptions(v)
	if err != nil {
		return err
	}
	for _, own := range events.Own {
		view.EventTypes = append(view.EventTypes, form.Option{Value: own.Name, Label: own.Name, Hint: own.Description})
	}
	sortChains(chains)
	var policies []string
	for _, chain := range chains {
		view.ChainName[chain.GID] = format.Capital(chain.Name)
		view.Chains = append(view.Chains, form.Option{Value: chain.GID, Label: format.Capital(chain.Name)})
		policies = append(policies, format.Capital(chain.Name)+" "+describePolicy(chain.Confirmation))
		view.Policies = strings.Join(policies, ", ") + "."
	}
	view.Assets = slices.DeleteFunc(slices.Clone(knownAssets), func(a asset) bool {
		return len(chains) > 0 && view.ChainName[a.Chain()] == "" && !slices.Contains(v.Values[knownAssetsField], a.GID)
	})
	view.EntryKinds = []form.Option{
		{Value: "native_transfer", Label: "Coin transfers"}, {Value: "internal_transfer", Label: "Coins sent by a contract"},
		{Value: "token_transfer", Label: "Token transfers"}, {Value: "nft_transfer", Label: "NFT transfers"},
		{Value: "withdrawal", Label: "Validator withdrawals"}, {Value: "fee", Label: "Fees"},
	}
	return v.render("subscription-form", title, view)
}

// defaultTrigger is the one to credit on. Only a v2 channel can carry deposits.
func defaultTrigger(v *visit, channelID string) string {
	carries := func(c *catalog.Channel) bool {
		return !c.Gone() && c.PayloadVersion == payload.V2 && (channelID == "" || c.ID == channelID)
	}
	if slices.ContainsFunc(v.cfg.Catalog.Channels.Of(v.Project.ID), carries) {
		return catalog.TriggerDeposit
	}
	return catalog.TriggerNetwork
}

func subscriptionValues(s model.Subscription) url.Values {
	values := url.Values{
		"name": {s.Name}, "channel_id": {s.ChannelID}, "enabled": {strconv.FormatBool(s.Enabled)},
		"trigger.kind": {s.Trigger.Kind}, "trigger.after_blocks": {numberText(s.Trigger.AfterBlocks)},
		"filter.chain_gids": s.Filter.ChainGIDs, "filter.addresses": s.Filter.Addresses, "filter.direction": {s.Filter.Direction},
		"filter.entry_kinds": s.Filter.EntryKinds, "filter.event_types": s.Filter.EventTypes,
		"filter.only_successful": {strconv.FormatBool(s.Filter.OnlySuccessful)}, "filter.internal": {strconv.FormatBool(s.Filter.Internal)},
	}
	maps.Copy(values, assetValues(s.Filter))
	return values
}

// readSubscription leaves out the fields that the chosen trigger hides, which the browser sends all the same.
func readSubscription(f *form.Form) (model.SubscriptionInput, error) {
	in := model.SubscriptionInput{
		Name: f.Text("name"), ChannelID: f.Text("channel_id"), Enabled: new(f.Text("enabled") == "true"),
		Trigger: model.Trigger{Kind: f.Text("trigger.kind")},
	}
	switch in.Trigger.Kind {
	case catalog.TriggerEvent:
		in.Filter.EventTypes = f.Words("filter.event_types")
		return in, nil
	case catalog.TriggerBlock:
		in.Trigger.AfterBlocks = f.Number("trigger.after_blocks", 0)
	}
	in.Filter = model.Filter{
		ChainGIDs: f.Words("filter.chain_gids"), Addresses: f.Words("filter.addresses"), Direction: f.Text("filter.direction"),
		EntryKinds: f.Words("filter.entry_kinds"), OnlySuccessful: f.Text("filter.only_successful") == "true",
	}
	in.Filter.Internal = in.Trigger.Kind == catalog.TriggerDeposit && f.Text("filter.internal") == "true"
	readAssets(f, &in.Filter)
	return in, f.Faults.Err()
}

func createSubscription(v *visit) error {
	in, err := readSubscription(&v.Form)
	if err != nil {
		return err
	}
	if err := v.do("createSubscription", in); err != nil {
		return v.placeSubscriptionFaults(err, in)
	}
	return v.redirect(v.Base()+"/subscriptions", "The subscription was created.")
}

// placeSubscriptionFaults moves a refusal to the form's fields, where those are not the API's.
func (v *visit) placeSubscriptionFaults(err error, in model.SubscriptionInput) error {
	refusal, isRefusal := errors.AsType[*problem.Problem](err)
	channel := v.cfg.Catalog.Channels.Get(in.ChannelID)
	switch {
	case !isRefusal:
		return err
	case refusal.Status == http.StatusNotFound && channel.Gone():
		return form.OnField("channel_id", err)
	case refusal.Status == http.StatusConflict && strings.HasPrefix(refusal.Detail, "The channel sends v1"):
		const carried = "The channel sends v1, which carries only “Confirmed”, and “In a block” with no blocks on top."
		return form.OnField("trigger.kind", problem.Conflict(carried))
	}
	for i, fault := range refusal.Fields {
		refusal.Fields[i] = placeAssetFault(fault, in.Filter)
	}
	return err
}

func updateSubscription(v *visit) error {
	s, err := oneToChange[model.Subscription](v, "getSubscription", v.id())
	if err == nil {
		err = v.Merge(subscriptionValues(s))
	}
	if err != nil {
		return err
	}
	in, err := readSubscription(&v.Form)
	if err != nil {
		return err
	}
	// The form has one way to say what a filter can say in several, so what wasn't touched keeps its own.
	assets := assetValues(s.Filter)
	if in.Trigger.Kind != catalog.TriggerEvent && v.Unchanged(assets, slices.Collect(maps.Keys(assets))...) {
		in.Filter.AssetGIDs, in.Filter.MinAmount, in.Filter.MinAmounts = s.Filter.AssetGIDs, s.Filter.MinAmount, s.Filter.MinAmounts
	}
	before := model.SubscriptionInput{Name: s.Name, ChannelID: s.ChannelID, Trigger: s.Trigger, Filter: s.Filter, Enabled: &s.Enabled}
	if err := patch(v, "updateSubscription", before, in, s.ID); err != nil {
		return v.placeSubscriptionFaults(err, in)
	}
	if s.Enabled && !*in.Enabled {
		return v.redirect(v.ListPath("/subscriptions"), pausedNotice)
	}
	return v.redirect(v.ListPath("/subscriptions"), "The subscription was saved.")
}
