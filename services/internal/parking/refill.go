package parking

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history"
)

const (
	// A lane is refilled while it has fewer than refillBelow deliveries, which lasts a fast endpoint until the next pass.
	refillBelow = 4 * moveBatch
	// An empty lane gets up to leastRefill bytes even past its project's share, which its other lanes may be using.
	leastRefill = 128 << 10
)

// ForReplay returns the rows that ask for one more attempt at each notification, the oldest first. A row only names its
// notification, whose content the history has already.
func ForReplay(requestID string, notifications []history.Notification) ([]history.Parked, error) {
	rows := make([]history.Parked, len(notifications))
	// A random start keeps replays apart. Random sequences would have each row change another page of the index.
	name := sha256.Sum256([]byte(requestID))
	start := binary.BigEndian.Uint64(name[:])
	for i, n := range notifications {
		data, err := proto.Marshal(&pb.Delivery{Notification: &pb.Notification{Id: n.ID}, Version: n.Version, DueAt: n.CreatedAt.UnixNano()})
		if err != nil {
			return nil, err
		}
		rows[i] = history.Parked{EndpointID: n.ChannelID, Sequence: start + uint64(n.Serial), DueAt: n.CreatedAt, Data: data}
	}
	return rows, nil
}

// refill gives each lane that is running low one batch of its due deliveries, and says when to go again.
func (k *Keeper) refill(ctx context.Context) (next time.Duration, err error) {
	began := time.Now()
	ids, err := k.History.DueEndpoints(ctx, began)
	var b *budget
	next = idleEvery
	for _, id := range ids {
		if channel := k.Catalog.Channels.Get(id); !channel.Gone() && !channel.Active() {
			continue
		}
		gone, err := k.isGone(ctx, id)
		if err == nil && b == nil {
			b, err = survey(ctx, k.Broker, k.Catalog)
		}
		switch {
		case err != nil:
		case gone:
			err = k.History.DropParked(ctx, id)
		case b.lanes[id] == 0 || b.lanes[id] < refillBelow && b.hasRoom(projectOf(k.Catalog, id)):
			next, err = busyEvery, k.refillLane(ctx, b, id)
		default:
			next = min(next, 5*busyEvery)
		}
		if err != nil {
			return 0, err
		}
	}
	// A pass is slow when the processors are busy. Resting as long then leaves them to fresh notifications.
	return max(next, min(time.Since(began), idleEvery)), err
}

func (k *Keeper) refillLane(ctx context.Context, b *budget, id string) error {
	rows, err := k.History.Due(ctx, id, time.Now(), moveBatch)
	if err != nil {
		return err
	}
	projectID := projectOf(k.Catalog, id)
	deliveries, err := k.deliveriesOf(ctx, projectID, rows)
	if err != nil {
		return err
	}
	var messages []broker.Message
	for i, bytes := 0, 0; i < len(rows); i++ {
		if bytes >= leastRefill && !b.hasRoom(projectID) {
			rows = rows[:i]
			break
		}
		// The id stops a second copy from another replica, or after a crash before the rows are removed.
		m := broker.Message{Subject: broker.PrefixLane + id, ID: "parked." + strconv.FormatUint(rows[i].Sequence, 36)}
		switch d := deliveries[i]; {
		case d == nil:
			m.Data = rows[i].Data // Whoever reads the lane sets it aside.
		case d.GetNotification() == nil:
			continue // The notification expired while its replay waited.
		default:
			m.Body = d
		}
		size := proto.Size(m.Body)
		b.addToLane(projectID, id, size)
		messages, bytes = append(messages, m), bytes+size
	}
	if err := k.Broker.Publish(ctx, messages...); err != nil {
		return err
	}
	// Without the signal the lane is found a second later.
	_ = k.Broker.Conn.Publish(broker.SubjectRefilled, []byte(id))
	return k.History.Unpark(ctx, id, rows)
}

// deliveriesOf decodes rows, with nil for one that is unreadable, and gives those of a replay their content.
func (k *Keeper) deliveriesOf(ctx context.Context, projectID string, rows []history.Parked) ([]*pb.Delivery, error) {
	deliveries := make([]*pb.Delivery, len(rows))
	var named []string
	for i, row := range rows {
		if d := new(pb.Delivery); proto.Unmarshal(row.Data, d) == nil {
			if deliveries[i] = d; d.GetNotification().GetContent() == nil {
				named = append(named, d.GetNotification().GetId())
			}
		}
	}
	if len(named) == 0 {
		return deliveries, nil
	}
	contents, err := k.History.Contents(ctx, projectID, named)
	for _, d := range deliveries {
		if d != nil && d.GetNotification().GetContent() == nil {
			d.Notification = contents[d.GetNotification().GetId()]
		}
	}
	return deliveries, err
}
