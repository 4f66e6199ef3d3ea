package console

import (
	"crypto/subtle"
	"net/http"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/console/signin"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

var errNoInvitation = problem.New(
	http.StatusNotFound,
	"This link has been used, has expired or was withdrawn. If you have set your password, sign in; otherwise ask an admin for a new link.",
)

// invited returns the member whose open invitation the path holds.
func (v *visit) invited() (*catalog.Member, error) {
	if err := v.cfg.Catalog.Sync(v.ctx); err != nil {
		return nil, err
	}
	id, _, _ := strings.Cut(v.req.PathValue("invitation"), ".")
	member := v.member(id)
	if member == nil || !v.invites(member) {
		return nil, errNoInvitation
	}
	return member, nil
}

func (v *visit) invites(member *catalog.Member) bool {
	_, token, _ := strings.Cut(v.req.PathValue("invitation"), ".")
	return subtle.ConstantTimeCompare([]byte(member.InvitationHash), []byte(secret.Hash(token))) == 1 &&
		v.cfg.Now().Before(member.InvitationExpiresAt)
}

// invitationPage uses nothing up, since chat programs fetch the links that pass through them.
func invitationPage(v *visit) error {
	member, err := v.invited()
	if err != nil {
		return err
	}
	workspace := v.cfg.Catalog.Workspaces.Get(member.WorkspaceID)
	if workspace == nil {
		return errNoInvitation
	}
	title := "Join " + workspace.Name
	if member.PasswordVersion > 0 && !v.IsSignOnOnly() {
		title = "A new password for " + workspace.Name
	}
	return v.renderBare("invitation", title, member)
}

func acceptInvitation(v *visit) error {
	if v.IsSignOnOnly() {
		return errSignOnOnly
	}
	member, err := v.invited()
	if err != nil {
		return err
	}
	hash, err := v.hashNewPassword(member.Email)
	if err != nil {
		return err
	}
	err = v.audited(auth.ForMember(member, ""), actionSetPassword, byInvitation, func() (err error) {
		// Checked again under compare-and-set: of two who use the link at once, one gets in.
		member, err = v.cfg.Catalog.Members.Update(v.ctx, member.ID, func(stored *catalog.Member) error {
			if !v.invites(stored) {
				return errNoInvitation
			}
			stored.PasswordHash, stored.InvitationHash, stored.InvitationExpiresAt = hash, "", time.Time{}
			return nil
		})
		return err
	})
	if err != nil {
		return err
	}
	if v.Principal != nil && v.Text("switch") != "true" {
		return v.redirect("/", "The password of "+member.Email+" is set. Sign out, and then sign in with it.")
	}
	// Other workspaces with the same password wait for the next sign-in, where guesses are counted.
	return v.startSession(signin.OfMembers(member), byInvitation)
}
