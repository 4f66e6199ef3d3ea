package history

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	format2 "github.com/chainbell/chainbell/proto/chainbell/format2/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

const (
	// In format 1 a row's content is its chunk's id, shifted left by slotBits, plus its place in the chunk.
	slotBits = 8
	// In format 1 an attempt's id starts with its notification's serial.
	attemptBits = 24

	// parkedStep is small, since a row may have hundreds of recipients.
	parkedStep = 100
)

// sharedBodies makes each body that format 2 stored apart a record that is stored apart, under the same key.
func (*conversion) sharedBodies(ctx context.Context, t *sqldb.Tx) (count int, err error) {
	for size := 0; count < upgradeStep && size < upgradeStepBytes; {
		rows, err := t.FirstFormat2Body(ctx)
		if err != nil || len(rows) == 0 {
			return count, err
		}
		count += len(rows)
		bodyKey := rows[0].BodyKey
		if err := t.DeleteFormat2Body(ctx, bodyKey); err != nil {
			return 0, err
		}
		if int64(len(rows)) != rows[0].Parts {
			continue // The broker still has it.
		}
		var old format2.Body
		pieces := sqldb.Pluck(rows, func(r queries.Format2BodyPart) []byte { return r.Data })
		if err := sqldb.Decode(bytes.Join(pieces, nil), &old); err != nil {
			return 0, fmt.Errorf("the body %s of format2_body_parts: %w", bodyKey, err)
		}
		data := joinBody(old.GetItem(), old.GetReferences(), old.GetEvent())
		size += len(data)
		chunks := slices.Collect(slices.Chunk(data, batch.MaxBytes))
		parts := make([]*pb.RecordPart, len(chunks))
		for i, chunk := range chunks {
			parts[i] = &pb.RecordPart{Key: bodyKey, Index: uint32(i), Count: uint32(len(chunks)), Data: chunk}
		}
		if err := txdata.WriteParts(ctx, t, parts); err != nil {
			return 0, err
		}
	}
	return count, nil
}

func joinBody(item, references, event []byte) []byte {
	if len(item) == 0 {
		return event
	}
	return slices.Concat(item, []byte(`,"references":`), references)
}

func (c *conversion) format2Notifications(ctx context.Context, t *sqldb.Tx) (int, error) {
	rows, err := t.Format2Notifications(ctx, c.serial, upgradeStep)
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	last := rows[len(rows)-1].Serial
	attempts, err := t.Format2Attempts(ctx, c.serial, last)
	if err != nil {
		return 0, err
	}
	c.serial = last
	var messages [][]byte
	for _, row := range rows {
		if len(row.Message) == 0 {
			continue // Only its attempts had arrived.
		}
		message, err := txdata.Decompress(row.Message)
		if err != nil {
			return 0, fmt.Errorf("row %d of format2_notifications: %w", row.Serial, err)
		}
		messages = append(messages, message)
	}
	b, err := batchOf(messages, attempts)
	if err != nil {
		return 0, err
	}
	_, err = writeCounted(ctx, t, b, c.feeds.number)
	return len(rows), err
}

func (c *conversion) format1Notifications(ctx context.Context, t *sqldb.Tx) (int, error) {
	at := c.format1
	if !at.NeedsUpgrade {
		return 0, nil
	}
	rows, err := t.Format1Notifications(ctx, at.NotificationSerial, upgradeStep)
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	last := rows[len(rows)-1].Serial
	attempts, err := t.Format1Attempts(ctx, rows[0].Serial<<attemptBits, (last+1)<<attemptBits)
	if err != nil {
		return 0, err
	}
	var messages [][]byte
	places := sqldb.Pluck(rows, func(r queries.Format1NotificationsRow) int64 { return r.Content })
	err = unpack(ctx, t, places, func(message []byte) error {
		messages = append(messages, message)
		return nil
	})
	if err != nil {
		return 0, err
	}
	b, err := batchOf(messages, attempts)
	if err != nil {
		return 0, err
	}
	if err := c.write(ctx, t, b); err != nil {
		return 0, err
	}
	return len(rows), t.SetFormat1Progress(ctx, last, at.ReportSequence, at.ReportTxidKey)
}

// batchOf decodes notifications and attempts. An attempt's bytes are the same in every format.
func batchOf(notifications, attempts [][]byte) (Batch, error) {
	outcomes := &pb.Outcomes{}
	b := Batch{Outcomes: []*pb.Outcomes{outcomes}}
	for _, message := range attempts {
		attempt := &pb.Attempt{}
		if err := sqldb.Decode(message, attempt); err != nil {
			return b, err
		}
		// Earlier formats stored the query in the clear.
		attempt.Url = egress.MaskURL(attempt.GetUrl())
		outcomes.Attempts = append(outcomes.Attempts, attempt)
	}
	var deliveries []batch.Delivery
	for _, message := range notifications {
		old := &format2.Notification{}
		if err := sqldb.Decode(message, old); err != nil {
			return b, err
		}
		deliveries = append(deliveries, batch.First(notificationOf(old), b.addBody(old)))
	}
	b.Batches = batch.Pack(deliveries)
	return b, nil
}

