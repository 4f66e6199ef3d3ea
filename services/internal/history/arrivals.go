package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/parked"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

// noRoute is the route of a placeholder: a row for a notification of which only attempts have arrived. No list shows
// it, and its created_at is the time of an attempt, so that it too expires.
const noRoute = 0

// statusRow is the part of a notification's row that the counts are made from.
type statusRow = queries.NotificationsByIDRow

// arrival is all that one batch says about one notification.
type arrival struct {
	id        string
	projectID string
	attempts  []*pb.Attempt

	// The rest are nil if only attempts have come.
	notification *pb.Notification
	body         *body
	// transaction is nil for an event or a test.
	transaction *revision
	// deferred is to be parked if the notification is new.
	deferred *pb.Parked
}

// findStatusRows returns the rows that exist for these ids, by their text.
func findStatusRows(ctx context.Context, t *sqldb.Tx, ids []string) (map[string]statusRow, error) {
	rows, err := t.NotificationsByID(ctx, sqldb.Pluck(ids, func(id string) int64 { return sqldb.Key(sqldb.Text(id)) }))
	found := make(map[string]statusRow, len(rows))
	for _, r := range rows {
		found[r.ID] = r
	}
	return found, err
}

// notificationChanges gathers the rows that a batch's arrivals add and alter.
type notificationChanges struct {
	added []queries.AddNotificationsParams
	// filled has the places in added of the rows that replace placeholders, by serial.
	filled map[int64]int
	// moved are the rows whose status changes.
	moved    []statusRow
	attempts []queries.AddAttemptsParams

	records *txdata.RecordChanges
	parked  *parked.Changes
	routes  routeChanges
	rollups rollupChanges
}

func (c *notificationChanges) write(ctx context.Context, t *sqldb.Tx, arrivals []*arrival) error {
	if len(arrivals) == 0 {
		return nil
	}
	stored, err := findStatusRows(ctx, t, sqldb.Pluck(arrivals, func(a *arrival) string { return a.id }))
	if err != nil {
		return err
	}
	var attempted []int64
	for _, a := range arrivals {
		r, ok := stored[a.id]
		if ok && len(a.attempts) > 0 {
			attempted = append(attempted, r.Serial)
		}
	}
	earlier, err := loadStamps(ctx, t, attempted)
	if err != nil {
		return err
	}
	c.added = make([]queries.AddNotificationsParams, 0, len(arrivals))
	c.filled = map[int64]int{}
	for _, a := range arrivals {
		before := stored[a.id]
		if err := c.apply(ctx, t, a, before, earlier[before.Serial]); err != nil {
			return err
		}
	}
	return c.store(ctx, t)
}

// apply works out what an arrival changes, given its row (zero if there is none) and its stored attempts.
func (c *notificationChanges) apply(
	ctx context.Context,
	t *sqldb.Tx,
	a *arrival,
	before statusRow,
	earlier []stamp,
) (err error) {
	after := before
	if before.Serial == 0 {
		after = statusRow{ID: a.id, Status: string(StatusPending)}
		after.Serial, err = t.NewSerial(ctx)
		if err != nil {
			return err
		}
		if len(a.attempts) > 0 {
			after.CreatedAt = a.attempts[0].GetAttemptedAt()
		}
	}
	arrives := before.RouteID == noRoute && a.notification != nil
	if arrives {
		after.RouteID = c.routes.register(a.notification)
		after.CreatedAt = a.notification.GetCreatedAt()
	}
	attempts, err := c.newAttempts(&after, a.attempts, earlier)
	if err != nil {
		return err
	}
	if before.Serial == 0 && a.deferred != nil && len(attempts) == 0 {
		c.parked.Park(a.deferred)
	}
	switch {
	case before.Serial == 0 || arrives:
		row, err := c.row(ctx, t, a, after)
		if err != nil {
			return err
		}
		if before.Serial != 0 {
			c.filled[before.Serial] = len(c.added)
		} else if len(attempts) > 0 {
			first := attempts[0]
			row.ChannelKey = first.ChannelKey
			row.AttemptedAt = first.AttemptedAt
			row.DeliveryID = first.DeliveryID
			row.Attempt = first.Attempt
			attempts = attempts[1:]
		}
		c.added = append(c.added, row)
	case after != before:
		c.moved = append(c.moved, after)
	}
	for _, attempt := range attempts {
		attempt.Serial, err = t.NewSerial(ctx)
		if err != nil {
			return err
		}
		c.attempts = append(c.attempts, attempt)
	}
	if after == before {
		return nil
	}

	// Taking the old row out of the sums and putting the new one in keeps them exact, whatever came first.
	c.routes.resize(before.RouteID, before.Status, -1)
	c.routes.resize(after.RouteID, after.Status, +1)
	c.rollups.countDelivery(a.projectID, before, -1)
	c.rollups.countDelivery(a.projectID, after, +1)
	return nil
}

