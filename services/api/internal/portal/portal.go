// Package portal keeps portal links: one-time links that sign a platform's customer in to one project of the console.
package portal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// Permission is what it takes to make a link. A link is as good as a short-lived API key, so it is that of keys.
const Permission = "mgt:key:write"

// Path starts a link's path in the console. Its token follows.
const Path = "/portal/"

// Grant is what a link gives.
type Grant struct {
	// ID names the link, and its visitor, in the audit log.
	ID          string    `json:"id,omitempty"`
	ProjectID   string    `json:"project_id"`
	Permissions []string  `json:"permissions"`
	ExpiresAt   time.Time `json:"expires_at"`
	// One of these two made the link.
	KeyHash  string `json:"key_hash,omitempty"`
	MemberID string `json:"member_id,omitempty"`
}

// Principal is the visitor. It is nil once the grant has expired, or its maker could no longer make it.
func (g *Grant) Principal(c *catalog.Catalog, now time.Time) *auth.Principal {
	var maker *auth.Principal
	key := c.Keys.Get(g.KeyHash)
	member := c.Members.Get(g.MemberID)
	if key != nil && (key.ExpiresAt.IsZero() || now.Before(key.ExpiresAt)) {
		maker = auth.ForKey(key)
	} else if member != nil {
		maker = auth.ForMember(member, "")
	}
	if maker == nil || !maker.Can(Permission) || !now.Before(g.ExpiresAt) || c.Projects.Get(g.ProjectID) == nil {
		return nil
	}
	return &auth.Principal{WorkspaceID: maker.WorkspaceID, ProjectID: g.ProjectID, Permissions: g.Permissions, PortalLinkID: g.ID}
}

// Links stores each unused link under the hash of its token, so that reading the bucket signs nobody in.
type Links struct {
	Broker *broker.Broker
}

// Link is one that has not been used.
type Link struct {
	Grant
	key      string
	revision uint64
}

func (l Links) bucket() jetstream.KeyValue { return l.Broker.Bucket(broker.BucketSessions) }

func keyOf(token string) string { return "portal." + secret.Hash(token) }

// Create stores a link and returns its token.
func (l Links) Create(ctx context.Context, grant Grant) (string, error) {
	data, err := json.Marshal(grant)
	if err != nil {
		return "", err
	}
	token := rand.Text()
	if _, err := l.bucket().Put(ctx, keyOf(token), data); err != nil {
		return "", fmt.Errorf("store a portal link: %w", err)
	}
	return token, nil
}

// Find returns nil if the link has been used, or never was.
func (l Links) Find(ctx context.Context, token string) (*Link, error) {
	entry, err := l.bucket().Get(ctx, keyOf(token))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read a portal link: %w", err)
	}
	link := &Link{key: entry.Key(), revision: entry.Revision()}
	return link, json.Unmarshal(entry.Value(), &link.Grant)
}

// Use reports whether this caller was the first to use the link.
func (l Links) Use(ctx context.Context, link *Link) (bool, error) {
	err := l.bucket().Delete(ctx, link.key, jetstream.LastRevision(link.revision))
	if broker.IsConflict(err) {
		return false, nil
	}
	return err == nil, err
}