// parked converts the deliveries that waited in the history. A row may hold the only copy of its notification.
func (c *conversion) parked(ctx context.Context, t *sqldb.Tx) (int, error) {
	rows, err := t.Format2Parked(ctx, parkedStep)
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	outcomes := &pb.Outcomes{}
	b := Batch{Outcomes: []*pb.Outcomes{outcomes}}
	var deliveries, deferred []batch.Delivery
	for _, row := range rows {
		old := &format2.Delivery{}
		if err := sqldb.Decode(row.Data, old); err != nil {
			c.Unreadable(fmt.Errorf("the delivery %d that waited for %s: %w", row.Sequence, row.EndpointID, err))
			continue
		}
		n := old.GetNotification()
		if len(old.GetRecipients()) == 0 {
			outcomes.Parked = append(outcomes.Parked, c.parkedOf(row, old))
		}
		if n.GetContent() == nil {
			continue // A replay's row only names its notification.
		}
		body := b.addBody(n)
		if len(old.GetRecipients()) == 0 {
			deliveries = append(deliveries, batch.First(notificationOf(n), body))
		}
		for _, recipient := range old.GetRecipients() {
			deferred = append(deferred, batch.First(copyFor(recipient, n), body))
		}
	}
	b.Batches = batch.Pack(deliveries)
	b.Deferred = batch.Pack(deferred)
	if err := c.write(ctx, t, b); err != nil {
		return 0, err
	}
	endpoints := sqldb.Pluck(rows, func(r queries.Format2Parked) string { return r.EndpointID })
	return len(rows), t.DeleteFormat2Parked(ctx, endpoints, sqldb.Pluck(rows, func(r queries.Format2Parked) int64 { return r.Sequence }))
}

func (c *conversion) parkedOf(row queries.Format2Parked, old *format2.Delivery) *pb.Parked {
	p := &pb.Parked{
		ChannelId: row.EndpointID, NotificationId: old.GetNotification().GetId(),
		Attempt: old.GetAttempt(), Version: old.GetVersion(), DueAt: row.DueAt, ChannelEpoch: c.Epoch(row.EndpointID),
	}
	if p.Attempt == 0 {
		p.ResendKey = row.Sequence
	}
	return p
}

func notificationOf(old *format2.Notification) *pb.Notification {
	n := &pb.Notification{
		Id: old.GetId(), ProjectId: old.GetProjectId(), ChannelId: old.GetChannelId(), CreatedAt: old.GetCreatedAt(),
		IsTest: old.GetIsTest(), Traceparent: old.GetTraceparent(), Tracestate: old.GetTracestate(),
	}
	e := old.GetEvent()
	if e != nil {
		n.Content = &pb.Notification_Event{Event: &pb.EventContent{
			EventType: e.GetEventType(), EntityType: e.GetEntityType(), EntityId: e.GetEntityId(),
			SubscriptionId: e.GetSubscriptionId(), EventId: e.GetEventId(),
		}}
		return n
	}
	tx := old.GetTransaction()
	n.Content = &pb.Notification_Transaction{Transaction: &pb.TransactionContent{
		SubscriptionId: tx.GetSubscriptionId(), ChainGid: tx.GetChainGid(), Txid: tx.GetTxid(), V1Event: tx.GetV1Event(),
		IsRescan: tx.GetIsRescan(), Notice: tx.GetNotice(), State: tx.GetState(), Reason: tx.GetReason(), ReplacedBy: tx.GetReplacedBy(),
	}}
	return n
}

// copyFor makes one recipient's notification of a fan-out.
func copyFor(r *format2.Recipient, template *format2.Notification) *pb.Notification {
	n := notificationOf(template)
	n.Id, n.ChannelId = r.GetNotificationId(), r.GetChannelId()
	event := n.GetEvent()
	if event != nil {
		event.SubscriptionId = r.GetSubscriptionId()
	} else {
		n.GetTransaction().SubscriptionId = r.GetSubscriptionId()
		n.GetTransaction().V1Event = r.GetV1Event()
	}
	return n
}

// addBody gives the same bytes as were sent, and adds to b any parts that they need.
func (b *Batch) addBody(n *format2.Notification) *batch.Body {
	if n.GetBodyKey() != "" {
		// The size is a few bytes off, which matters only to cuts.
		return &batch.Body{Record: &pb.Record{Key: n.GetBodyKey(), Size: n.GetBodySize()}}
	}
	tx := n.GetTransaction()
	return &batch.Body{Record: b.addRecord(joinBody(tx.GetItem(), tx.GetReferences(), n.GetEvent().GetBody()))}
}

// unpack calls visit with format 1's message of each content but 0, which a placeholder has.
func unpack(ctx context.Context, t *sqldb.Tx, contents []int64, visit func(message []byte) error) error {
	rows, err := t.Format1Chunks(ctx, sqldb.Pluck(contents, func(content int64) int64 { return content >> slotBits }))
	if err != nil {
		return err
	}
	chunks := map[int64][][]byte{}
	for _, row := range rows {
		plain, err := txdata.Decompress(row.Data)
		if err != nil {
			return fmt.Errorf("row %d of format1_chunks: %w", row.ID, err)
		}
		// Each message comes after its length, as four bytes.
		for len(plain) >= 4 && 4+uint64(binary.LittleEndian.Uint32(plain)) <= uint64(len(plain)) {
			end := 4 + binary.LittleEndian.Uint32(plain)
			chunks[row.ID] = append(chunks[row.ID], plain[4:end])
			plain = plain[end:]
		}
	}
	for _, content := range contents {
		if content == 0 {
			continue
		}
		messages, slot := chunks[content>>slotBits], int(content&(1<<slotBits-1))
		if slot >= len(messages) {
			return fmt.Errorf("%w: row %d of format1_chunks is missing or short", sqldb.ErrDamaged, content>>slotBits)
		}
		if err := visit(messages[slot]); err != nil {
			return err
		}
	}
	return nil
}
