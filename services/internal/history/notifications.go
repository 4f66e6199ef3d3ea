package history

import (
	"cmp"
	"context"
	"slices"
	"strings"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
)

// Notifications lists a project's notifications, newest first. The cursor returned is empty after the last page.
func (s *Store) Notifications(ctx context.Context, scope Scope, filter Filter, page Page) (list []Notification, cursor string, err error) {
	from, err := page.start(filter.Until)
	if err != nil {
		return nil, "", err
	}
	err = s.read(ctx, func(ctx context.Context, t *tx) error {
		routes, err := selectRoutes(ctx, t, scope, filter)
		if err != nil {
			return err
		}
		var found []position
		if filter.Txid != "" || filter.EntityID != "" || filter.EventID != "" {
			found, err = findBySubject(ctx, t, scope.ProjectID, filter, routes, from)
		} else {
			found, err = findInRoutes(ctx, t, nanos(filter.Since), routes, from, page.size()+1)
		}
		if err != nil {
			return err
		}
		slices.SortFunc(found, newestFirst)
		found, cursor = cut(found, page.size(), func(p position) position { return p })
		rows, err := load(ctx, t, scope, pluck(found, func(p position) int64 { return p.Serial }), filter.WithContent)
		list = pluck(rows, func(n loaded) Notification { return n.Notification })
		return err
	})
	return list, cursor, err
}

// selectRoutes returns, for each stored status, the project's routes that have such notifications and pass the filter.
func selectRoutes(ctx context.Context, t *tx, scope Scope, f Filter) (map[Status][]int64, error) {
	routes, err := projectRoutes(ctx, t, scope.ProjectID)
	states, selected := statesOf(scope.Disabled, scope.Deleted), map[Status][]int64{}
	passes := func(wanted, value string) bool { return wanted == "" || text(wanted) == value }
	for _, r := range routes {
		if f.Kind != KindAny && r.IsOutbound != (f.Kind == KindOutbound) || !passes(f.ChannelID, r.ChannelID) ||
			!passes(f.SubscriptionID, r.SubscriptionID) || !passes(f.EventType, r.EventType) ||
			f.Txid != "" && r.EventType != "" || f.EntityID != "" && r.EventType == "" {
			continue
		}
		for _, stored := range storedStatuses {
			if *r.size(stored) > 0 && (f.Status == "" || f.Status == states.status(stored, r.ChannelID, r.IsTest)) {
				selected[stored] = append(selected[stored], r.ID)
			}
		}
	}
	return selected, err
}

func findInRoutes(ctx context.Context, t *tx, since int64, routes map[Status][]int64, from position, most int) (found []position, err error) {
	for status, ids := range routes {
		newest, err := positions(t.NewestNotifications(ctx, queries.NewestNotificationsParams{
			RouteIds: ids, Status: string(status), Since: since, BeforeAt: from.CreatedAt, BeforeSerial: from.Serial, Most: int64(most),
		}))
		if err != nil {
			return nil, err
		}
		found = append(found, newest...)
	}
	return found, nil
}

func findBySubject(ctx context.Context, t *tx, projectID string, f Filter, routes map[Status][]int64, from position) (found []position, err error) {
	var rows []queries.NotificationsBySubjectRow
	if f.EventID != "" {
		var ofEvent []queries.NotificationsByEventRow
		ofEvent, err = t.NotificationsByEvent(ctx, key(text(projectID), f.EventID), text(f.EntityID))
		rows = pluck(ofEvent, func(r queries.NotificationsByEventRow) queries.NotificationsBySubjectRow {
			return queries.NotificationsBySubjectRow(r)
		})
	} else {
		subjects := []string{f.EntityID}
		if f.Txid != "" {
			subjects = hexSpellings(f.Txid)
		}
		rows, err = t.NotificationsBySubject(ctx, subjectKeys(projectID, subjects))
	}
	for _, ids := range routes {
		slices.Sort(ids)
	}
	for _, r := range rows {
		_, selected := slices.BinarySearch(routes[Status(r.Status)], r.RouteID)
		if p := (position{r.CreatedAt, r.Serial}); selected && r.CreatedAt >= nanos(f.Since) && newestFirst(from, p) < 0 {
			found = append(found, p)
		}
	}
	return found, err
}

func subjectKeys(projectID string, subjects []string) []int64 {
	return pluck(subjects, func(subject string) int64 { return key(text(projectID), text(subject)) })
}

// Notification returns one notification with its Content, and its attempts, earliest first.
func (s *Store) Notification(ctx context.Context, scope Scope, id string) (Notification, []Attempt, error) {
	found, err := s.loadByID(ctx, scope, []string{id})
	if err != nil || len(found) == 0 {
		return Notification{}, nil, cmp.Or(err, ErrNotFound)
	}
	attempts := make([]Attempt, len(found[0].attempts))
	for i, a := range found[0].attempts {
		attempts[i] = describeAttempt(a, i+1)
	}
	return found[0].Notification, attempts, nil
}