// subjectKey finds the notifications of an event's entity, or of a txid that had no row when they were written.
func subjectKey(projectID, subject string) int64 {
	return sqldb.Key(sqldb.Text(projectID), sqldb.Text(subject))
}

func (c *notificationChanges) row(
	ctx context.Context,
	t *sqldb.Tx,
	a *arrival,
	s statusRow,
) (row queries.AddNotificationsParams, err error) {
	row = queries.AddNotificationsParams{
		Serial: s.Serial, ID: a.id, IDKey: sqldb.Key(a.id), RouteID: s.RouteID, Status: s.Status, CreatedAt: s.CreatedAt,
		DeliveredAt: s.DeliveredAt, Body: []byte{}, Message: []byte{}, Attempt: []byte{},
	}
	n := a.notification
	if n == nil {
		return row, nil
	}
	if a.transaction != nil && a.transaction.serial != 0 {
		row.SubjectKey = a.transaction.serial
	} else {
		row.SubjectKey = subjectKey(a.projectID, cmp.Or(n.GetTransaction().GetTxid(), n.GetEvent().GetEntityId()))
	}
	eventID := n.GetEvent().GetEventId()
	if eventID != "" {
		row.EventKey = sqldb.Key(a.projectID, eventID)
	}
	row.RecordSerial, row.BodySerial, err = a.body.keep(ctx, t, c.records, a.transaction)
	if err != nil {
		return row, err
	}
	row.Body = a.body.inRow
	row.Message, err = sqldb.AppendMessage(row.Message, n)
	return row, err
}

// newAttempts returns the rows of the attempts that are new, and moves s on by them.
func (c *notificationChanges) newAttempts(
	s *statusRow,
	attempts []*pb.Attempt,
	stored []stamp,
) (rows []queries.AddAttemptsParams, err error) {
	for _, a := range attempts {
		deliveryID := sqldb.Text(a.GetDeliveryId())
		if slices.ContainsFunc(stored, func(s stamp) bool { return s.DeliveryID == deliveryID }) ||
			slices.ContainsFunc(rows, func(r queries.AddAttemptsParams) bool { return r.DeliveryID == deliveryID }) {
			continue
		}
		message, err := sqldb.AppendMessage([]byte{}, a)
		if err != nil {
			return nil, err
		}
		rows = append(rows, queries.AddAttemptsParams{
			NotificationSerial: s.Serial, DeliveryID: deliveryID, ChannelKey: sqldb.Key(a.GetProjectId(), a.GetChannelId()),
			AttemptedAt: a.GetAttemptedAt(), Attempt: message,
		})
		c.rollups.countAttempt(a)

		ended := a.GetAttemptedAt() + a.GetDuration()
		if a.GetIsSuccess() && (Status(s.Status) != StatusDelivered || ended < s.DeliveredAt) {
			s.DeliveredAt = ended
		}
		s.Status = string(storedStatuses[max(stage(Status(s.Status)), stage(statusAfter(a)))])
	}
	return rows, nil
}

// dropPlaceholders makes way for the rows that replace them, which take over their attempts.
func (c *notificationChanges) dropPlaceholders(ctx context.Context, t *sqldb.Tx) error {
	serials := slices.Collect(maps.Keys(c.filled))
	attempts, err := t.InnerAttempts(ctx, serials)
	if err != nil {
		return err
	}
	for _, a := range attempts {
		row := &c.added[c.filled[a.Serial]]
		row.ChannelKey, row.AttemptedAt, row.DeliveryID = a.ChannelKey, a.AttemptedAt, a.DeliveryID
		row.Attempt = append(row.Attempt, a.Attempt...)
	}
	_, err = t.DeleteNotifications(ctx, serials)
	return err
}

func (c *notificationChanges) store(ctx context.Context, t *sqldb.Tx) error {
	if len(c.filled) > 0 {
		if err := c.dropPlaceholders(ctx, t); err != nil {
			return err
		}
	}
	if len(c.moved) > 0 {
		err := t.SetStatuses(ctx, sqldb.Pluck(c.moved, func(s statusRow) int64 { return s.Serial }),
			sqldb.Pluck(c.moved, func(s statusRow) string { return s.Status }),
			sqldb.Pluck(c.moved, func(s statusRow) int64 { return s.DeliveredAt }))
		if err != nil {
			return err
		}
	}
	if err := sqldb.Insert(ctx, t.AddNotifications, c.added); err != nil {
		return err
	}
	if err := sqldb.Insert(ctx, t.AddAttempts, c.attempts); err != nil {
		return err
	}
	return c.routes.store(ctx, t)
}
