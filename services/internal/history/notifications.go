package history

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// Notifications lists a project's notifications, newest first. The cursor returned is empty after the last page.
func (s *Store) Notifications(ctx context.Context, scope Scope, filter Filter, page Page) ([]Notification, string, error) {
	from, err := page.start()
	if err != nil {
		return nil, "", err
	}
	if until := nanos(filter.Until); !filter.Until.IsZero() && until <= from.at {
		from = position{until, math.MinInt64}
	}
	states := statesOf(scope.Disabled, scope.Deleted)

	var found []loaded
	var cursor string
	err = s.read(ctx, func(t *tx) error {
		lanes, err := selectLanes(t, scope.ProjectID, states, filter)
		if err != nil || len(lanes) == 0 {
			return err
		}
		query, args := t.dialect.newestInLanes(), []any{lanes, nanos(filter.Since), from.at, from.id, page.size() + 1}
		if filter.Txid != "" {
			refs, err := lookUp(t, key(filter.Txid))
			if err != nil {
				return err
			}
			query, args = newestOfRefs, append(args, refs)
		}
		rows, err := collect(t, (*row).fields, query, args...)
		if err != nil {
			return err
		}
		rows, cursor = cut(rows, page, func(r row) position { return position{r.createdAt, r.serial} })
		found, err = load(t, rows, states, filter.WithContent)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	list := make([]Notification, 0, len(found))
	for _, n := range found {
		if n.projectID == validText(scope.ProjectID) && (filter.Txid == "" || n.Txid == validText(filter.Txid)) {
			list = append(list, n.Notification)
		}
	}
	return list, cursor, nil
}

// newestOfRefs is newestInLanes among the serials $6. MATERIALIZED makes both databases start from those.
const newestOfRefs = `WITH matches AS MATERIALIZED (
		SELECT ` + rowColumns + ` FROM notifications WHERE serial IN list($6))
	SELECT * FROM matches
	WHERE lane IN list($1) AND created_at >= $2 AND (created_at, serial) < ($3, $4)
	ORDER BY created_at DESC, serial DESC LIMIT $5`

// selectLanes returns the project's lanes that pass the filter and are not empty.
func selectLanes(t *tx, projectID string, states channelStates, filter Filter) ([]int64, error) {
	where, args := "project_key = $1", []any{key(projectID)}
	require := func(column string, value any) {
		args = append(args, value)
		where += fmt.Sprintf(" AND %s = $%d", column, len(args))
	}
	if filter.Kind != KindAny {
		require("kind", int64(filter.Kind))
	}
	if filter.ChannelID != "" {
		require("channel_id", []byte(validText(filter.ChannelID)))
	}
	if filter.SubscriptionID != "" {
		require("subscription_id", []byte(validText(filter.SubscriptionID)))
	}
	routes, err := loadRoutes(t, where, args...)
	var lanes []int64
	for _, r := range routes {
		for stage := range stages {
			if r.sizes[stage] > 0 && (filter.Status == "" || filter.Status == states.status(stage, r.channelID, r.isTest)) {
				lanes = append(lanes, r.id+stage)
			}
		}
	}
	slices.Sort(lanes)
	return lanes, err
}

// Notification returns one notification with its Content, and its attempts, earliest first.
func (s *Store) Notification(ctx context.Context, scope Scope, id string) (Notification, []Attempt, error) {
	var found []loaded
	err := s.read(ctx, func(t *tx) error {
		x, err := openIndex(t)
		if err != nil {
			return err
		}
		rows, err := x.findRows([]string{id})
		if r := rows[validText(id)]; err == nil && !r.isPlaceholder() {
			found, err = load(t, []row{r}, statesOf(scope.Disabled, scope.Deleted), true)
		}
		return err
	})
	if err != nil {
		return Notification{}, nil, err
	}
	if len(found) == 0 || found[0].projectID != validText(scope.ProjectID) {
		return Notification{}, nil, ErrNotFound
	}
	attempts := make([]Attempt, len(found[0].attempts))
	for i, a := range found[0].attempts {
		attempts[i] = describeAttempt(a, i+1)
	}
	return found[0].Notification, attempts, nil
}

// loaded is a notification with what its reader still has to check or convert.
type loaded struct {
	Notification
	projectID string
	attempts  []*pb.Attempt
}

func load(t *tx, rows []row, states channelStates, withContent bool) ([]loaded, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	serials, contents := make([]int64, len(rows)), make([]int64, len(rows))
	for i, r := range rows {
		serials[i], contents[i] = r.serial, r.content
	}
	attempts, err := loadAttempts(t, serials)
	if err != nil {
		return nil, err
	}
	found := make([]loaded, len(rows))
	return found, unpack(t, contents, func(i int, message []byte) error {
		content := &pb.Notification{}
		if err := proto.Unmarshal(message, content); err != nil {
			return err
		}
		own := attempts[rows[i].serial]
		found[i] = loaded{describe(rows[i], content, own, states), content.GetProjectId(), own}
		if withContent {
			found[i].Content = content
		}
		return nil
	})
}

// describe sums up a notification and its attempts, which come earliest first.
func describe(r row, content *pb.Notification, attempts []*pb.Attempt, states channelStates) Notification {
	n := Notification{
		ID:             content.GetId(),
		Kind:           kindOf(content),
		ChannelID:      content.GetChannelId(),
		IsTest:         content.GetIsTest(),
		CreatedAt:      instant(content.GetCreatedAt()),
		TraceID:        traceID(content.GetTraceparent()),
		SubscriptionID: content.GetTransaction().GetSubscriptionId(),
		ChainGID:       content.GetTransaction().GetChainGid(),
		Txid:           content.GetTransaction().GetTxid(),
		EventType:      content.GetEvent().GetEventType(),
		EntityType:     content.GetEvent().GetEntityType(),
		EntityID:       content.GetEvent().GetEntityId(),
		Status:         states.status(stageOf(r.lane), content.GetChannelId(), content.GetIsTest()),
		AttemptCount:   len(attempts),
		DeliveredAt:    instant(r.deliveredAt),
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
