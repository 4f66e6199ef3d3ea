package notifications

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/channels"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
)

// replayPage is small because each notification may be most of a megabyte.
const replayPage = 64

func (a *API) resend(ctx context.Context, call *rest.Call, _ rest.None) (answer model.QueuedNotification, err error) {
	n, err := a.findLatest(ctx, call, history.KindChannel)
	if err != nil {
		return answer, err
	}
	return model.QueuedNotification{NotificationID: n.ID}, a.resender(call, n.ChannelID).send(ctx, n)
}

func (a *API) retry(ctx context.Context, call *rest.Call, _ rest.None) (answer model.QueuedDelivery, err error) {
	n, err := a.findLatest(ctx, call, history.KindOutbound)
	switch {
	case err != nil:
	case n.Status == history.StatusDelivered && call.Operation.Resumed:
		// The earlier run of this operation may be what delivered it.
	case n.Status != history.StatusFailed && n.Status != history.StatusDead:
		err = problem.Conflict("The delivery is %s, and only a failed or dead one can be retried.", n.Status)
	default:
		err = a.resender(call, n.ChannelID).send(ctx, n)
	}
	return model.QueuedDelivery{ID: n.ID}, err
}

// findLatest reads a notification with the attempts made so far, which decide its status and its frozen version.
func (a *API) findLatest(ctx context.Context, call *rest.Call, kind history.Kind) (history.Notification, error) {
	if err := a.History.Ping(ctx); err != nil {
		return history.Notification{}, err
	}
	a.awaitRecorder(ctx)
	n, _, err := a.find(ctx, call, kind)
	if errors.Is(err, history.ErrNotFound) {
		err = problem.NotFound("notification or delivery")
	}
	return n, err
}

func (a *API) replay(ctx context.Context, call *rest.Call, in model.ReplayInput) (answer model.Accepted, err error) {
	if !in.Until.IsZero() && in.Until.Before(in.Since) {
		return answer, problem.Invalid("until", "must not be before since")
	}
	channel, err := channels.Find(a.Catalog, call.ProjectID, call.Path("id"))
	if err != nil {
		return answer, err
	}
	r := a.resender(call, channel.ID)
	if err := cmp.Or(r.checkChannel(), a.History.Ping(ctx)); err != nil {
		return answer, err
	}
	a.awaitRecorder(ctx)

	scope := a.scope(call)
	filter := history.Filter{
		Kind: history.KindChannel, ChannelID: channel.ID, Status: cmp.Or(history.Status(in.Status), history.StatusDead),
		Since: in.Since, Until: in.Until, WithContent: true,
	}
	for page := (history.Page{Limit: replayPage}); ; {
		var rows []history.Notification
		if rows, page.Cursor, err = a.History.Notifications(ctx, scope, filter, page); err != nil {
			return answer, err
		}
		// A replay makes up for what an endpoint missed, which a failed test is not.
		rows = slices.DeleteFunc(rows, func(n history.Notification) bool { return n.IsTest })
		if err := r.send(ctx, rows...); err != nil {
			return answer, err
		}
		if answer.Accepted += len(rows); page.Cursor == "" {
			return answer, nil
		}
	}
}

// resender queues one request's resends, all for one channel and newest first.
type resender struct {
	*API
	call      *rest.Call
	channelID string
	marked    bool
}

func (a *API) resender(call *rest.Call, channelID string) *resender {
	return &resender{API: a, call: call, channelID: channelID}
}

func (r *resender) checkChannel() error {
	switch channel := r.Catalog.Channels.Get(r.channelID); {
	case channel.Gone():
		return problem.Conflict("The channel was deleted.")
	case !channel.Active():
		return problem.Conflict("The channel is disabled. Enable it first.")
	}
	return nil
}

func (r *resender) send(ctx context.Context, rows ...history.Notification) error {
	if err := r.checkChannel(); err != nil {
		return err
	}
	unfinished := func(n history.Notification) bool {
		return n.Status == history.StatusPending || n.Status == history.StatusFailed
	}
	if i := slices.IndexFunc(rows, unfinished); i >= 0 && !r.marked {
		if err := r.mark(ctx, rows[i].CreatedAt); err != nil {
			return err
		}
		r.marked = true
	}
	return r.Broker.Publish(ctx, showAll(rows, func(n history.Notification) broker.Message {
		return broker.Resend(n.Content, n.Version, r.call.Operation.ID)
	})...)
}

// mark tells dispatchers that the waiting attempts of notifications up to the newest may have been overtaken.
func (r *resender) mark(ctx context.Context, newest time.Time) error {
	_, err := r.Catalog.Channels.Update(ctx, r.channelID, func(c *catalog.Channel) error {
		// The notification's time is by another clock, which may be ahead.
		c.ResentAt = slices.MaxFunc([]time.Time{c.ResentAt, r.call.Now, newest.Add(time.Millisecond)}, time.Time.Compare).UTC()
		return nil
	})
	return err
}
