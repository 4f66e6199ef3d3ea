package console

import (
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/console/signin"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

const (
	passwordPath             = "/password"
	minPassword, maxPassword = 12, 256
)

var errNoPassword = problem.Forbidden("You have no password that opens this console.")

// hasPassword is false for a key, a portal's visitor, and a member who signs in only through the identity provider.
func (v *visit) hasPassword() bool {
	return v.Principal.Member != nil && v.Principal.Member.PasswordHash != "" && !v.IsSignOnOnly()
}

// hashNewPassword checks the form's password and its repetition.
func (v *visit) hashNewPassword(email string) (string, error) {
	password := v.Values.Get("password")
	length := utf8.RuneCountInString(password)
	if length < minPassword || length > maxPassword {
		return "", problem.Invalid("password", "must have %d to %d characters", minPassword, maxPassword)
	}
	if v.Values.Get("again") != password {
		return "", problem.Invalid("again", "is not the same as the password above")
	}
	return v.passwords.Hash(v.ctx, email, password)
}

func passwordPage(v *visit) error {
	if !v.hasPassword() {
		return errNoPassword
	}
	return v.render("password", "Change your password", nil)
}

// changePassword changes it in every workspace that the old one opens, so that they stay behind one sign-in.
func changePassword(v *visit) error {
	if !v.hasPassword() {
		return errNoPassword
	}
	self := v.Principal.Member
	wrong := problem.Invalid("current", "is not your password")
	opened, err := v.checkPassword(self.Email, v.Values.Get("current"))
	if hasStatus(err, http.StatusUnauthorized) ||
		err == nil && !slices.ContainsFunc(opened, func(m *catalog.Member) bool { return m.ID == self.ID }) {
		return wrong
	} else if err != nil {
		return err
	}
	hash, err := v.hashNewPassword(self.Email)
	if err != nil {
		return err
	}
	for i, checked := range opened {
		err := v.audited(auth.ForMember(checked, ""), actionChangePassword, byPassword, func() (err error) {
			opened[i], err = v.cfg.Catalog.Members.Update(v.ctx, checked.ID, func(m *catalog.Member) error {
				if m.PasswordVersion != checked.PasswordVersion {
					return wrong
				}
				m.PasswordHash, m.PasswordVersion = hash, m.PasswordVersion+1
				return nil
			})
			return err
		})
		if err != nil {
			return err
		}
	}
	session := signin.OfMembers(opened...)
	session.MemberID = self.ID
	v.setNotice("Your password is changed, and your other sign-ins have ended.")
	return v.startSession(session, byPassword)
}
