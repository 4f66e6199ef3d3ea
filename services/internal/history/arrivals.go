package history

import (
	"cmp"
	"context"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
)

// noRoute is the route of a placeholder: a row for a notification of which only attempts have arrived. No list shows
// it, and its created_at is the time of an attempt, so that it too expires.
const noRoute = 0

// standing is the part of a notification's row that the counts are made from.
type standing = queries.NotificationsByIDRow

// arrival is all that one batch says about one notification.
type arrival struct {
	id           string
	projectID    string
	notification *pb.Notification
	// message is the notification as it is stored.
	message  []byte
	attempts []*pb.Attempt
}

func groupByNotification(b Batch) (arrivals []*arrival, err error) {
	byID := make(map[string]*arrival, max(len(b.Notifications), len(b.Attempts)))
	find := func(id, projectID string) *arrival {
		if id = text(id); byID[id] == nil {
			byID[id] = &arrival{id: id, projectID: text(projectID)}
			arrivals = append(arrivals, byID[id])
		}
		return byID[id]
	}
	var c compressor
	for _, n := range b.Notifications {
		if a := find(n.GetId(), n.GetProjectId()); a.notification == nil {
			a.notification = n
			if a.message, err = c.message(n); err != nil {
				return nil, err
			}
		}
	}
	for _, attempt := range b.Attempts {
		a := find(attempt.GetNotificationId(), attempt.GetProjectId())
		a.attempts = append(a.attempts, attempt)
	}
	// Rows of one project then follow each other into the same pages of its indexes.
	slices.SortStableFunc(arrivals, func(a, b *arrival) int { return cmp.Compare(a.projectID, b.projectID) })
	return arrivals, nil
}

// findStandings returns the rows that exist for these ids, by their text.
func findStandings(ctx context.Context, t *tx, ids []string) (map[string]standing, error) {
	rows, err := t.NotificationsByID(ctx, pluck(ids, func(id string) int64 { return key(text(id)) }))
	found := make(map[string]standing, len(rows))
	for _, r := range rows {
		found[r.ID] = r
	}
	return found, err
}

// notificationChanges gathers the rows that a batch's arrivals add and alter.
type notificationChanges struct {
	added []queries.AddNotificationsParams
	// filled are the placeholders that give way to their notification, and moved the rows whose status changes.
	filled   []int64
	moved    []standing
	attempts []queries.AddAttemptsParams
	routes   routeChanges
	rollups  rollupChanges
}

func writeNotifications(ctx context.Context, t *tx, arrivals []*arrival) error {
	if len(arrivals) == 0 {
		return nil
	}
	stored, err := findStandings(ctx, t, pluck(arrivals, func(a *arrival) string { return a.id }))
	if err != nil {
		return err
	}
	var attempted []int64
	for _, a := range arrivals {
		if r, ok := stored[a.id]; ok && len(a.attempts) > 0 {
			attempted = append(attempted, r.Serial)
		}
	}
	earlier, err := loadStamps(ctx, t, attempted)
	if err != nil {
		return err
	}
	c := notificationChanges{
		added: make([]queries.AddNotificationsParams, 0, len(arrivals)), attempts: make([]queries.AddAttemptsParams, 0, len(arrivals)),
		routes: routeChanges{}, rollups: rollupChanges{},
	}
	for _, a := range arrivals {
		before := stored[a.id]
		if err := c.apply(ctx, t, a, before, earlier[before.Serial]); err != nil {
			return err
		}
	}
	return c.store(ctx, t)
}

