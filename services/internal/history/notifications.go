package history

import (
	"cmp"
	"context"
	"slices"
	"strings"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txread"
)

// Notifications lists a project's notifications, newest first. The cursor returned is empty after the last page.
func (s *Store) Notifications(
	ctx context.Context,
	scope Scope,
	filter Filter,
	page sqldb.Page,
) (list []Notification, cursor string, err error) {
	from, err := page.Start(filter.Until)
	if err != nil {
		return nil, "", err
	}
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		routes, err := selectRoutes(ctx, t, scope, filter)
		if err != nil {
			return err
		}
		var found []sqldb.Position
		if filter.Txid != "" || filter.EntityID != "" || filter.EventID != "" {
			found, err = findBySubject(ctx, t, scope.ProjectID, filter, routes, from)
		} else {
			found, err = findInRoutes(ctx, t, sqldb.Nanos(filter.Since), routes, from, page.Size()+1)
		}
		if err != nil {
			return err
		}
		slices.SortFunc(found, sqldb.NewestFirst)
		found, cursor = sqldb.Cut(found, page.Size(), func(p sqldb.Position) sqldb.Position { return p })
		rows, err := load(ctx, t, scope, sqldb.Pluck(found, func(p sqldb.Position) int64 { return p.Serial }))
		list = sqldb.Pluck(rows, func(n loaded) Notification { return n.Notification })
		return err
	})
	return list, cursor, err
}

// selectRoutes returns, for each stored status, the project's routes that have such notifications and pass the filter.
func selectRoutes(ctx context.Context, t *sqldb.Tx, scope Scope, f Filter) (map[Status][]int64, error) {
	routes, err := projectRoutes(ctx, t, scope.ProjectID)
	states := statesOf(scope.Disabled, scope.Deleted)
	selected := map[Status][]int64{}
	passes := func(wanted, value string) bool { return wanted == "" || sqldb.Text(wanted) == value }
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

func findInRoutes(
	ctx context.Context,
	t *sqldb.Tx,
	since int64,
	routes map[Status][]int64,
	from sqldb.Position,
	most int,
) (found []sqldb.Position, err error) {
	for status, ids := range routes {
		newest, err := sqldb.Positions(t.NewestNotifications(ctx, queries.NewestNotificationsParams{
			RouteIds: ids, Status: string(status), Since: since, BeforeAt: from.CreatedAt, BeforeSerial: from.Serial, Most: int64(most),
		}))
		if err != nil {
			return nil, err
		}
		found = append(found, newest...)
	}
	return found, nil
}

func findBySubject(
	ctx context.Context,
	t *sqldb.Tx,
	projectID string,
	f Filter,
	routes map[Status][]int64,
	from sqldb.Position,
) (found []sqldb.Position, err error) {
	rows, err := notificationsAbout(ctx, t, projectID, f)
	for _, ids := range routes {
		slices.Sort(ids)
	}
	for _, r := range rows {
		_, selected := slices.BinarySearch(routes[Status(r.Status)], r.RouteID)
		p := (sqldb.Position{CreatedAt: r.CreatedAt, Serial: r.Serial})
		if selected && r.CreatedAt >= sqldb.Nanos(f.Since) && sqldb.NewestFirst(from, p) < 0 {
			found = append(found, p)
		}
	}
	return found, err
}

func notificationsAbout(
	ctx context.Context,
	t *sqldb.Tx,
	projectID string,
	f Filter,
) (rows []queries.NotificationsBySubjectRow, err error) {
	entity := subjectKey(projectID, f.EntityID)
	if f.EventID != "" {
		ofEvent, err := t.NotificationsByEvent(ctx, sqldb.Key(sqldb.Text(projectID), f.EventID))
		for _, r := range ofEvent {
			if f.EntityID == "" || r.SubjectKey == entity {
				rows = append(rows, queries.NotificationsBySubjectRow(r))
			}
		}
		return rows, err
	}
	if f.Txid == "" {
		return t.NotificationsBySubject(ctx, []int64{entity})
	}
	transactions, err := txread.FindByTxid(ctx, t, projectID, f.Txid)
	if err != nil {
		return nil, err
	}
	keys := sqldb.Pluck(transactions, func(p sqldb.Position) int64 { return p.Serial })
	for _, txid := range txread.HexSpellings(f.Txid) {
		keys = append(keys, subjectKey(projectID, txid))
	}
	return t.NotificationsBySubject(ctx, keys)
}

// Notification returns one notification and its attempts, earliest first.
func (s *Store) Notification(ctx context.Context, scope Scope, id string) (Notification, []Attempt, error) {
	found, err := s.loadByID(ctx, scope, []string{id})
	if err != nil || len(found) == 0 {
		return Notification{}, nil, cmp.Or(err, sqldb.ErrNotFound)
	}
	attempts := make([]Attempt, len(found[0].attempts))
	for i, a := range found[0].attempts {
		attempts[i] = describeAttempt(a, i+1)
	}
	return found[0].Notification, attempts, nil
}

func (s *Store) loadByID(ctx context.Context, scope Scope, ids []string) (found []loaded, err error) {
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := findStatusRows(ctx, t, ids)
		if err != nil {
			return err
		}
		var serials []int64
		for _, id := range ids {
			r := rows[sqldb.Text(id)]
			if r.RouteID != noRoute {
				serials = append(serials, r.Serial)
			}
		}
		found, err = load(ctx, t, scope, serials)
		return err
	})
	return found, err
}

