package history

import (
	"context"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// Write records a batch in one transaction. Batches may come in any order and any number of times. The first
// notification stored under an id wins, as does the first attempt under a delivery id.
//
// A notification costs least when its attempt is in the same batch.
func (s *Store) Write(ctx context.Context, b Batch) error {
	arrivals := groupByNotification(b)
	return s.write(ctx, func(t *tx) error {
		chunks, err := newPacker(t)
		if err != nil {
			return err
		}
		x, err := openIndex(t)
		if err != nil {
			return err
		}
		if err := writeNotifications(t, chunks, x, arrivals); err != nil {
			return err
		}
		if err := writeReports(t, chunks, x, b.Reports); err != nil {
			return err
		}
		if err := writeUpdates(t, b.Updates); err != nil {
			return err
		}
		if err := chunks.flush(t); err != nil {
			return err
		}
		return x.flush()
	})
}

// arrival is all that one batch says about one notification.
type arrival struct {
	id           string
	projectID    string
	notification *pb.Notification
	attempts     []*pb.Attempt
}

func groupByNotification(b Batch) []arrival {
	arrivals := make([]arrival, 0, max(len(b.Notifications), len(b.Attempts)))
	places := make(map[string]int, cap(arrivals))
	find := func(id, projectID string) *arrival {
		id = validText(id)
		place, ok := places[id]
		if !ok {
			place, places[id] = len(arrivals), len(arrivals)
			arrivals = append(arrivals, arrival{id: id, projectID: projectID})
		}
		return &arrivals[place]
	}
	for _, n := range b.Notifications {
		if a := find(n.GetId(), n.GetProjectId()); a.notification == nil {
			a.notification = n
		}
	}
	for _, attempt := range b.Attempts {
		a := find(attempt.GetNotificationId(), attempt.GetProjectId())
		a.attempts = append(a.attempts, attempt)
	}
	return arrivals
}

// changes gathers the rows that a batch's arrivals add and alter.
type changes struct {
	chunks     *packer
	index      *index
	nextSerial int64

	// added is for new rows, filled for placeholders that get their notification, and moved for changes of status.
	added, filled, moved insertion
	attempts             insertion
	routes               routeChanges
	rollups              rollupChanges
}

func newChanges(chunks *packer, x *index, nextSerial int64) *changes {
	columns := []string{"serial", "id", "txid_key", "lane", "created_at", "delivered_at", "content"}
	const move = `ON CONFLICT (serial) DO UPDATE SET lane = excluded.lane, delivered_at = excluded.delivered_at`
	const fill = move + `, txid_key = excluded.txid_key, created_at = excluded.created_at, content = excluded.content`
	return &changes{
		chunks:     chunks,
		index:      x,
		nextSerial: nextSerial,
		added:      insertion{table: "notifications", columns: columns},
		filled:     insertion{table: "notifications", columns: columns, onConflict: fill},
		moved:      insertion{table: "notifications", columns: columns, onConflict: move},
		attempts:   insertion{table: "attempts", columns: []string{"id", "delivery_key", "channel_key", "attempted_at", "message"}},
		routes:     routeChanges{},
		rollups:    rollupChanges{},
	}
}

func writeNotifications(t *tx, chunks *packer, x *index, arrivals []arrival) error {
	if len(arrivals) == 0 {
		return nil
	}
	ids := make([]string, len(arrivals))
	for i, a := range arrivals {
		ids[i] = a.id
	}
	stored, err := x.findRows(ids)
	if err != nil {
		return err
	}
	var attempted []int64
	for _, a := range arrivals {
		if r, ok := stored[a.id]; ok && len(a.attempts) > 0 {
			attempted = append(attempted, r.serial)
		}
	}
	earlier, err := loadStamps(t, attempted)
	if err != nil {
		return err
	}
	nextSerial, err := t.next("notifications", "serial")
	if err != nil {
		return err
	}

	c := newChanges(chunks, x, nextSerial)
	for _, a := range arrivals {
		before := stored[a.id]
		if err := c.apply(a, before, earlier[before.serial]); err != nil {
			return err
		}
	}
	return t.insert(&c.added, &c.filled, &c.moved, &c.attempts, c.routes.rows(), c.rollups.rows())
}

// apply works out what an arrival changes, given its row (zero if there is none) and its stored attempts.
func (c *changes) apply(a arrival, before row, earlier []stamp) (err error) {
	after, rows := before, &c.moved
	if before.serial == 0 {
		after.serial, after.id, rows = c.nextSerial, a.id, &c.added
		c.nextSerial++
		c.index.add(key(a.id), after.serial)
		if len(a.attempts) > 0 {
			after.createdAt = a.attempts[0].GetAttemptedAt()
		}
	}
	var txidKey int64
	if before.isPlaceholder() && a.notification != nil {
		if after.content, err = c.chunks.add(a.notification); err != nil {
			return err
		}
		after.lane = c.routes.register(a.notification) + stageOf(before.lane)
		after.createdAt = a.notification.GetCreatedAt()
		if txid := a.notification.GetTransaction().GetTxid(); txid != "" {
			txidKey = key(txid)
			c.index.add(txidKey, after.serial)
		}
		if before.serial != 0 {
			rows = &c.filled
		}
	}
	if err := c.addAttempts(&after, a.attempts, earlier); err != nil {
		return err
	}
	if after == before {
		return nil
	}
	rows.add(after.serial, []byte(a.id), txidKey, after.lane, after.createdAt, after.deliveredAt, after.content)

	// Taking the old row out of the sums and putting the new one in keeps them exact, whatever came first.
	c.routes.resize(before.lane, -1)
	c.routes.resize(after.lane, +1)
	c.rollups.countDelivery(a.projectID, before, -1)
	c.rollups.countDelivery(a.projectID, after, +1)
	return nil
}

// addAttempts stores the attempts that are new, and moves r on by them.
func (c *changes) addAttempts(r *row, attempts []*pb.Attempt, stored []stamp) error {
	for _, a := range attempts {
		deliveryKey := key(a.GetDeliveryId())
		if len(stored) == maxAttempts || slices.ContainsFunc(stored, func(s stamp) bool { return s.deliveryKey == deliveryKey }) {
			continue
		}
		message, err := appendMessage([]byte{}, a)
		if err != nil {
			return err
		}
		id := r.serial*maxAttempts + int64(len(stored))
		c.attempts.add(id, deliveryKey, key(a.GetProjectId(), a.GetChannelId()), a.GetAttemptedAt(), message)
		c.rollups.countAttempt(a)
		stored = append(stored, stamp{deliveryKey: deliveryKey})

		if ended := a.GetAttemptedAt() + a.GetDuration(); a.GetIsSuccess() && (stageOf(r.lane) != stageDelivered || ended < r.deliveredAt) {
			r.deliveredAt = ended
		}
		r.lane = routeOf(r.lane) + max(stageOf(r.lane), stageAfter(a))
	}
	return nil
}
