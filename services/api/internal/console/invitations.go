package console

import (
	"crypto/subtle"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/chainbell/chainbell/services/api/internal/console/signin"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

const minPassword, maxPassword = 12, 256

var errNoInvitation = problem.New(http.StatusNotFound,
	"This invitation has been used, has expired or was withdrawn. If you have set your password, sign in; otherwise ask an admin for a new link.")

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
	return v.renderBare("invitation", "Join "+workspace.Name, struct{ Email, Role string }{member.Email, member.Role})
}

func acceptInvitation(v *visit) error {
	member, err := v.invited()
	if err != nil {
		return err
	}
	password := v.values.Get("password")
	if length := utf8.RuneCountInString(password); length < minPassword || length > maxPassword {
		return problem.Invalid("password", "must have %d to %d characters", minPassword, maxPassword)
	}
	if v.values.Get("again") != password {
		return problem.Invalid("again", "is not the same as the password above")
	}
	hash, err := v.passwords.Hash(v.ctx, member.Email, password)
	if err != nil {
		return err
	}
	// Checked again under compare-and-set: of two who use the link at once, one gets in.
	_, err = v.cfg.Catalog.Members.Update(v.ctx, member.ID, func(stored *catalog.Member) error {
		if !v.invites(stored) {
			return errNoInvitation
		}
		stored.PasswordHash, stored.InvitationHash, stored.InvitationExpiresAt = hash, "", time.Time{}
		return nil
	})
	if err != nil {
		return err
	}
	// Other workspaces with the same password wait for the next sign-in, where guesses are counted.
	return v.startSession(signin.Session{MemberID: member.ID})
}