// Delivered returns those of these notification ids that an attempt has delivered.
func (s *Store) Delivered(ctx context.Context, ids []string) (delivered []string, err error) {
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		found, err := findStatusRows(ctx, t, ids)
		for _, id := range ids {
			if Status(found[sqldb.Text(id)].Status) == StatusDelivered {
				delivered = append(delivered, id)
			}
		}
		return err
	})
	return delivered, err
}

// content is a notification's row, with its message decoded.
type content struct {
	*pb.Notification
	row queries.NotificationsRow
}

func loadContents(ctx context.Context, t *sqldb.Tx, serials []int64) (map[int64]content, error) {
	rows, err := t.Notifications(ctx, serials)
	contents := make(map[int64]content, len(rows))
	for _, row := range rows {
		n := &pb.Notification{}
		if err := sqldb.Decode(row.Message, n); err != nil {
			return nil, err
		}
		contents[row.Serial] = content{n, row}
	}
	return contents, err
}

type loaded struct {
	Notification
	attempts []*pb.Attempt
}

// load returns those of the notifications that are the project's, in the order given.
func load(ctx context.Context, t *sqldb.Tx, scope Scope, serials []int64) (found []loaded, err error) {
	if len(serials) == 0 {
		return nil, nil
	}
	attempts, err := loadAttempts(ctx, t, serials)
	if err != nil {
		return nil, err
	}
	contents, err := loadContents(ctx, t, serials)
	states := statesOf(scope.Disabled, scope.Deleted)
	for _, serial := range serials {
		c, ok := contents[serial]
		if ok && c.GetProjectId() == sqldb.ValidText(scope.ProjectID) {
			found = append(found, loaded{describe(c.row, c.Notification, attempts[serial], states), attempts[serial]})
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
		CreatedAt:      sqldb.Instant(content.GetCreatedAt()),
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
		DeliveredAt:    sqldb.Instant(r.DeliveredAt),
		Content:        content,
	}
	if len(attempts) == 0 {
		return n
	}
	last := attempts[len(attempts)-1]
	n.Version = frozenVersion(attempts)
	n.LastAttemptAt = sqldb.Instant(last.GetAttemptedAt())
	n.LastError = last.GetError()
	if n.Status == StatusFailed {
		furthest := attempts[0]
		for _, a := range attempts {
			if a.GetAttempt() >= furthest.GetAttempt() {
				furthest = a
			}
		}
		n.NextAttemptAt = sqldb.Instant(furthest.GetNextAttemptAt())
	}
	return n
}

// traceID is the second field of a W3C traceparent.
func traceID(traceparent string) string {
	fields := strings.Split(traceparent, "-")
	if len(fields) >= 4 && len(fields[1]) == 32 {
		return fields[1]
	}
	return ""
}
