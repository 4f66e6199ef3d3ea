package notifications

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/parked"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/request"
)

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
		// The earlier try of this operation may be what delivered it.
	case n.Status != history.StatusFailed && n.Status != history.StatusDead:
		err = problem.Conflict("The delivery is %s, and only a failed or dead one can be retried.", n.Status)
	default:
		err = a.resender(call, n.ChannelID).send(ctx, n)
	}
	return model.QueuedDelivery{ID: n.ID}, err
}

// findLatest reads a notification with the attempts made so far, which decide its status.
func (a *API) findLatest(ctx context.Context, call *rest.Call, kind history.Kind) (history.Notification, error) {
	if err := a.History.Ping(ctx); err != nil {
		return history.Notification{}, err
	}
	a.awaitRecorder(ctx)
	n, _, err := a.find(ctx, call, kind)
	if errors.Is(err, sqldb.ErrNotFound) {
		err = problem.NotFound("notification or delivery")
	}
	return n, err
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
	channel := r.Catalog.Channels.Get(r.channelID)
	switch {
	case channel.Gone():
		return problem.Conflict("Its channel or endpoint was deleted.")
	case !channel.Active():
		return problem.Conflict("The channel is disabled. Enable it first.")
	}
	return nil
}

func (r *resender) send(ctx context.Context, n history.Notification) error {
	progress, err := r.History.Parked.Replay(ctx, r.call.Operation.ID)
	if err != nil || progress.Done {
		return err
	}
	done := parked.Replay{ID: r.call.Operation.ID, Accepted: 1, Done: true}
	return r.park(ctx, done, []history.Notification{n})
}

// park asks for one more attempt at each notification, and notes the request's progress. Each has been due since it was
// made, so the oldest goes first, and ahead of any backlog.
func (r *resender) park(ctx context.Context, progress parked.Replay, rows []history.Notification) error {
	if err := r.prepare(ctx, rows...); err != nil {
		return err
	}
	resendKey := int64(xxhash.Sum64String(progress.ID))
	parked := showAll(rows, func(n history.Notification) *pb.Parked {
		return &pb.Parked{ChannelId: r.channelID, NotificationId: n.ID, ResendKey: resendKey, DueAt: n.CreatedAt.UnixNano()}
	})
	if err := r.History.Parked.ParkReplay(ctx, progress, parked); err != nil {
		return err
	}
	request.SignalParked(r.Broker, r.channelID)
	return nil
}

// prepare comes before notifications are resent.
func (r *resender) prepare(ctx context.Context, rows ...history.Notification) error {
	if err := r.checkChannel(); err != nil {
		return err
	}
	unfinished := func(n history.Notification) bool {
		return n.Status == history.StatusPending || n.Status == history.StatusFailed
	}
	i := slices.IndexFunc(rows, unfinished)
	if i >= 0 && !r.marked {
		if err := r.mark(ctx, rows[i].CreatedAt); err != nil {
			return err
		}
		r.marked = true
	}
	return nil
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
