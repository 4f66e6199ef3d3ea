package notifications

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/channels"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

const replayPage = 200

func (a *API) replay(ctx context.Context, call *rest.Call, in model.ReplayInput) (model.Accepted, error) {
	channel, err := channels.Find(a.Catalog, call.ProjectID, call.Path("id"))
	if err != nil {
		return model.Accepted{}, err
	}
	return a.replayAll(
		ctx,
		call,
		history.Filter{
			ChannelID: channel.ID,
			Status:    cmp.Or(history.Status(in.Status), history.StatusDead),
			Since:     in.Since,
			Until:     in.Until,
		},
	)
}

func (a *API) replayDeliveries(ctx context.Context, call *rest.Call, in model.DeliveryReplayInput) (model.Accepted, error) {
	endpoint, err := channels.FindOutbound(a.Catalog, call.ProjectID)
	if err != nil {
		return model.Accepted{}, err
	}
	return a.replayAll(ctx, call, history.Filter{ChannelID: endpoint.ID, Status: history.StatusDead, Since: in.Since, Until: in.Until})
}

// replayAll parks the resends in the history, from which dispatchers claim them as the endpoint takes them. Each page is
// stored together with the place of the next, so a repeat after a crash goes on from there.
func (a *API) replayAll(ctx context.Context, call *rest.Call, filter history.Filter) (model.Accepted, error) {
	if !filter.Until.IsZero() && filter.Until.Before(filter.Since) {
		return model.Accepted{}, problem.Invalid("until", "must not be before since")
	}
	r := a.resender(call, filter.ChannelID)
	if err := r.checkChannel(); err != nil {
		return model.Accepted{}, err
	}
	if filter.Status == history.StatusPending {
		const warning = "status: pending notifications are on their way already, so none was queued a second time"
		return model.Accepted{Warnings: []string{warning}}, nil
	}
	progress, err := a.History.Parked.Replay(ctx, call.Operation.ID)
	if err != nil {
		return model.Accepted{}, err
	}
	a.awaitRecorder(ctx)

	scope := a.scope(call)
	for progress.ID = call.Operation.ID; !progress.Done; {
		began := time.Now()
		rows, next, err := a.History.Notifications(ctx, scope, filter, sqldb.Page{Limit: replayPage, Cursor: progress.Cursor})
		if err != nil {
			return model.Accepted{}, err
		}
		// A replay makes up for what an endpoint missed, which a failed test is not.
		rows = slices.DeleteFunc(rows, func(n history.Notification) bool { return n.IsTest })
		progress.Cursor, progress.Accepted, progress.Done = next, progress.Accepted+len(rows), next == ""
		if err := r.park(ctx, progress, rows); err != nil {
			return model.Accepted{}, err
		}
		if !progress.Done {
			// Without a rest, one project's replay would keep a whole processor from everyone's deliveries.
			time.Sleep(time.Since(began))
		}
	}
	if progress.Accepted > 0 {
		_, err = a.Catalog.Channels.Update(ctx, filter.ChannelID, func(c *catalog.Channel) error {
			c.ReplayedAt, c.Replayed = call.Operation.Time, progress.Accepted
			return nil
		})
	}
	return model.Accepted{Accepted: progress.Accepted}, err
}

// replaysUnderWay returns each endpoint's latest replay, if some of its attempts are still to be made.
func (a *API) replaysUnderWay(ctx context.Context, call *rest.Call) (replays []model.ReplayProgress, err error) {
	for _, c := range a.Catalog.Channels.Of(call.ProjectID) {
		// Some attempts are never counted, as when a notification expires, so a replay also ends by the clock.
		longest := min(5*time.Minute+time.Duration(c.Replayed)*time.Second, 24*time.Hour)
		if !c.Active() || call.Now.After(c.ReplayedAt.Add(longest)) {
			continue
		}
		attempted, err := a.History.CountRepeats(ctx, call.ProjectID, c.ID, c.ReplayedAt, c.Replayed)
		if err != nil {
			return nil, err
		}
		if attempted < c.Replayed {
			replays = append(
				replays,
				model.ReplayProgress{ChannelID: c.ID, IsOutbound: c.Outbound, StartedAt: c.ReplayedAt, Accepted: c.Replayed, Attempted: attempted},
			)
		}
	}
	return replays, nil
}
