package notifications

import (
	"context"
	"errors"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

func (a *API) listDeliveries(ctx context.Context, call *rest.Call, q model.DeliveryQuery) (model.List[model.Delivery], error) {
	if q.AttemptID != "" {
		return a.listByAttempt(ctx, call, q.AttemptID)
	}
	filter := history.Filter{
		Kind:      history.KindOutbound,
		Status:    history.Status(q.Status),
		EventID:   q.EventID,
		EntityID:  q.EntityID,
		EventType: q.EventType,
	}
	rows, next, err := a.History.Notifications(ctx, a.scope(call), filter, pageOf(q.Paging))
	return model.NewList(showAll(rows, showDelivery), next), err
}

func (a *API) listByAttempt(ctx context.Context, call *rest.Call, attemptID string) (model.List[model.Delivery], error) {
	none := model.NewList([]model.Delivery{}, "")
	_, endpoint := a.Catalog.Outbound(call.ProjectID)
	if endpoint == nil {
		return none, nil
	}
	var n history.Notification
	id, err := a.History.NotificationOfAttempt(ctx, call.ProjectID, endpoint.ID, strings.ToLower(attemptID))
	if err == nil {
		n, _, err = a.History.Notification(ctx, a.scope(call), id)
	}
	if errors.Is(err, sqldb.ErrNotFound) {
		return none, nil
	}
	return model.NewList([]model.Delivery{showDelivery(n)}, ""), err
}

func (a *API) getDelivery(ctx context.Context, call *rest.Call, _ rest.None) (model.DeliveryDetail, error) {
	n, err := a.findSoon(ctx, call, history.KindOutbound)
	if err != nil {
		return model.DeliveryDetail{}, err
	}
	return model.DeliveryDetail{
		Delivery: showDelivery(n.Notification), Payload: string(n.body), Attempts: showAll(n.attempts, showDeliveryAttempt),
	}, nil
}

func showDelivery(n history.Notification) model.Delivery {
	return model.Delivery{
		ID:            n.ID,
		EventID:       model.OrNull(n.EventID),
		EventType:     n.EventType,
		EntityType:    n.EntityType,
		EntityID:      n.EntityID,
		Status:        string(n.Status),
		AttemptCount:  n.AttemptCount,
		LastAttemptAt: model.TimeOrNull(n.LastAttemptAt),
		LastError:     model.OrNull(n.LastError),
		CreatedAt:     n.CreatedAt.UTC(),
		DeliveredAt:   model.TimeOrNull(n.DeliveredAt),
	}
}

func showDeliveryAttempt(row history.Attempt) model.DeliveryAttempt {
	a := showAttempt(row)
	shown := model.DeliveryAttempt{
		ID: a.DeliveryID, AttemptNumber: a.Number, RequestURL: a.URL, HTTPStatusCode: a.StatusCode, ErrorMessage: a.Error,
		DurationMs: a.DurationMs, AttemptedAt: a.AttemptedAt, Success: a.IsSuccess,
	}
	if a.StatusCode != nil {
		shown.ResponseBody = &a.ResponseBody
	}
	return shown
}
