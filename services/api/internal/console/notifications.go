package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/api/internal/model"
)

type notificationList struct {
	model.List[model.Notification]
	Channels, Chains names
	Filtered         bool
}

func notificationsPage(v *visit) (err error) {
	v.Fill(v.req.URL.Query())
	id, err := notificationWithID(v, v.Text("q"))
	if err != nil {
		return err
	}
	if id != "" {
		return v.redirect(v.notificationPath(id), "")
	}
	data := notificationList{Filtered: v.Text("q") != ""}
	filters := url.Values{}
	for _, name := range []string{"kind", "status", "channel_id", "subscription_id"} {
		filters.Set(name, v.Text(name))
	}
	v.AddPeriod(filters)
	for name := range filters {
		data.Filtered = data.Filtered || filters.Get(name) != ""
	}
	if filters.Get("kind") == "" && v.May("listDeliveries") {
		filters.Set("kind", "any")
	}
	err = v.Faults.Err()
	if err == nil {
		data.List, err = searchNotifications(v, filters)
	}
	if err == nil && len(data.Items) == 0 {
		v.nameMalformedAddress()
	}
	if hasStatus(err, http.StatusBadRequest) {
		v.Refuse(v.explain(err))
	} else if err != nil {
		return err
	}
	data.Channels, err = channelNames(v)
	if err != nil {
		return err
	}
	data.Chains, err = chainNames(v)
	if err != nil {
		return err
	}
	return v.renderList("notifications", "Notifications", data)
}

// IsUnderOutbound reports whether the page is one of the outbound endpoint's, whose deliveries lead back there.
func (v *visit) IsUnderOutbound() bool {
	return strings.HasPrefix(v.req.URL.Path, v.Base()+"/outbound")
}

func (v *visit) notificationPath(id string) string {
	if v.IsUnderOutbound() {
		return v.Base() + "/outbound/deliveries/" + url.PathEscape(id)
	}
	return v.Base() + "/notifications/" + url.PathEscape(id)
}

// isOutbound tells an event for the outbound endpoint from one that a subscription sent to a channel.
func isOutbound(n model.Notification) bool { return n.Kind == "event" && n.SubscriptionID == nil }

type notificationView struct {
	model.NotificationDetail
	Path     string
	Body     string
	Activity []movement
	// Channel is nil if it was deleted, or the principal may not read it.
	Channel *model.Channel
	// ChannelGone is set if it was deleted, which a resend would be refused for.
	ChannelGone bool
	TraceURL    string
	// Waiting is set while the page reloads itself for an attempt that was asked for.
	Waiting bool
}

func notificationPage(v *visit) error {
	n, err := findNotification(v)
	if hasStatus(err, http.StatusNotFound) && v.awaitAttempt(0) {
		return v.render("queued", "Queued", nil)
	}
	if err != nil {
		return err
	}
	view := notificationView{
		NotificationDetail: n,
		Body:               string(n.Payload),
		Activity:           movements(n.Payload),
		Waiting:            v.awaitAttempt(len(n.Attempts)),
	}
	view.Path = v.notificationPath(n.ID)
	view.ChannelGone = v.cfg.Catalog.Channels.Get(n.ChannelID).Gone() && n.ChannelID != ""
	// What happened last matters most.
	slices.Reverse(view.Attempts)
	// The tracing tool is the operator's.
	if n.TraceID != "" && !v.IsPortal() {
		view.TraceURL = strings.ReplaceAll(v.cfg.TraceURL, "{trace_id}", url.QueryEscape(n.TraceID))
	}
	if !isOutbound(n.Notification) && v.May("getChannel") {
		channel, err := one[model.Channel](v, "getChannel", n.ChannelID)
		if err == nil {
			view.Channel = &channel
		} else if !hasStatus(err, http.StatusNotFound) {
			return err
		}
	}
	return v.render("notification", cmp.Or(n.EventType, "Transaction notification"), view)
}

