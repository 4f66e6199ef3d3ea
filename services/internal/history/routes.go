package history

import (
	"context"
	"strconv"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// A route is all that a list can filter by, apart from status, txid and time. A lane is one route's notifications of one
// stored status, in order of time. Any filter selects whole lanes, so one index serves every combination, and a list
// costs a look at each selected lane however many rows the filter leaves out.
type route struct {
	// id is a hash with its last two bits clear. Adding a stage gives a lane.
	id             int64
	projectKey     int64
	channelID      string
	subscriptionID string
	kind           Kind
	isTest         bool
	sizes          [stages]int64
}

// A stage is a stored status. A notification's is the highest that any of its attempts gives, so order doesn't matter.
const (
	stagePending int64 = iota
	stageFailed
	stageDead
	stageDelivered
	stages
)

func stageOf(lane int64) int64 { return lane & (stages - 1) }
func routeOf(lane int64) int64 { return lane &^ (stages - 1) }

func stageAfter(a *pb.Attempt) int64 {
	switch {
	case a.GetIsSuccess():
		return stageDelivered
	case a.GetIsLast():
		return stageDead
	case a.GetAttempt() > 0:
		return stageFailed
	}
	return stagePending
}

func kindOf(n *pb.Notification) Kind {
	if n.GetEvent() != nil {
		return KindEvent
	}
	return KindTransaction
}

// channelStates maps the id of a disabled or deleted channel to how its unfinished notifications read.
type channelStates map[string]Status

func statesOf(disabled, deleted []string) channelStates {
	states := make(channelStates, len(disabled)+len(deleted))
	for _, id := range disabled {
		states[validText(id)] = StatusHeld
	}
	for _, id := range deleted {
		states[validText(id)] = StatusCancelled
	}
	return states
}

func (c channelStates) status(stage int64, channelID string, isTest bool) Status {
	// A test is sent on a disabled channel, so it is never held.
	if state := c[channelID]; stage < stageDead && (state == StatusCancelled || state == StatusHeld && !isTest) {
		return state
	}
	return [stages]Status{StatusPending, StatusFailed, StatusDead, StatusDelivered}[stage]
}

func loadRoutes(t *tx, where string, args ...any) ([]route, error) {
	return collect(t, func(r *route) []any {
		return []any{&r.id, &r.channelID, &r.subscriptionID, &r.kind, &r.isTest, &r.sizes[0], &r.sizes[1], &r.sizes[2], &r.sizes[3]}
	}, `SELECT id, channel_id, subscription_id, kind, is_test, pending, failed, dead, delivered FROM routes WHERE `+where, args...)
}

// routeChanges gathers, by route id, how the lanes' sizes change in one transaction.
type routeChanges map[int64]*route

// register returns the id of a notification's route, and sees to it that the route exists.
func (c routeChanges) register(n *pb.Notification) int64 {
	kind, subscriptionID := kindOf(n), n.GetTransaction().GetSubscriptionId()
	id := routeOf(key(n.GetProjectId(), n.GetChannelId(), subscriptionID, strconv.Itoa(int(kind)), strconv.FormatBool(n.GetIsTest())))
	if r := c.route(id); r.kind == KindAny {
		r.projectKey, r.kind, r.isTest = key(n.GetProjectId()), kind, n.GetIsTest()
		r.channelID, r.subscriptionID = validText(n.GetChannelId()), validText(subscriptionID)
	}
	return id
}

func (c routeChanges) route(id int64) *route {
	if c[id] == nil {
		c[id] = &route{id: id}
	}
	return c[id]
}

func (c routeChanges) resize(lane, by int64) {
	if routeOf(lane) != noRoute {
		c.route(routeOf(lane)).sizes[stageOf(lane)] += by
	}
}

func (c routeChanges) rows() *insertion {
	rows := &insertion{
		table:   "routes",
		columns: []string{"id", "project_key", "channel_id", "subscription_id", "kind", "is_test", "pending", "failed", "dead", "delivered"},
		onConflict: `ON CONFLICT (id) DO UPDATE SET pending = routes.pending + excluded.pending, failed = routes.failed + excluded.failed,
			dead = routes.dead + excluded.dead, delivered = routes.delivered + excluded.delivered`,
	}
	for _, r := range c {
		rows.add(r.id, r.projectKey, []byte(r.channelID), []byte(r.subscriptionID), int64(r.kind), flag(r.isTest),
			r.sizes[0], r.sizes[1], r.sizes[2], r.sizes[3])
	}
	return rows
}

// Backlog counts a project's undelivered notifications, without reading any.
func (s *Store) Backlog(ctx context.Context, scope Scope) (Backlog, error) {
	var routes []route
	err := s.read(ctx, func(t *tx) (err error) {
		routes, err = loadRoutes(t, `project_key = $1 AND pending + failed + dead > 0`, key(scope.ProjectID))
		return err
	})
	if err != nil {
		return Backlog{}, err
	}
	states := statesOf(scope.Disabled, scope.Deleted)
	backlog := Backlog{Channels: map[string]Counts{}}
	for _, r := range routes {
		if states[r.channelID] == StatusCancelled {
			continue
		}
		counts := backlog.Channels[r.channelID]
		for stage := range stageDelivered {
			status := states.status(stage, r.channelID, r.isTest)
			counts.add(status, int(r.sizes[stage]))
			backlog.add(status, int(r.sizes[stage]))
		}
		backlog.Channels[r.channelID] = counts
	}
	return backlog, nil
}

func (c *Counts) add(status Status, n int) {
	switch status {
	case StatusPending:
		c.Pending += n
	case StatusFailed:
		c.Failed += n
	case StatusHeld:
		c.Held += n
	case StatusDead:
		c.Dead += n
	}
}
