package audit

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/auditlog"
)

const entriesAtOnce = 512

// Record moves entries from the broker to the history until ctx ends.
func (l Log) Record(ctx context.Context, store *history.Store) {
	l.Broker.Consume(ctx, broker.QueueRecordAudit, entriesAtOnce, func(messages []jetstream.Msg) {
		err := l.Broker.Retry(ctx, "record the audit log", func() error { return l.record(ctx, store, messages) })
		if err != nil {
			broker.Nak(messages...)
			return
		}
		broker.Ack(messages...)
	})
}

func (l Log) record(ctx context.Context, store *history.Store, messages []jetstream.Msg) error {
	var entries []Entry
	var rows []auditlog.Row
	var unreadable []jetstream.Msg
	for _, msg := range messages {
		// Otherwise a long outage would have them delivered again and again.
		_ = msg.InProgress()
		e, err := decode(msg.Data())
		if err != nil {
			unreadable = append(unreadable, msg)
			continue
		}
		entries = append(entries, e)
		rows = append(rows, auditlog.Row{
			ID: e.ID, At: e.At, WorkspaceID: e.WorkspaceID, Action: e.Action, ActorID: e.Actor.ID,
			ObjectID: objectKey(e.ObjectID), Entry: msg.Data(),
		})
	}
	if err := store.Audit.Write(ctx, rows); err != nil {
		return err
	}
	for _, e := range entries {
		if e.Actor.Type == ActorOperator {
			l.Logger.Info("audit", e.Attributes()...)
		}
	}
	for _, msg := range unreadable {
		if err := l.Broker.SetAside(ctx, msg.Subject(), msg.Headers(), msg.Data(), errUnreadable); err != nil {
			return err
		}
	}
	return nil
}

var errUnreadable = errors.New("an audit entry is unreadable")

func decode(data []byte) (e Entry, err error) {
	if json.Unmarshal(data, &e) != nil || e.ID == "" {
		return e, errUnreadable
	}
	return e, nil
}

// objectKey lets an address be found in any of its spellings.
func objectKey(id string) string {
	if address.Family(id) == "" {
		return id
	}
	return address.Form(id)
}
