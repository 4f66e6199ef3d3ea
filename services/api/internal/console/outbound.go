package console

import (
	"net/url"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
)

type outboundView struct {
	model.Outbound
	EgressIPs  []string
	Deliveries model.List[model.Delivery]
	// NoDeliveries says why they couldn't be read.
	NoDeliveries string
	EventTypes   []form.Option
	Replay       *model.ReplayProgress
}

func outboundPage(v *visit) (err error) {
	v.Fill(v.req.URL.Query())
	id, err := notificationWithID(v, v.Text("q"))
	if err != nil {
		return err
	}
	if id != "" {
		return v.redirect(v.notificationPath(id), "")
	}
	view := outboundView{Replay: replayOf(currentStats(v), "")}
	view.Outbound, err = call[model.Outbound](v, "getOutbound", nil)
	if err != nil {
		return err
	}
	view.EgressIPs, err = all[string](v, "listEgressIPs")
	if err != nil {
		return err
	}
	view.EventTypes, err = eventTypeOptions(v)
	if err != nil {
		return err
	}
	filters := url.Values{"status": {v.Text("status")}, "eventType": {v.Text("eventType")}}
	view.Deliveries, err = search[model.Delivery](v, "listDeliveries", v.Text("q"), filters, "eventId", "entityId")
	if err != nil {
		view.NoDeliveries = v.explain(err).Detail
	}
	return v.renderList("outbound", "Outbound endpoint", view)
}

func outboundFormPage(v *visit) error {
	endpoint, err := call[model.Outbound](v, "getOutbound", nil)
	if err != nil {
		return err
	}
	options, err := eventTypeOptions(v)
	if err != nil {
		return err
	}
	v.FillToEdit(outboundValues(endpoint))
	if endpoint.IsConfigured {
		return v.render("outbound-form", "Edit the outbound endpoint", options)
	}
	return v.render("outbound-form", "Set up the outbound endpoint", options)
}

func eventTypeOptions(v *visit) (options []form.Option, err error) {
	types, err := all[model.EventType](v, "listEventTypes")
	for _, t := range types {
		options = append(options, form.Option{Value: t.EventType, Label: t.EventType, Hint: t.Description})
	}
	return options, err
}

func outboundValues(endpoint model.Outbound) url.Values {
	values := url.Values{"url": {model.Or(endpoint.URL, "")}, "types": {"all"}, "subscribedEventTypes": nil}
	chosen := endpoint.SubscribedEventTypes
	if chosen != nil {
		values["types"], values["subscribedEventTypes"] = []string{"chosen"}, *chosen
	}
	return values
}

func putOutbound(v *visit) error {
	current, err := call[model.Outbound](v, "getOutbound", nil)
	if err == nil {
		err = v.Merge(outboundValues(current))
	}
	if err != nil {
		return err
	}
	in := model.OutboundInput{URL: v.Text("url")}
	if v.Text("types") == "chosen" {
		in.SubscribedEventTypes = v.Words("subscribedEventTypes")
		if len(in.SubscribedEventTypes) == 0 {
			return problem.Invalid("subscribedEventTypes", "tick at least one, or choose every event type")
		}
	}
	endpoint, err := call[model.Outbound](v, "putOutbound", in)
	if err != nil {
		return err
	}
	if endpoint.SigningSecret == nil {
		return v.redirect(v.Base()+"/outbound", "The endpoint was saved. Its signing secret is unchanged.")
	}
	return v.render("secret", "Endpoint saved", revealed{
		Advice:  "It replaces any earlier secret at once. Use it as it is written, without decoding it.",
		Secrets: []form.Option{{Label: "Signing secret", Value: *endpoint.SigningSecret}}, Next: v.Base() + "/outbound",
	})
}

func testOutbound(v *visit) error {
	queued, err := call[model.QueuedDelivery](v, "testOutbound", nil)
	if err != nil {
		return err
	}
	return v.watch(queued.ID, 0)
}
