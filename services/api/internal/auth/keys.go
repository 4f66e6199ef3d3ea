package auth

import (
	"context"
	"net/http"
	"net/netip"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// Header carries the key.
const Header = "X-Api-Key"

// Keys looks access keys up.
type Keys struct {
	Catalog *catalog.Catalog
	Now     func() time.Time
}

// Authenticate returns the holder of a key, or a Problem of 401 or 403. Any other error is the broker's.
func (k Keys) Authenticate(ctx context.Context, text string, source netip.Addr) (*Principal, error) {
	switch {
	case text == "":
		return nil, unauthorized("Send a key in the X-Api-Key header.")
	case !secret.WellFormed(text):
		return nil, unauthorized("The key is malformed: check that all 40 characters were copied.")
	}
	return k.ByHash(ctx, secret.Hash(text), source)
}

// ByHash is Authenticate for a caller who showed the key earlier, such as at a sign-in.
func (k Keys) ByHash(ctx context.Context, hash string, source netip.Addr) (*Principal, error) {
	if err := k.Catalog.Fresh(ctx); err != nil {
		return nil, err
	}
	key := k.find(hash)
	if key == nil {
		// Another replica may have made it a moment ago.
		if err := k.Catalog.Sync(ctx); err != nil {
			return nil, err
		}
		key = k.find(hash)
	}
	switch {
	case key == nil:
		return nil, unauthorized("The key is unknown, or was revoked.")
	case !key.ExpiresAt.IsZero() && !k.Now().Before(key.ExpiresAt):
		return nil, unauthorized("The key has expired.")
	case len(key.AllowedCIDRs) > 0 && !within(key.AllowedCIDRs, source):
		return nil, problem.Forbidden("The key may not be used from %s.", source)
	}
	return ForKey(key), nil
}

func (k Keys) find(hash string) *catalog.Key {
	key := k.Catalog.Keys.Get(hash)
	if key == nil ||
		key.WorkspaceID != "" && k.Catalog.Workspaces.Get(key.WorkspaceID) == nil ||
		key.ProjectID != "" && k.Catalog.Projects.Get(key.ProjectID) == nil {
		return nil
	}
	return key
}

func unauthorized(detail string) error { return problem.New(http.StatusUnauthorized, "%s", detail) }
