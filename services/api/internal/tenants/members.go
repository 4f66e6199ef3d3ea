package tenants

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/mail"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

func (a *API) invite(ctx context.Context, call *rest.Call, in model.MemberInput) (answer model.InvitedMember, err error) {
	workspace, err := a.workspace(call)
	if err != nil {
		return answer, err
	}
	email := strings.TrimSpace(in.Email)
	parsed, err := mail.ParseAddress(email)
	if err != nil || parsed.Address != email {
		return answer, problem.Invalid("email", "must be an email address, such as ada@example.com")
	}
	if err := mayGiveRole(call, in.Role); err != nil {
		return answer, err
	}
	member := &catalog.Member{WorkspaceID: workspace.ID, Email: email, Role: in.Role, CreatedAt: call.Operation.Time}
	path, err := a.storeMember(ctx, call, member)
	return model.InvitedMember{Item: showMember(member), InvitationURL: a.origin(call) + path}, err
}

// origin starts a link to the console.
func (a *API) origin(call *rest.Call) string {
	return cmp.Or(a.PublicURL, a.Proxies.Origin(call.Request))
}

// storeMember returns the path of the member's invitation.
//
// The member's id follows from the email, so that the broker's compare-and-set keeps emails unique across replicas.
// An id is never used twice: someone who was removed comes back as the next generation.
func (a *API) storeMember(ctx context.Context, call *rest.Call, member *catalog.Member) (string, error) {
	for generation := 0; ; generation++ {
		name := fmt.Sprintf("chainbell:member:%s:%d:%s", member.WorkspaceID, generation, strings.ToLower(member.Email))
		member.ID = uuid.NewSHA1(uuid.NameSpaceURL, []byte(name)).String()
		path := member.Invite(call.Now)
		if err := a.Catalog.Members.Create(ctx, member); !errors.Is(err, catalog.ErrExists) {
			return path, err
		}
		_, err := a.Catalog.Members.Update(ctx, member.ID, func(stored *catalog.Member) error {
			if !call.Operation.Resumed || !stored.CreatedAt.Equal(member.CreatedAt) {
				return problem.Conflict("The workspace has a member with this email already.")
			}
			// An earlier try of this operation made a link that nobody has seen.
			stored.InvitationHash, stored.InvitationExpiresAt = member.InvitationHash, member.InvitationExpiresAt
			return nil
		})
		if !errors.Is(err, catalog.ErrNotFound) {
			return path, err
		}
	}
}

func (a *API) resetPassword(ctx context.Context, call *rest.Call, _ rest.None) (answer model.PasswordReset, err error) {
	member, err := a.member(call)
	if err != nil {
		return answer, err
	}
	var path string
	member, err = a.Catalog.Members.Update(ctx, member.ID, func(m *catalog.Member) error {
		path = m.ResetPassword(call.Now)
		return cmp.Or(mayGiveRole(call, m.Role), call.CheckMatch())
	})
	if err != nil {
		return answer, err
	}
	return model.PasswordReset{Item: showMember(member), ResetURL: a.origin(call) + path}, nil
}

func (a *API) invitationIsCurrent(call *rest.Call, answer model.InvitedMember) (bool, error) {
	return a.linkIsCurrent(call, answer.Item.ID, answer.InvitationURL)
}

func (a *API) resetIsCurrent(call *rest.Call, answer model.PasswordReset) (bool, error) {
	return a.linkIsCurrent(call, answer.Item.ID, answer.ResetURL)
}

func (a *API) linkIsCurrent(call *rest.Call, memberID, link string) (bool, error) {
	member := a.Catalog.Members.Get(memberID)
	if member == nil {
		return false, nil
	}
	token := link[strings.LastIndexByte(link, '.')+1:]
	return member.InvitationHash == secret.Hash(token), mayGiveRole(call, member.Role)
}

func (a *API) listMembers(_ context.Context, call *rest.Call, paging model.Paging) (answer model.List[model.Member], err error) {
	workspace, err := a.workspace(call)
	if err != nil {
		return answer, err
	}
	place := func(m *catalog.Member) rest.Position { return rest.Position{CreatedAt: m.CreatedAt, ID: m.ID} }
	return rest.Page(a.Catalog.Members.Of(workspace.ID), paging, place, rest.Sure(showMember))
}

func (a *API) getMember(_ context.Context, call *rest.Call, _ rest.None) (answer model.One[model.Member], err error) {
	member, err := a.member(call)
	if err != nil {
		return answer, err
	}
	return model.One[model.Member]{Item: showMember(member)}, nil
}

func (a *API) patchMember(
	ctx context.Context,
	call *rest.Call,
	patch rest.Patch[model.MemberInput],
) (answer model.One[model.Member], err error) {
	member, err := a.member(call)
	if err != nil {
		return answer, err
	}
	in, err := patch.Apply(model.MemberInput{Email: member.Email, Role: member.Role})
	switch {
	case err != nil:
	case !strings.EqualFold(in.Email, member.Email):
		err = problem.Invalid("email", "can't be changed; remove this member and invite the other address")
	case in.Role == member.Role:
	case in.Role == auth.RoleAdmin:
		err = mayGiveRole(call, in.Role)
		if err == nil {
			member, err = a.setRole(ctx, member, in.Role)
		}
	default:
		member, err = a.demote(ctx, member)
	}
	if err != nil {
		return answer, err
	}
	return model.One[model.Member]{Item: showMember(member)}, nil
}

func (a *API) removeMember(ctx context.Context, call *rest.Call, _ rest.None) (rest.None, error) {
	member, err := a.member(call)
	if err == nil && isWorkingAdmin(member) {
		// Unlike a deletion, this can be taken back.
		_, err = a.demote(ctx, member)
	}
	if err != nil {
		return rest.None{}, err
	}
	return rest.None{}, a.Catalog.Members.Delete(ctx, member.ID)
}

var errLastAdmin = problem.Conflict("This is the workspace's last admin who can sign in. Make another member an admin first.")

func isWorkingAdmin(m *catalog.Member) bool { return m.Role == auth.RoleAdmin && m.HasJoined() }

// demote makes a member a viewer, unless that leaves no admin. It looks again after the write, and takes the write back
// if need be, because two admins may be demoting each other on two replicas.
func (a *API) demote(ctx context.Context, member *catalog.Member) (*catalog.Member, error) {
	isLast := func() bool {
		isOther := func(m *catalog.Member) bool { return m.ID != member.ID && isWorkingAdmin(m) }
		return isWorkingAdmin(member) && !slices.ContainsFunc(a.Catalog.Members.Of(member.WorkspaceID), isOther)
	}
	if isLast() {
		return nil, errLastAdmin
	}
	viewer, err := a.setRole(ctx, member, auth.RoleViewer)
	if err == nil && isLast() {
		_, err = a.setRole(ctx, member, auth.RoleAdmin)
		return nil, cmp.Or(err, error(errLastAdmin))
	}
	return viewer, err
}

func (a *API) setRole(ctx context.Context, member *catalog.Member, role string) (*catalog.Member, error) {
	return a.Catalog.Members.Update(ctx, member.ID, func(m *catalog.Member) error {
		m.Role = role
		return nil
	})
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
		shown.Status = "invited"
		shown.InvitationExpiresAt = model.TimeOrNull(m.InvitationExpiresAt)
	}
	return shown
}
