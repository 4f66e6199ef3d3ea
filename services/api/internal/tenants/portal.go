package tenants

import (
	"cmp"
	"context"
	"path"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/portal"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
)

func (a *API) createPortalLink(
	ctx context.Context,
	call *rest.Call,
	in model.PortalLinkInput,
) (answer model.One[model.PortalLink], err error) {
	project, err := a.project(call)
	if err != nil {
		return answer, err
	}
	known := catalog.KeyAPI.Permissions()
	if in.Permissions == nil {
		in.Permissions = auth.OnlyReading(known)
	}
	var faults problem.Fields
	grant := portal.Grant{
		ID: call.Operation.ID, ProjectID: project.ID, Permissions: choosePermissions(in.Permissions, known, &faults),
		ExpiresAt: call.Now.Add(cmp.Or(time.Duration(in.ExpiresIn)*time.Second, time.Hour)),
	}
	if err := faults.Err(); err != nil {
		return answer, err
	}
	key := call.Key
	if key == nil {
		grant.MemberID = call.Member.ID
	} else {
		grant.KeyHash = key.Hash
		if !key.ExpiresAt.IsZero() && key.ExpiresAt.Before(grant.ExpiresAt) {
			grant.ExpiresAt = key.ExpiresAt
		}
	}
	token, err := portal.Links{Broker: a.Broker}.Create(ctx, grant)
	answer.Item = model.PortalLink{
		URL:         a.origin(call) + portal.Path + token,
		ProjectID:   project.ID,
		Permissions: grant.Permissions,
		ExpiresAt:   grant.ExpiresAt,
	}
	masked := answer.Item
	masked.URL = a.origin(call) + portal.Path + egress.Mask
	call.Change = rest.Change{ObjectID: grant.ID, After: masked}
	return answer, err
}

func (a *API) portalLinkIsCurrent(call *rest.Call, answer model.One[model.PortalLink]) (bool, error) {
	link, err := portal.Links{Broker: a.Broker}.Find(call.Request.Context(), path.Base(answer.Item.URL))
	return link != nil && link.Principal(a.Catalog, call.Now) != nil, err
}