// findNotification falls back on the outbound contract's route, for a key that may read only that.
func findNotification(v *visit) (model.NotificationDetail, error) {
	if v.May("getNotification") || !v.May("getDelivery") {
		return one[model.NotificationDetail](v, "getNotification", v.id())
	}
	d, err := call[model.DeliveryDetail](v, "getDelivery", nil, v.id())
	n := model.NotificationDetail{Payload: jsontext.Value(d.Payload), Notification: model.Notification{
		ID:           d.ID,
		Kind:         "event",
		EventType:    d.EventType,
		EntityID:     d.EntityID,
		PublishedID:  model.Or(d.EventID, ""),
		Status:       d.Status,
		AttemptCount: d.AttemptCount,
		LastError:    d.LastError,
		DeliveredAt:  d.DeliveredAt,
		CreatedAt:    d.CreatedAt,
	}}
	for _, a := range d.Attempts {
		n.Attempts = append(n.Attempts, model.Attempt{
			DeliveryID:   a.ID,
			Number:       a.AttemptNumber,
			URL:          a.RequestURL,
			StatusCode:   a.HTTPStatusCode,
			ResponseBody: model.Or(a.ResponseBody, ""),
			Error:        a.ErrorMessage,
			DurationMs:   a.DurationMs,
			AttemptedAt:  a.AttemptedAt,
			IsSuccess:    a.Success,
		})
	}
	return n, err
}

// maxReloads outlasts an attempt that runs to its time limit.
const maxReloads = 20

// awaitAttempt has the browser reload, a few times, while there are fewer attempts than the URL expects.
func (v *visit) awaitAttempt(have int) bool {
	// A parameter that is absent or odd counts as 0.
	expected, _ := strconv.Atoi(v.Query("await"))
	reloads, _ := strconv.Atoi(v.Query("reloads"))
	if have >= expected || reloads < 0 || reloads >= maxReloads {
		return false
	}
	v.w.Header().Set("Refresh", "1; url="+v.awaitPath(v.id(), expected, reloads+1))
	return true
}

// watch goes to the page of a notification that is about to get another attempt.
func (v *visit) watch(id string, attempts int) error {
	return v.redirect(v.awaitPath(id, attempts+1, 0), "")
}

func (v *visit) awaitPath(id string, attempts, reloads int) string {
	query := url.Values{"await": {strconv.Itoa(attempts)}}
	if reloads > 0 {
		query.Set("reloads", strconv.Itoa(reloads))
	}
	if v.Query(listParameter) != "" {
		query.Set(listParameter, v.Query(listParameter))
	}
	return v.notificationPath(id) + "?" + query.Encode()
}

// resend counts the attempts afresh, since the page with the button may be older than some of them.
func resend(operation string) func(*visit) error {
	return func(v *visit) error {
		before, err := findNotification(v)
		if err != nil && !hasStatus(err, http.StatusForbidden) {
			return err
		}
		if err := v.do(operation, nil, v.id()); err != nil {
			return err
		}
		attempts := len(before.Attempts)
		if v.answered.Get("Idempotent-Replayed") != "" && attempts > 0 && before.Attempts[attempts-1].IsResend {
			// The form was sent twice, and its one attempt has been made.
			attempts--
		}
		return v.watch(v.id(), attempts)
	}
}

// reply names what came back from an attempt.
func reply(a model.Attempt) string {
	status := a.StatusCode
	switch {
	case status == nil && a.IsSuccess:
		return "Acknowledged"
	case status == nil && isQueueURL(a.URL):
		return "Not acknowledged"
	case status == nil:
		return "No reply"
	}
	return strings.TrimSpace(fmt.Sprintf("%d %s", *status, http.StatusText(*status)))
}

// isQueueURL reports whether an attempt went to a queue, which answers with no status.
func isQueueURL(url string) bool {
	scheme, _, _ := strings.Cut(url, ":")
	return slices.Contains([]string{"nats", "tls", "amqp", "amqps", "kafka"}, strings.ToLower(scheme))
}
