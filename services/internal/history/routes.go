package history

import (
	"context"
	"slices"
	"strconv"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// A route is all that a list can filter by, apart from status, subject and time. Any filter selects whole ranges of the
// index by route and status, so a list costs a look at each range however many rows the filter leaves out.
type route queries.Route

// storedStatuses are in rising order. A notification's is the highest that any of its attempts gives, so the order in
// which they arrive doesn't matter.
var storedStatuses = []Status{StatusPending, StatusFailed, StatusDead, StatusDelivered}

func stage(status Status) int { return max(slices.Index(storedStatuses, status), 0) }

// size points at the count of the route's notifications that have a stored status.
func (r *route) size(status Status) *int64 {
	return [...]*int64{&r.Pending, &r.Failed, &r.Dead, &r.Delivered}[stage(status)]
}

func statusAfter(a *pb.Attempt) Status {
	switch {
	case a.GetIsSuccess():
		return StatusDelivered
	case a.GetIsLast():
		return StatusDead
	case a.GetAttempt() > 0:
		return StatusFailed
	}
	return StatusPending
}

func subscriptionOf(n *pb.Notification) string {
	return n.GetTransaction().GetSubscriptionId() + n.GetEvent().GetSubscriptionId()
}

func kindOf(n *pb.Notification) Kind {
	if n.GetEvent() != nil && subscriptionOf(n) == "" {
		return KindOutbound
	}
	return KindChannel
}

// channelStates maps the id of a disabled or deleted channel to how its unfinished notifications read.
type channelStates map[string]Status

func statesOf(disabled, deleted []string) channelStates {
	states := make(channelStates, len(disabled)+len(deleted))
	for _, id := range disabled {
		states[sqldb.Text(id)] = StatusHeld
	}
	for _, id := range deleted {
		states[sqldb.Text(id)] = StatusCancelled
	}
	return states
}

func (c channelStates) status(stored Status, channelID string, isTest bool) Status {
	// A test is sent on a disabled channel, so it is never held.
	state := c[sqldb.Text(channelID)]
	if stage(stored) < stage(StatusDead) && (state == StatusCancelled || state == StatusHeld && !isTest) {
		return state
	}
	return stored
}

func projectRoutes(ctx context.Context, t *sqldb.Tx, projectID string) ([]route, error) {
	rows, err := t.RoutesOfProject(ctx, sqldb.Text(projectID))
	return sqldb.Pluck(rows, func(r queries.Route) route { return route(r) }), err
}

// routeChanges gathers, by route id, how the counts change in one transaction.
type routeChanges map[int64]*route

// register returns the id of a notification's route, and sees to it that the route exists.
func (c routeChanges) register(n *pb.Notification) int64 {
	eventType := n.GetEvent().GetEventType()
	r := c.route(sqldb.Key(n.GetProjectId(), n.GetChannelId(), subscriptionOf(n), eventType, strconv.FormatBool(n.GetIsTest())) | 1)
	if r.ProjectID == "" {
		r.ProjectID = sqldb.Text(n.GetProjectId())
		r.ChannelID = sqldb.Text(n.GetChannelId())
		r.SubscriptionID = sqldb.Text(subscriptionOf(n))
		r.EventType = sqldb.Text(eventType)
		r.IsOutbound = kindOf(n) == KindOutbound
		r.IsTest = n.GetIsTest()
	}
	return r.ID
}

func (c routeChanges) route(id int64) *route {
	if c[id] == nil {
		c[id] = &route{ID: id}
	}
	return c[id]
}

func (c routeChanges) resize(id int64, status string, by int64) {
	if id != noRoute {
		*c.route(id).size(Status(status)) += by
	}
}

func (c routeChanges) store(ctx context.Context, t *sqldb.Tx) error {
	if len(c) == 0 {
		return nil
	}
	var p queries.CountInRoutesParams
	for _, r := range c {
		p.ID = append(p.ID, r.ID)
		p.ProjectID = append(p.ProjectID, r.ProjectID)
		p.ChannelID = append(p.ChannelID, r.ChannelID)
		p.SubscriptionID = append(p.SubscriptionID, r.SubscriptionID)
		p.EventType = append(p.EventType, r.EventType)
		p.IsOutbound = append(p.IsOutbound, r.IsOutbound)
		p.IsTest = append(p.IsTest, r.IsTest)
		p.Pending = append(p.Pending, r.Pending)
		p.Failed = append(p.Failed, r.Failed)
		p.Dead = append(p.Dead, r.Dead)
		p.Delivered = append(p.Delivered, r.Delivered)
	}
	return t.CountInRoutes(ctx, p)
}

// Backlog counts a project's undelivered notifications, without reading any.
func (s *Store) Backlog(ctx context.Context, scope Scope) (Backlog, error) {
	var routes []route
	err := s.View(ctx, func(ctx context.Context, t *sqldb.Tx) (err error) {
		routes, err = projectRoutes(ctx, t, scope.ProjectID)
		return err
	})
	if err != nil {
		return Backlog{}, err
	}
	states := statesOf(scope.Disabled, scope.Deleted)
	backlog := Backlog{Channels: map[string]Counts{}}
	for _, r := range routes {
		counts := backlog.Channels[r.ChannelID]
		for _, stored := range storedStatuses {
			status := states.status(stored, r.ChannelID, r.IsTest)
			counts.add(status, r.IsTest, int(*r.size(stored)))
			backlog.add(status, r.IsTest, int(*r.size(stored)))
		}
		if counts != (Counts{}) {
			backlog.Channels[r.ChannelID] = counts
		}
	}
	return backlog, nil
}

func (c *Counts) add(status Status, isTest bool, n int) {
	switch status {
	case StatusPending:
		c.Pending += n
	case StatusFailed:
		c.Failed += n
	case StatusHeld:
		c.Held += n
	case StatusDead:
		c.Dead += n
		if isTest {
			c.DeadTests += n
		}
	}
}