// apply works out what an arrival changes, given its row (zero if there is none) and its stored attempts.
func (c *notificationChanges) apply(ctx context.Context, t *tx, a *arrival, before standing, earlier []stamp) (err error) {
	after := before
	if before.Serial == 0 {
		after = standing{ID: a.id, Status: string(StatusPending)}
		if after.Serial, err = t.serial(ctx); err != nil {
			return err
		}
		if len(a.attempts) > 0 {
			after.CreatedAt = a.attempts[0].GetAttemptedAt()
		}
	}
	arrives := before.RouteID == noRoute && a.notification != nil
	if arrives {
		after.RouteID, after.CreatedAt = c.routes.register(a.notification), a.notification.GetCreatedAt()
	}
	if err := c.addAttempts(ctx, t, &after, a.attempts, earlier); err != nil {
		return err
	}
	switch {
	case after == before:
		return nil
	case before.Serial == 0:
		c.added = append(c.added, a.row(after))
	case arrives:
		c.filled, c.added = append(c.filled, after.Serial), append(c.added, a.row(after))
	default:
		c.moved = append(c.moved, after)
	}

	// Taking the old row out of the sums and putting the new one in keeps them exact, whatever came first.
	c.routes.resize(before.RouteID, before.Status, -1)
	c.routes.resize(after.RouteID, after.Status, +1)
	c.rollups.countDelivery(a.projectID, before, -1)
	c.rollups.countDelivery(a.projectID, after, +1)
	return nil
}

func (a *arrival) row(s standing) queries.AddNotificationsParams {
	n := a.notification
	row := queries.AddNotificationsParams{
		Serial: s.Serial, ID: a.id, IDKey: key(a.id), Subject: text(cmp.Or(n.GetTransaction().GetTxid(), n.GetEvent().GetEntityId())),
		BodyKey: text(n.GetBodyKey()), RouteID: s.RouteID, Status: s.Status, CreatedAt: s.CreatedAt, DeliveredAt: s.DeliveredAt, Message: a.message,
	}
	row.SubjectKey = key(a.projectID, row.Subject)
	if eventID := n.GetEvent().GetEventId(); eventID != "" {
		row.EventKey = key(a.projectID, eventID)
	}
	if n == nil {
		row.Message = []byte{}
	}
	return row
}

// addAttempts stores the attempts that are new, and moves s on by them.
func (c *notificationChanges) addAttempts(ctx context.Context, t *tx, s *standing, attempts []*pb.Attempt, stored []stamp) error {
	for _, a := range attempts {
		deliveryID := text(a.GetDeliveryId())
		if slices.ContainsFunc(stored, func(s stamp) bool { return s.DeliveryID == deliveryID }) {
			continue
		}
		message, err := appendMessage([]byte{}, a)
		if err != nil {
			return err
		}
		serial, err := t.serial(ctx)
		if err != nil {
			return err
		}
		c.attempts = append(c.attempts, queries.AddAttemptsParams{
			NotificationSerial: s.Serial, Serial: serial, DeliveryID: deliveryID, ChannelKey: key(a.GetProjectId(), a.GetChannelId()),
			AttemptedAt: a.GetAttemptedAt(), IsSuccess: a.GetIsSuccess(), Message: message,
		})
		c.rollups.countAttempt(a)
		stored = append(stored, stamp{DeliveryID: deliveryID})

		if ended := a.GetAttemptedAt() + a.GetDuration(); a.GetIsSuccess() && (Status(s.Status) != StatusDelivered || ended < s.DeliveredAt) {
			s.DeliveredAt = ended
		}
		s.Status = string(storedStatuses[max(stage(Status(s.Status)), stage(statusAfter(a)))])
	}
	return nil
}

func (c *notificationChanges) store(ctx context.Context, t *tx) error {
	if len(c.filled) > 0 {
		if _, err := t.DeleteNotifications(ctx, c.filled); err != nil {
			return err
		}
	}
	if len(c.moved) > 0 {
		err := t.SetStatuses(ctx, pluck(c.moved, func(s standing) int64 { return s.Serial }),
			pluck(c.moved, func(s standing) string { return s.Status }), pluck(c.moved, func(s standing) int64 { return s.DeliveredAt }))
		if err != nil {
			return err
		}
	}
	if err := add(ctx, t.AddNotifications, c.added); err != nil {
		return err
	}
	if err := add(ctx, t.AddAttempts, c.attempts); err != nil {
		return err
	}
	if err := c.routes.store(ctx, t); err != nil {
		return err
	}
	return c.rollups.store(ctx, t)
}
