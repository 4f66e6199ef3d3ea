package console

import (
	"net/http"

	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

const pausedNotice = "The subscription is paused. Deposits are skipped until you resume it, and not notified later."

func describeTrigger(t model.Trigger) string {
	depth := model.Or(t.AfterBlocks, 0)
	switch {
	case t.Kind == catalog.TriggerMempool:
		return "In the mempool"
	case t.Kind == catalog.TriggerNetwork:
		return "Confirmed"
	case t.Kind == catalog.TriggerDeposit:
		return "Each deposit"
	case t.Kind == catalog.TriggerEvent:
		return "On an event"
	case t.Kind != catalog.TriggerBlock:
		return format.Capital(t.Kind)
	case depth > 0:
		return format.Plural(depth, "block") + " deep"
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
	// Only a single subscription comes with its warnings.
	warnings := map[string][]string{}
	for _, s := range page.Items {
		answer, err := call[model.SubscriptionItem](v, "getSubscription", nil, s.ID)
		if err != nil && !hasStatus(err, http.StatusNotFound) {
			return err
		}
		warnings[s.ID] = answer.Warnings
	}
	return v.renderList("subscriptions", "Subscriptions", struct {
		model.List[model.Subscription]
		Channels names
		Warnings map[string][]string
	}{page, channels, warnings})
}

func setSubscriptionEnabled(enabled bool, done string) func(*visit) error {
	return func(v *visit) error {
		if err := patch(v, "updateSubscription", model.SubscriptionInput{}, model.SubscriptionInput{Enabled: &enabled}, v.id()); err != nil {
			return err
		}
		return v.redirect(v.ListPath("/subscriptions"), done)
	}
}