// Contents returns a project's notifications by id. Those that the history lacks are left out.
func (s *Store) Contents(ctx context.Context, projectID string, ids []string) (map[string]*pb.Notification, error) {
	found, err := s.loadByID(ctx, Scope{ProjectID: projectID}, ids)
	contents := make(map[string]*pb.Notification, len(found))
	for _, n := range found {
		contents[n.ID] = n.Content
	}
	return contents, err
}

func (s *Store) loadByID(ctx context.Context, scope Scope, ids []string) (found []loaded, err error) {
	err = s.read(ctx, func(ctx context.Context, t *tx) error {
		rows, err := findStandings(ctx, t, ids)
		if err != nil {
			return err
		}
		var serials []int64
		for _, id := range ids {
			if r := rows[text(id)]; r.RouteID != noRoute {
				serials = append(serials, r.Serial)
			}
		}
		found, err = load(ctx, t, scope, serials, true)
		return err
	})
	return found, err
}

// Known reports which of these notification ids the history holds; the others are absent from the map. An id is known
// as soon as an attempt names it, since that proves that it was notified.
func (s *Store) Known(ctx context.Context, ids []string) (map[string]bool, error) {
	known := map[string]bool{}
	return known, s.read(ctx, func(ctx context.Context, t *tx) error {
		found, err := findStandings(ctx, t, ids)
		for _, id := range ids {
			if _, ok := found[text(id)]; ok {
				known[id] = true
			}
		}
		return err
	})
}

type loaded struct {
	Notification
	attempts []*pb.Attempt
}

// load returns those of the notifications that are the project's, in the order given.
func load(ctx context.Context, t *tx, scope Scope, serials []int64, withContent bool) (found []loaded, err error) {
	if len(serials) == 0 {
		return nil, nil
	}
	attempts, err := loadAttempts(ctx, t, serials)
	if err != nil {
		return nil, err
	}
	rows, err := t.Notifications(ctx, serials)
	states, bySerial := statesOf(scope.Disabled, scope.Deleted), make(map[int64]Notification, len(rows))
	for _, row := range rows {
		message, err := decompress(row.Message)
		content := &pb.Notification{}
		if err := cmp.Or(err, decode(message, content)); err != nil {
			return nil, err
		}
		if content.GetProjectId() == validText(scope.ProjectID) {
			n := describe(row, content, attempts[row.Serial], states)
			if withContent {
				n.Content = content
			}
			bySerial[row.Serial] = n
		}
	}
	for _, serial := range serials {
		if n, ok := bySerial[serial]; ok {
			found = append(found, loaded{n, attempts[serial]})
		}
	}
	return found, err
}

// describe sums up a notification and its attempts, which come earliest first.
func describe(r queries.NotificationsRow, content *pb.Notification, attempts []*pb.Attempt, states channelStates) Notification {
	n := Notification{
		Serial:         r.Serial,
		ID:             content.GetId(),
		Kind:           kindOf(content),
		ChannelID:      content.GetChannelId(),
		IsTest:         content.GetIsTest(),
		CreatedAt:      instant(content.GetCreatedAt()),
		TraceID:        traceID(content.GetTraceparent()),
		SubscriptionID: subscriptionOf(content),
		ChainGID:       content.GetTransaction().GetChainGid(),
		Txid:           content.GetTransaction().GetTxid(),
		EventType:      content.GetEvent().GetEventType(),
		EntityType:     content.GetEvent().GetEntityType(),
		EntityID:       content.GetEvent().GetEntityId(),
		EventID:        content.GetEvent().GetEventId(),
		Status:         states.status(Status(r.Status), content.GetChannelId(), content.GetIsTest()),
		AttemptCount:   len(attempts),
		DeliveredAt:    instant(r.DeliveredAt),
	}
	if len(attempts) == 0 {
		return n
	}
	last := attempts[len(attempts)-1]
	n.Version, n.LastAttemptAt, n.LastError = attempts[0].GetVersion(), instant(last.GetAttemptedAt()), last.GetError()
	if n.Status == StatusFailed {
		furthest := attempts[0]
		for _, a := range attempts {
			if a.GetAttempt() >= furthest.GetAttempt() {
				furthest = a
			}
		}
		n.NextAttemptAt = instant(furthest.GetNextAttemptAt())
	}
	return n
}

// traceID is the second field of a W3C traceparent.
func traceID(traceparent string) string {
	if fields := strings.Split(traceparent, "-"); len(fields) >= 4 && len(fields[1]) == 32 {
		return fields[1]
	}
	return ""
}
