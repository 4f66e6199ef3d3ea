package console

import (
	"cmp"
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/console/signin"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

func home(v *visit) error {
	if v.Principal == nil {
		return signInPage(v)
	}
	return v.redirect(v.Navigation()[0].Links[0].Path, "")
}

func signInPage(v *visit) error {
	v.fill(url.Values{"next": {v.Query("next")}})
	asMember := v.Query("as") == "member" || strings.HasSuffix(v.req.URL.Path, "/member")
	return v.renderBare("sign-in", "Sign in", struct {
		AsMember bool
		Next     string
	}{asMember, localPath(v.text("next"))})
}

func signInWithKey(v *visit) error {
	var principal *auth.Principal
	source := v.cfg.Proxies.Source(v.req)
	err := v.throttle.Try(v.ctx, source, "", v.cfg.Now(), func() (err error) {
		if v.text("key") == "" {
			return problem.Invalid("key", "is required")
		}
		principal, err = v.keys().Authenticate(v.ctx, v.text("key"), source)
		return onField("key", err)
	})
	if err != nil {
		return err
	}
	if t := principal.Key.Type; t != catalog.KeyAPI && t != catalog.KeyManagement {
		return onField("key", problem.Forbidden("A %s key can't sign in. Use an API key or a management key.", t.Prefix()))
	}
	return v.startSession(signin.Session{KeyHash: principal.Key.Hash})
}

// signInAsMember opens only the memberships that have this password. Nobody confirms an email, so the same one in
// another workspace may be another person.
func signInAsMember(v *visit) error {
	email := v.text("email")
	var opened []*catalog.Member
	err := v.throttle.Try(v.ctx, v.cfg.Proxies.Source(v.req), email, v.cfg.Now(), func() error {
		hash, err := v.passwords.Hash(v.ctx, email, v.values.Get("password"))
		if err == nil {
			err = v.cfg.Catalog.Sync(v.ctx)
		}
		if err != nil {
			return err
		}
		opened = slices.DeleteFunc(v.cfg.Catalog.Members.All(), func(m *catalog.Member) bool {
			return subtle.ConstantTimeCompare([]byte(m.PasswordHash), []byte(hash)) != 1 || v.member(m.ID) == nil
		})
		if len(opened) == 0 {
			return problem.New(http.StatusUnauthorized, "The email or the password is wrong.")
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(opened, func(a, b *catalog.Member) int { return a.CreatedAt.Compare(b.CreatedAt) })
	session := signin.Session{MemberID: opened[0].ID}
	for _, member := range opened {
		session.Memberships = append(session.Memberships, member.ID)
	}
	return v.startSession(session)
}

// switchWorkspace starts another session, so that a form left open in the old workspace can't change the new one.
func switchWorkspace(v *visit) error {
	session := *v.session
	session.MemberID = v.text("member")
	if !slices.Contains(session.Memberships, session.MemberID) || v.member(session.MemberID) == nil {
		return problem.NotFound("workspace")
	}
	return v.startSession(session)
}

// startSession replaces any session that the browser had.
func (v *visit) startSession(session signin.Session) error {
	if v.session != nil {
		if err := v.sessions.End(v.ctx, v.cookie(sessionCookie)); err != nil {
			return err
		}
	}
	session.ExpiresAt = cmp.Or(session.ExpiresAt, v.cfg.Now().Add(signin.SessionFor))
	token, err := v.sessions.Start(v.ctx, session)
	if err != nil {
		return err
	}
	v.setCookie(sessionCookie, token, signin.SessionFor)
	return v.redirect(localPath(v.text("next")), "")
}

func signOut(v *visit) error {
	if err := v.sessions.End(v.ctx, v.cookie(sessionCookie)); err != nil {
		return err
	}
	v.setCookie(sessionCookie, "", 0)
	return v.redirect("/sign-in", "You are signed out.")
}

// localPath is "/" unless next is surely on this site. Browsers read a backslash as a slash, and drop tabs.
func localPath(next string) string {
	odd := func(r rune) bool { return r == '\\' || r <= ' ' || r > '~' }
	if _, err := url.Parse(next); err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.ContainsFunc(next, odd) {
		return "/"
	}
	return next
}
