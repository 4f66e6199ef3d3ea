package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
	"github.com/chainbell/chainbell/services/internal/integrity"
)

// revocable are the kinds whose deletion ends somebody's access. Their ids are used once.
var revocable = []string{"key", "member", "project"}

const unreadableKey = "unreadable-entries"

// load fills the mirror, and makes sure that it got every entry that the broker counts: the broker skips one that fails
// its checksum, and says nothing.
func (c *Catalog) load(ctx context.Context) error {
	state, err := c.broker.Info(ctx, stream)
	if err != nil {
		return err
	}
	// The mirror would wait for the last change for ever.
	if _, err := c.broker.Stream(stream).GetMsg(ctx, state.LastSeq); state.LastSeq > 0 && isUnreadable(err) {
		after, err := c.broker.Info(ctx, stream)
		if err != nil || after.LastSeq != state.LastSeq {
			return errors.Join(err, errors.New("the catalog changed meanwhile"))
		}
		if err := c.mend(ctx, "its last change can't be read"); err != nil {
			return err
		}
	}
	if err := c.Sync(ctx); err != nil {
		return err
	}
	c.mu.RLock()
	received := c.received
	c.mu.RUnlock()
	// A sweep may have taken markers away meanwhile.
	after, err := c.broker.Info(ctx, stream)
	counted := min(state.Msgs, after.Msgs)
	if err != nil || received >= counted {
		return err
	}
	// A server may go on counting an entry that it can neither read nor remove.
	var accepted uint64
	revision, err := integrity.ReadNote(ctx, c.broker, unreadableKey, &accepted)
	if err != nil || counted-received <= accepted {
		return err
	}
	if err := c.mend(ctx, fmt.Sprintf("%d of its %d entries can't be read", counted-received, counted)); err != nil {
		return err
	}
	if err := integrity.WriteNote(ctx, c.broker, unreadableKey, counted-received, revision); !broker.IsConflict(err) {
		return err
	}
	return nil
}

// isUnreadable tells the broker's own "no" from a broker that is away.
func isUnreadable(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, jetstream.ErrMsgNotFound) || ok && refusal.Code != 503
}

// mend refuses a damaged catalog or, if the loss is accepted, steers writes away from the entries that can't be read:
// the broker can neither replace nor remove one.
func (c *Catalog) mend(ctx context.Context, finding string) error {
	if err := integrity.Accept(c.broker, stream+": "+finding); err != nil {
		return err
	}
	subjects, err := c.broker.Subjects(ctx, stream, subject(">"))
	if err != nil {
		return err
	}
	var changes []broker.Message
	for name := range subjects {
		key := strings.TrimPrefix(name, subject(""))
		if _, err := c.broker.Stream(stream).GetLastMsgForSubject(ctx, name); err == nil {
			continue
		} else if !isUnreadable(err) {
			return err
		}
		c.log.Error("a catalog entry is damaged, and left out", "key", key)
		// New addresses go to a project's last page, so that must be another.
		dot := strings.LastIndexByte(name, '.') + 1
		number, err := strconv.Atoi(name[dot:])
		if err == nil && strings.HasPrefix(key, addressKind+".") {
			next := name[:dot] + strconv.Itoa(number+1)
			if subjects[next] == 0 {
				changes = append(changes, broker.Message{Subject: next, Data: addressindex.EmptyPage(), Once: true})
			}
		}
	}
	// The last one gives the mirror a change to reach.
	return c.write(ctx, append(changes, broker.Message{Subject: subject("installation.last-loss"), Data: []byte(finding)}))
}

// Revoke deletes again those of the keys, as Config.Revoked was given them, that a loss has brought back.
func (c *Catalog) Revoke(ctx context.Context, keys []string) error {
	var markers []broker.Message
	for _, key := range keys {
		kind, id, _ := strings.Cut(key, ".")
		if kind == "key" && c.Keys.Get(id) != nil || kind == "member" && c.Members.Get(id) != nil ||
			kind == "project" && c.Projects.Get(id) != nil {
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
