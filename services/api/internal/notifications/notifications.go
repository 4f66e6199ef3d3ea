package notifications

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/channels"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/payload"
)

const recorderWait = time.Second

func (a *API) list(
	ctx context.Context,
	call *rest.Call,
	q model.NotificationQuery,
) (answer model.List[model.Notification], err error) {
	filter := history.Filter{
		Kind:           history.KindChannel,
		ChannelID:      q.ChannelID,
		SubscriptionID: q.SubscriptionID,
		Status: history.Status(
			q.Status,
		),
		Txid:     canonical.Hash(q.Txid),
		Since:    q.Since,
		Until:    q.Until,
		EventID:  q.EventID,
		EntityID: q.EntityID,
	}
	switch q.Kind {
	case "event":
		filter.Kind = history.KindOutbound
		err = call.Require(readEvents)
	case "any":
		filter.Kind = history.KindAny
		err = call.Require(readEvents)
	}
	if err != nil {
		return answer, err
	}
	rows, next, err := a.History.Notifications(ctx, a.scope(call), filter, pageOf(q.Paging))
	return model.NewList(showAll(rows, show), next), err
}

func (a *API) get(ctx context.Context, call *rest.Call, _ rest.None) (model.NotificationItem, error) {
	kind := history.KindChannel
	if call.Can(readEvents) {
		kind = history.KindAny
	}
	n, err := a.findSoon(ctx, call, kind)
	if err != nil {
		return model.NotificationItem{}, err
	}
	var version string
	channel := a.Catalog.Channels.Get(n.ChannelID)
	if channel != nil {
		version = channel.PayloadVersion
	}
	return model.NotificationItem{Item: model.NotificationDetail{
		Notification: show(n.Notification), Attempts: showAll(n.attempts, showAttempt),
		Payload: payload.Render(n.Content, n.body, payload.Version(n.Content, n.Version, version)),
	}}, nil
}

func (a *API) logs(ctx context.Context, call *rest.Call, paging model.Paging) (answer model.List[model.Attempt], err error) {
	channel, err := channels.Find(a.Catalog, call.ProjectID, call.Path("id"))
	if err != nil {
		return answer, err
	}
	rows, next, err := a.History.ChannelLogs(ctx, call.ProjectID, channel.ID, pageOf(paging))
	return model.NewList(showAll(rows, showAttempt), next), err
}

// find reads the notification that the path names.
func (a *API) find(ctx context.Context, call *rest.Call, kind history.Kind) (history.Notification, []history.Attempt, error) {
	n, attempts, err := a.History.Notification(ctx, a.scope(call), call.Path("id"))
	if err == nil && kind != history.KindAny && n.Kind != kind {
		err = sqldb.ErrNotFound
	}
	return n, attempts, err
}

// detail is a notification with all that the history has of it.
type detail struct {
	history.Notification
	attempts []history.Attempt
	body     []byte
}

// findSoon is find that allows for a notification made a moment ago, and gives it its body.
func (a *API) findSoon(ctx context.Context, call *rest.Call, kind history.Kind) (n detail, err error) {
	n.Notification, n.attempts, err = a.find(ctx, call, kind)
	if errors.Is(err, sqldb.ErrNotFound) {
		a.awaitRecorder(ctx)
		n.Notification, n.attempts, err = a.find(ctx, call, kind)
	}
	if err == nil {
		n.body, err = a.History.Body(ctx, n.Notification)
	}
	if errors.Is(err, sqldb.ErrNotFound) {
		err = problem.NotFound("notification or delivery")
	}
	return n, err
}

// awaitRecorder is a best effort: with a recorder that is far behind, an old answer is better than none.
func (a *API) awaitRecorder(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, recorderWait)
	defer cancel()
	_ = a.Broker.Await(ctx, broker.QueueRecordBatches, broker.QueueRecordOutcomes)
}

func (a *API) scope(call *rest.Call) history.Scope {
	disabled, deleted := catalog.Inactive(a.Catalog.Channels.Of(call.ProjectID))
	return history.Scope{ProjectID: call.ProjectID, Disabled: disabled, Deleted: deleted}
}

func pageOf(paging model.Paging) sqldb.Page {
	return sqldb.Page{Limit: paging.Size(), Cursor: paging.Cursor}
}

func showAll[Row, Item any](rows []Row, show func(Row) Item) []Item {
	items := make([]Item, len(rows))
	for i, row := range rows {
		items[i] = show(row)
	}
	return items
}

func show(n history.Notification) model.Notification {
	kind := "transaction"
	if n.EventType != "" {
		kind = "event"
	}
	return model.Notification{
		ID:             n.ID,
		Kind:           kind,
		ChannelID:      n.ChannelID,
		SubscriptionID: model.OrNull(n.SubscriptionID),
		ChainGID:       model.OrNull(n.ChainGID),
		Txid:           model.OrNull(n.Txid),
		PublishedID:    n.EventID,
		EventType:      n.EventType,
		EntityID:       n.EntityID,
		Status:         string(n.Status),
		IsTest:         n.IsTest,
		PayloadVersion: model.OrNull(n.Version),
		AttemptCount:   n.AttemptCount,
		NextAttemptAt: model.TimeOrNull(
			n.NextAttemptAt,
		),
		LastAttemptAt: model.TimeOrNull(n.LastAttemptAt),
		LastError:     model.OrNull(n.LastError),
		DeliveredAt:   model.TimeOrNull(n.DeliveredAt),
		TraceID:       n.TraceID,
		CreatedAt:     n.CreatedAt.UTC(),
	}
}

func showAttempt(a history.Attempt) model.Attempt {
	return model.Attempt{
		DeliveryID: a.DeliveryID, NotificationID: a.NotificationID, Number: a.Number, IsTest: a.IsTest, IsResend: a.IsResend,
		URL: a.URL, StatusCode: model.OrNull(a.StatusCode), ResponseBody: strings.ToValidUTF8(string(a.ResponseBody), "\uFFFD"),
		Error: model.OrNull(a.Error), DurationMs: a.Duration.Milliseconds(), AttemptedAt: a.AttemptedAt.UTC(), IsSuccess: a.IsSuccess,
	}
}
