package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// revocable are the kinds whose deletion ends somebody's access. Their ids are used once.
var revocable = []string{"key", "member", "project"}

// load fills the mirror, and makes sure that it got every entry that the broker counts: the broker skips one that fails
// its checksum, and says nothing.
func (c *Catalog) load(ctx context.Context) error {
	state, err := c.broker.Info(ctx, stream)
	if err != nil {
		return err
	}
	// The mirror would wait for the last change for ever.
	if _, err := c.broker.Stream(stream).GetMsg(ctx, state.LastSeq); state.LastSeq > 0 && isUnreadable(err) {
		if after, err := c.broker.Info(ctx, stream); err != nil || after.LastSeq != state.LastSeq {
			return errors.Join(err, errors.New("the catalog changed meanwhile"))
		}
		return c.mend(ctx, "its last change can't be read")
	}
	if err := c.Sync(ctx); err != nil {
		return err
	}
	c.mu.RLock()
	received := c.received
	c.mu.RUnlock()
	// A sweep may have taken markers away meanwhile.
	if after, err := c.broker.Info(ctx, stream); err != nil {
		return err
	} else if state.Msgs = min(state.Msgs, after.Msgs); received < state.Msgs {
		return c.mend(ctx, fmt.Sprintf("%d of its %d entries can't be read", state.Msgs-received, state.Msgs))
	}
	return nil
}

// isUnreadable tells the broker's own "no" from a broker that is away.
func isUnreadable(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, jetstream.ErrMsgNotFound) || ok && refusal.Code != 503
}

// mend refuses a damaged catalog or, if the loss is accepted, drops the entries that can't be read: a compare-and-set
// on one would never succeed.
func (c *Catalog) mend(ctx context.Context, finding string) error {
	if err := c.broker.Accept(stream + ": " + finding); err != nil {
		return err
	}
	subjects, err := c.broker.Subjects(ctx, stream, subject(">"))
	if err != nil {
		return err
	}
	state, err := c.broker.Info(ctx, stream)
	if err != nil {
		return err
	}
	var damaged []*jetstream.RawStreamMsg
	for name := range subjects {
		if _, err := c.broker.Stream(stream).GetLastMsgForSubject(ctx, name); isUnreadable(err) {
			c.log.Error("dropped a damaged catalog entry", "key", strings.TrimPrefix(name, subject("")))
			damaged = append(damaged, &jetstream.RawStreamMsg{Subject: name, Sequence: state.LastSeq})
		} else if err != nil {
			return err
		}
	}
	if err := c.remove(ctx, finding, damaged); err != nil {
		return err
	}
	return c.Sync(ctx)
}

// Revoke deletes again those of the keys, as Config.Revoked was given them, that a loss has brought back.
func (c *Catalog) Revoke(ctx context.Context, keys []string) error {
	var markers []broker.Message
	for _, key := range keys {
		kind, id, _ := strings.Cut(key, ".")
		if kind == "key" && c.Keys.Get(id) != nil || kind == "member" && c.Members.Get(id) != nil || kind == "project" && c.Projects.Get(id) != nil {
			c.log.Warn("deleted again what a loss had brought back", "kind", kind, "id", id)
			markers = append(markers, deletion(key))
		}
	}
	return c.write(ctx, markers)
}

func (c *Catalog) noteDeletion(kind, key string) {
	if c.revoked != nil && slices.Contains(revocable, kind) {
		c.revoked(kind + "." + key)
	}
}
