// Package catalog holds what tenants and the operator have set up. It lives in one JetStream bucket, is changed by
// compare-and-set, and is mirrored in memory. Values that the mirror hands out are shared: never change them.
package catalog

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// Errors of a change.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	// ErrUnchanged is what an update function returns to store nothing. Update then succeeds.
	ErrUnchanged = errors.New("unchanged")
)

// Config sets a mirror up.
type Config struct {
	Broker *broker.Broker
	Box    *secret.Box
	// WithAddresses mirrors the tracked addresses too, which may be millions.
	WithAddresses bool
	// Revoked, if set, hears of each deleted key, member and project before the deletion is answered.
	Revoked func(key string)
	Logger  *slog.Logger
}

// Catalog is the mirror, and the way to change what it mirrors. A change is in this mirror when its call returns, and
// in any other once that has called Sync.
type Catalog struct {
	Workspaces *Table[Workspace]
	// Projects are owned by their workspace.
	Projects *Table[Project]
	// Keys are found by their hash, and owned by their project, or else their workspace, or else "".
	Keys *Table[Key]
	// Members are owned by their workspace.
	Members *Table[Member]
	// Channels, outbound endpoints and deleted ones included, are owned by their project.
	Channels *Table[Channel]
	// Subscriptions are owned by their project.
	Subscriptions *Table[Subscription]
	// Blockchains are all owned by "".
	Blockchains *Table[Blockchain]
	// EventTypes are the platform's own, all owned by "".
	EventTypes *Table[EventType]
	// Xpubs, Handouts and Rescans are owned by their project.
	Xpubs     *Table[Xpub]
	Handouts  *Table[Handout]
	Rescans   *Table[Rescan]
	Addresses *Addresses
	Box       *secret.Box

	broker   *broker.Broker
	log      *slog.Logger
	revoked  func(key string)
	handouts *handouts
	// mu guards every table.
	mu    sync.RWMutex
	kinds map[string]mirrored
	mirror
}

// mirrored takes the changes of one kind of key. A nil value is a deletion.
type mirrored interface {
	apply(key string, value []byte, revision uint64) error
}

// Open loads the catalog and follows it until Close. It refuses an encryption key other than the installation's.
func Open(ctx context.Context, cfg Config) (*Catalog, error) {
	c := &Catalog{Box: cfg.Box, broker: cfg.Broker, log: cfg.Logger, revoked: cfg.Revoked, kinds: map[string]mirrored{}}
	c.Workspaces = newTable(c, "workspace", func(w *Workspace) (string, string) { return w.ID, "" })
	c.Projects = newTable(c, "project", func(p *Project) (string, string) { return p.ID, p.WorkspaceID })
	c.Keys = newTable(c, "key", func(k *Key) (string, string) { return k.Hash, k.Owner() })
	c.Members = newTable(c, "member", func(m *Member) (string, string) { return m.ID, m.WorkspaceID })
	c.Channels = newTable(c, "channel", func(ch *Channel) (string, string) { return ch.ID, ch.ProjectID })
	c.Subscriptions = newTable(c, "subscription", func(s *Subscription) (string, string) { return s.ID, s.ProjectID })
	c.Blockchains = newTable(c, "blockchain", func(b *Blockchain) (string, string) { return b.GID, "" })
	c.EventTypes = newTable(c, "event-type", func(t *EventType) (string, string) { return t.Type, "" })
	c.Xpubs = newTable(c, "xpub", func(x *Xpub) (string, string) { return x.ID, x.ProjectID })
	c.Handouts = newTable(c, "handout", func(h *Handout) (string, string) { return h.ID, h.ProjectID })
	c.Rescans = newTable(c, "rescan", func(r *Rescan) (string, string) { return r.ID, r.ProjectID })
	for _, chain := range builtInBlockchains() {
		c.Blockchains.set(&chain)
	}
	if cfg.WithAddresses {
		c.Addresses = newAddresses(c)
		c.handouts = newHandouts()
	}

	ctx = broker.HideDeadline(ctx)
	c.startMirror()
	err := c.broker.Retry(ctx, "load the catalog", func() error { return c.load(ctx) })
	if err == nil {
		err = c.broker.Retry(ctx, "check the encryption key", func() error { return c.checkKeys(ctx) })
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}
