package tenants

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/mail"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

const invitationFor = 7 * 24 * time.Hour

func (a *API) invite(ctx context.Context, call *rest.Call, in model.MemberInput) (answer model.InvitedMember, err error) {
	workspace, err := a.workspace(call)
	if err != nil {
		return answer, err
	}
	email := strings.TrimSpace(in.Email)
	if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email {
		return answer, problem.Invalid("email", "must be an email address, such as ada@example.com")
	}
	token := rand.Text()
	member := &catalog.Member{
		WorkspaceID: workspace.ID, Email: email, Role: in.Role, CreatedAt: call.Operation.Time,
		InvitationHash: secret.Hash(token), InvitationExpiresAt: call.Now.Add(invitationFor),
	}
	if err := a.storeMember(ctx, call, member); err != nil {
		return answer, err
	}
	origin := cmp.Or(a.PublicURL, a.Proxies.Origin(call.Request))
	return model.InvitedMember{Item: showMember(member), InvitationURL: origin + "/invitations/" + member.ID + "." + token}, nil
}

// storeMember gives the member an id that follows from the email, so that the broker's compare-and-set keeps emails
// unique across replicas. An id is never used twice: someone who was removed comes back as the next generation.
func (a *API) storeMember(ctx context.Context, call *rest.Call, member *catalog.Member) error {
	for generation := 0; ; generation++ {
		name := fmt.Sprintf("chainbell:member:%s:%d:%s", member.WorkspaceID, generation, strings.ToLower(member.Email))
		member.ID = uuid.NewSHA1(uuid.NameSpaceURL, []byte(name)).String()
		if err := a.Catalog.Members.Create(ctx, member); !errors.Is(err, catalog.ErrExists) {
			return err
		}
		_, err := a.Catalog.Members.Update(ctx, member.ID, func(stored *catalog.Member) error {
			if !call.Operation.Resumed || !stored.CreatedAt.Equal(member.CreatedAt) {
				return problem.Conflict("The workspace has a member with this email already.")
			}
			// An earlier run of this operation made a link that nobody has seen.
			stored.InvitationHash, stored.InvitationExpiresAt = member.InvitationHash, member.InvitationExpiresAt
			return nil
		})
		if !errors.Is(err, catalog.ErrNotFound) {
			return err
		}
	}
}

func (a *API) invitationIsCurrent(_ *rest.Call, answer model.InvitedMember) (bool, error) {
	member := a.Catalog.Members.Get(answer.Item.ID)
	token := answer.InvitationURL[strings.LastIndexByte(answer.InvitationURL, '.')+1:]
	return member != nil && member.InvitationHash == secret.Hash(token), nil
}

func (a *API) listMembers(_ context.Context, call *rest.Call, paging model.Paging) (answer model.List[model.Member], err error) {
	workspace, err := a.workspace(call)
	if err != nil {
		return answer, err
	}
	place := func(m *catalog.Member) rest.Position { return rest.Position{CreatedAt: m.CreatedAt, ID: m.ID} }
	return rest.Page(a.Catalog.Members.Of(workspace.ID), paging, place, rest.Sure(showMember))
}

func (a *API) patchMember(ctx context.Context, call *rest.Call, patch rest.Patch[model.MemberInput]) (answer model.One[model.Member], err error) {
	member, err := a.member(call)
	if err != nil {
		return answer, err
	}
	member, err = a.Catalog.Members.Update(ctx, member.ID, func(m *catalog.Member) error {
		in, err := patch.Apply(model.MemberInput{Email: m.Email, Role: m.Role})
		if err == nil && !strings.EqualFold(in.Email, m.Email) {
			err = problem.Invalid("email", "can't be changed; remove this member and invite the other address")
		}
		m.Role = in.Role
		return err
	})
	if err != nil {
		return answer, err
	}
	return model.One[model.Member]{Item: showMember(member)}, nil
}

func (a *API) removeMember(ctx context.Context, call *rest.Call, _ rest.None) (rest.None, error) {
	member, err := a.member(call)
	if err != nil {
		return rest.None{}, err
	}
	return rest.None{}, a.Catalog.Members.Delete(ctx, member.ID)
}

func (a *API) member(call *rest.Call) (*catalog.Member, error) {
	workspace, err := a.workspace(call)
	if err != nil {
		return nil, err
	}
	member := a.Catalog.Members.Get(call.Path("member_id"))
	if member == nil || member.WorkspaceID != workspace.ID {
		return nil, problem.NotFound("member")
	}
	return member, nil
}

func showMember(m *catalog.Member) model.Member {
	shown := model.Member{ID: m.ID, Email: m.Email, Role: m.Role, Status: "active", CreatedAt: m.CreatedAt}
	if m.InvitationHash != "" {
		shown.Status, shown.InvitationExpiresAt = "invited", model.TimeOrNull(m.InvitationExpiresAt)
	}
	return shown
}
