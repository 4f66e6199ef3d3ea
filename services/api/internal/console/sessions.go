package console

import (
	"cmp"
	"crypto/subtle"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/console/signin"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

const signOutPath = "/sign-out"

func home(v *visit) error {
	switch {
	case v.Principal != nil:
		return v.redirect(v.Navigation()[0].Links[0].Path, "")
	case v.cameByPortal():
		return errPortalEnded
	}
	return signInPage(v)
}

func signInPage(v *visit) error {
	if v.framed() {
		return errPortalEnded
	}
	asMember := v.Query("as") == "member" || strings.HasSuffix(v.req.URL.Path, "/member")
	return v.renderBare("sign-in", "Sign in", struct {
		AsMember bool
		Next     string
	}{asMember, localPath(cmp.Or(v.Text("next"), v.Query("next")))})
}

func signInWithKey(v *visit) error {
	if v.IsSignOnOnly() {
		return errSignOnOnly
	}
	var principal *auth.Principal
	source := v.cfg.Proxies.Source(v.req)
	err := v.throttle.Try(v.ctx, source, v.cfg.Now(), func() (err error) {
		if v.Text("key") == "" {
			return problem.Invalid("key", "is required")
		}
		principal, err = v.keys().Authenticate(v.ctx, v.Text("key"), source)
		return form.OnField("key", err)
	})
	if err != nil {
		return err
	}
	t := principal.Key.Type
	if t != catalog.KeyAPI && t != catalog.KeyManagement {
		return form.OnField("key", problem.Forbidden("A %s key can't sign in. Use an API key or a management key.", t.Prefix()))
	}
	return v.startSession(signin.Session{KeyHash: principal.Key.Hash}, byKey)
}

func signInAsMember(v *visit) error {
	opened, err := v.checkPassword(v.Text("email"), v.Values.Get("password"))
	if err != nil {
		return err
	}
	return v.startSession(v.sessionOf(opened), byPassword)
}

// sessionOf starts in the first membership, or in the workspace of the project whose page sent the person to sign in.
func (v *visit) sessionOf(members []*catalog.Member) signin.Session {
	session := signin.OfMembers(members...)
	project := v.cfg.Catalog.Projects.Get(projectOf(v.Text("next")))
	for _, member := range members {
		if project != nil && member.WorkspaceID == project.WorkspaceID {
			session.MemberID = member.ID
		}
	}
	return session
}

// membersWith returns the members who have an email, oldest first.
func (v *visit) membersWith(email string) ([]*catalog.Member, error) {
	if err := v.cfg.Catalog.Sync(v.ctx); err != nil {
		return nil, err
	}
	members := slices.DeleteFunc(v.cfg.Catalog.Members.All(), func(m *catalog.Member) bool {
		return !sameEmail(m.Email, email) || v.member(m.ID) == nil
	})
	slices.SortFunc(members, func(a, b *catalog.Member) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return members, nil
}

// sameEmail ignores case. strings.EqualFold would also take the Kelvin sign in someone else's address for a k.
func sameEmail(a, b string) bool {
	return slices.EqualFunc([]rune(a), []rune(b), func(x, y rune) bool {
		return utf8.RuneLen(x) == utf8.RuneLen(y) && unicode.ToLower(x) == unicode.ToLower(y)
	})
}

// checkPassword returns the email's members who have this password, oldest first. Nobody confirms an email, so the same
// one in another workspace may be another person.
func (v *visit) checkPassword(email, password string) (opened []*catalog.Member, err error) {
	if v.IsSignOnOnly() {
		return nil, errSignOnOnly
	}
	members, err := v.membersWith(email)
	if err != nil {
		return nil, err
	}
	// One who has never had a password can't be whom a sign-in means.
	members = slices.DeleteFunc(members, func(m *catalog.Member) bool { return m.PasswordHash == "" && m.PasswordVersion == 0 })
	compare := func(tried []*catalog.Member) ([]*catalog.Member, error) {
		hash, err := v.passwords.Hash(v.ctx, email, password)
		if err != nil {
			return nil, err
		}
		matching := slices.DeleteFunc(slices.Clone(tried), func(m *catalog.Member) bool {
			return subtle.ConstantTimeCompare([]byte(m.PasswordHash), []byte(hash)) != 1
		})
		if len(matching) > 0 {
			return matching, nil
		}
		// Any tenant can invite the same email, and must not learn from that where its owner signs in.
		if len(tried) > 0 && tried[0] == members[0] {
			v.auditWrongPassword(tried[0])
		}
		return nil, problem.New(http.StatusUnauthorized, "The email or the password is wrong.")
	}
	withPassword := slices.DeleteFunc(slices.Clone(members), func(m *catalog.Member) bool { return m.PasswordHash == "" })
	err = v.throttle.Try(v.ctx, v.cfg.Proxies.Source(v.req), v.cfg.Now(), func() (err error) {
		opened, err = v.throttle.TryPassword(v.ctx, email, withPassword, v.cfg.Now(), compare)
		return err
	})
	return opened, err
}

func switchWorkspace(v *visit) error {
	session := *v.session
	member := v.member(v.Text("member"))
	if member == nil || !session.Opens(member) {
		return problem.NotFound("workspace")
	}
	session.MemberID = member.ID
	return v.startSession(session, bySwitch)
}

// startSession replaces any session that the browser had.
func (v *visit) startSession(session signin.Session, method signInMethod) error {
	session.ExpiresAt = cmp.Or(session.ExpiresAt, v.cfg.Now().Add(signin.SessionFor))
	who, err := v.principalOf(&session)
	if who == nil {
		return cmp.Or(err, error(errSignedOut))
	}
	var token string
	err = v.audited(who, actionSignIn, method, func() (err error) {
		if v.session != nil {
			err = v.sessions.End(v.ctx, v.cookies().Get(sessionCookie))
		}
		if err == nil && session.SingleSignOn {
			err = v.noteSignOn(session.MemberID)
		}
		if err == nil {
			token, err = v.sessions.Start(v.ctx, session)
		}
		return err
	})
	if err != nil {
		return err
	}
	v.cookies().Set(sessionCookie, token, signin.SessionFor)
	v.rememberBrowser()
	if session.Portal != nil {
		v.cookies().Set(portalCookie, "true", rememberFor)
	} else {
		v.cookies().Set(portalCookie, "", 0)
	}
	next := localPath(v.Text("next"))
	if !v.reaches(session, next) {
		next = "/"
	}
	return v.redirect(next, "")
}

// reaches reports whether a session may see the project or workspace of a page, which the last person may have left open.
func (v *visit) reaches(session signin.Session, path string) bool {
	var workspaceID, projectID string
	key := v.cfg.Catalog.Keys.Get(session.KeyHash)
	if key != nil {
		projectID = key.ProjectID
		if key.Type == catalog.KeyManagement {
			workspaceID = key.WorkspaceID
		}
	} else {
		member := v.member(session.MemberID)
		if member != nil {
			workspaceID = member.WorkspaceID
		}
	}
	project := v.cfg.Catalog.Projects.Get(projectOf(path))
	switch {
	case strings.HasPrefix(path, "/p/"):
		return project != nil && (project.ID == projectID || session.MemberID != "" && project.WorkspaceID == workspaceID)
	case projectOf(path) != "":
		return project != nil && project.WorkspaceID == workspaceID
	case strings.HasPrefix(path, "/workspace"):
		return workspaceID != ""
	}
	return path != passwordPath || session.MemberID != ""
}

var projectInPath = regexp.MustCompile(`^/(?:p|workspace/projects|workspace/keys/of)/([^/?#]+)`)

// projectOf is the id of the project that a page's path names, or "".
func projectOf(path string) string {
	match := projectInPath.FindStringSubmatch(path)
	if match != nil {
		return match[1]
	}
	return ""
}

// signOut is public, so that a second tab or a second click gets the same answer as the first.
func signOut(v *visit) error {
	if v.session != nil {
		if err := v.sessions.End(v.ctx, v.cookies().Get(sessionCookie)); err != nil {
			return err
		}
	}
	v.cookies().Set(sessionCookie, "", 0)
	if v.cameByPortal() {
		return v.redirect("/", "")
	}
	return v.redirect("/sign-in", "You are signed out.")
}

// localPath is "/" unless next is surely on this site. Browsers read a backslash as a slash, and drop tabs.
func localPath(next string) string {
	odd := func(r rune) bool { return r == '\\' || r <= ' ' || r > '~' }
	_, err := url.Parse(next)
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.ContainsFunc(next, odd) {
		return "/"
	}
	return next
}
