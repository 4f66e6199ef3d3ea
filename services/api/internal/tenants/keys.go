package tenants

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// keyring serves the keys of a project or those of a workspace.
type keyring struct {
	catalog *catalog.Catalog
	// owner checks the path, and returns the project that it names, or "" for the caller's workspace.
	owner func(*rest.Call) (projectID string, err error)
}

func (a *API) projectKeyOwner(call *rest.Call) (string, error) {
	_, err := a.project(call)
	return call.Path("id"), err
}

func (a *API) workspaceKeyOwner(call *rest.Call) (string, error) {
	_, err := a.workspace(call)
	return "", err
}

func (k keyring) create(ctx context.Context, call *rest.Call, in model.KeyInput) (answer model.CreatedKey, err error) {
	projectID, err := k.owner(call)
	if err != nil {
		return answer, err
	}
	keyType := catalog.KeyType(in.Type)
	switch {
	case projectID != "" && cmp.Or(keyType, catalog.KeyAPI) == catalog.KeyAPI:
		keyType = catalog.KeyAPI
	case projectID != "":
		return answer, problem.Invalid("type", "must be api for a project's key")
	case keyType != catalog.KeyManagement && keyType != catalog.KeyRPC:
		return answer, problem.Invalid("type", "must be management or rpc for a workspace's key")
	}
	key, text := catalog.NewKey(keyType, in.Name, call.WorkspaceID, projectID, call.Operation.Time)
	key.ID = call.Operation.ID
	if err := restrict(key, in, call); err != nil {
		return answer, err
	}
	inheritLimits(key, call.Key)
	if err := mayIssue(call, showKey(key)); err != nil {
		return answer, err
	}
	// An earlier try of this operation may have stored a key whose text nobody has seen, or can recover.
	unseen := k.find(key.Owner(), key.ID)
	if unseen != nil {
		if err := k.catalog.Keys.Delete(ctx, unseen.Hash); err != nil {
			return answer, err
		}
	}
	return model.CreatedKey{Item: showKey(key), Key: text}, k.catalog.Keys.Create(ctx, key)
}

// restrict narrows a key that may do everything of its type.
func restrict(key *catalog.Key, in model.KeyInput, call *rest.Call) error {
	var faults problem.Fields
	if len(in.Permissions) > 0 || key.Type != catalog.KeyRPC {
		key.Permissions = choosePermissions(in.Permissions, key.Permissions, &faults)
	}
	key.ExpiresAt = in.ExpiresAt.UTC()
	if !key.ExpiresAt.IsZero() && (!key.ExpiresAt.After(call.Now) || key.ExpiresAt.Year() > 9999) {
		faults.Add("expires_at", "must be in the future, and before the year 10000")
	}
	for i, text := range in.AllowedCIDRs {
		prefix, ok := parseRange(strings.TrimSpace(text))
		if !ok {
			faults.Add(fmt.Sprintf("allowed_cidrs[%d]", i), "must be a range such as 203.0.113.0/24, or one address")
		}
		key.AllowedCIDRs = append(key.AllowedCIDRs, prefix)
	}
	return faults.Err()
}

func parseRange(text string) (netip.Prefix, bool) {
	addr, err := netip.ParseAddr(text)
	if err == nil {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()), true
	}
	// A source address is compared unmapped, so a mapped range would match nothing.
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err == nil && !prefix.Addr().Is4In6()
}

func (k keyring) isCurrent(call *rest.Call, answer model.CreatedKey) (bool, error) {
	_, err := k.owner(call)
	key := k.catalog.Keys.Get(secret.Hash(answer.Key))
	return key != nil && (key.ExpiresAt.IsZero() || key.ExpiresAt.After(call.Now)), cmp.Or(err, mayIssue(call, answer.Item))
}

func (k keyring) list(_ context.Context, call *rest.Call, paging model.Paging) (answer model.List[model.Key], err error) {
	if _, err := k.owner(call); err != nil {
		return answer, err
	}
	place := func(key *catalog.Key) rest.Position { return rest.Position{CreatedAt: key.CreatedAt, ID: key.ID} }
	return rest.Page(k.catalog.Keys.Of(call.Path("id")), paging, place, rest.Sure(showKey))
}

func (k keyring) revoke(ctx context.Context, call *rest.Call, _ rest.None) (none rest.None, err error) {
	if _, err := k.owner(call); err != nil {
		return none, err
	}
	key := k.find(call.Path("id"), call.Path("key_id"))
	if key == nil {
		return none, problem.NotFound("key")
	}
	call.Change.Before = showKey(key)
	return none, k.catalog.Keys.Delete(ctx, key.Hash)
}

func (k keyring) find(owner, id string) *catalog.Key {
	for _, key := range k.catalog.Keys.Of(owner) {
		if key.ID == id {
			return key
		}
	}
	return nil
}

func showKey(key *catalog.Key) model.Key {
	shown := model.Key{
		ID: key.ID, Type: string(key.Type), Name: key.Name, Mask: key.Mask, Permissions: key.Permissions,
		ExpiresAt: model.TimeOrNull(key.ExpiresAt), CreatedAt: key.CreatedAt,
	}
	for _, prefix := range key.AllowedCIDRs {
		shown.AllowedCIDRs = append(shown.AllowedCIDRs, prefix.String())
	}
	return shown
}
