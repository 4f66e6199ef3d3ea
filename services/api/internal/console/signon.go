package console

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/console/signin"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

const (
	signOnPath   = "/sign-in/sso"
	callbackPath = signOnPath + "/callback"
	// signOnFor is how long a person has at the provider.
	signOnFor = 15 * time.Minute
)

var (
	errNoSignOn   = problem.NotFound("page")
	errSignOnOnly = problem.Forbidden("Passwords and keys don't open this console. Use single sign-on.")
	errSpentCode  = problem.New(http.StatusUnauthorized,
		"This sign-in has been used, took too long or began in another browser. Start again.")
	errTurnedDown = problem.New(http.StatusUnauthorized, "The identity provider did not sign you in.")
	errUnverified = problem.Forbidden("The identity provider has not verified your email, so it can't sign you in here.")
	errNoProvider = problem.New(http.StatusBadGateway,
		"The identity provider can't be reached, or its answer can't be used. Try again shortly; the operator's log has the details.")
)

// signOn is a single sign-on under way. It waits in a sealed cookie, which ties it to the browser that began it.
type signOn struct {
	signin.Handshake
	Next      string    `json:"next"`
	ExpiresAt time.Time `json:"expires_at"`
}

// signOnCookie has the state in its name, so that several tabs can sign in at once.
func signOnCookie(state string) string { return "chainbell_sso_" + state }

// HasSignOn reports whether the operator has set single sign-on up.
func (v *visit) HasSignOn() bool { return v.cfg.Provider.Issuer != "" }

// IsSignOnOnly reports whether it is the only way in for members.
func (v *visit) IsSignOnOnly() bool { return v.cfg.Provider.Only }

// beginSignOn is a link and not a form, since a page's forms may lead only to this site.
func beginSignOn(v *visit) error {
	if !v.HasSignOn() || v.framed() {
		return errNoSignOn
	}
	next := localPath(v.Query("next"))
	v.Values.Set("next", next)
	handshake, page, err := v.cfg.Provider.Begin(v.ctx, v.Origin()+callbackPath)
	if err != nil {
		return v.providerFailed(err)
	}
	state, err := json.Marshal(signOn{handshake, next, v.cfg.Now().Add(signOnFor)})
	if err != nil {
		return err
	}
	v.cookies().SetSealed(signOnCookie(handshake.State), state, signOnFor)
	return v.redirect(page, "")
}

func finishSignOn(v *visit) error {
	if !v.HasSignOn() || v.framed() {
		return errNoSignOn
	}
	var begun signOn
	err := json.Unmarshal(v.cookies().TakeSealed(signOnCookie(v.Query("state"))), &begun)
	if err != nil || !v.cfg.Now().Before(begun.ExpiresAt) {
		return errSpentCode
	}
	v.Values.Set("next", begun.Next)
	if v.Query("code") == "" {
		v.cfg.Logger.Info("the identity provider turned a sign-in down", "reason", format.Short(v.Query("error")))
		return errTurnedDown
	}
	email, err := v.cfg.Provider.Finish(v.ctx, begun.Handshake, v.Query("code"))
	switch {
	case errors.Is(err, signin.ErrRefused):
		return errSpentCode
	case errors.Is(err, signin.ErrUnverified):
		return errUnverified
	case err != nil:
		return v.providerFailed(err)
	}
	members, err := v.membersWith(email)
	if err != nil {
		return err
	}
	if len(members) == 0 {
		return problem.Forbidden("No workspace has a member with the email %s. Ask an admin to invite it.", email)
	}
	// Any workspace can invite any email, so one that the person has been to before goes first.
	members = slices.Concat(
		slices.DeleteFunc(slices.Clone(members), func(m *catalog.Member) bool { return !m.HasJoined() }),
		slices.DeleteFunc(members, (*catalog.Member).HasJoined))
	session := v.sessionOf(members)
	session.SingleSignOn = true
	return v.startSession(session, bySignOn)
}

func (v *visit) providerFailed(err error) error {
	v.cfg.Logger.Warn("single sign-on failed", "error", err)
	return errNoProvider
}

// noteSignOn makes an invited member one who has joined. Their link ends, or whoever else saw it could set a password.
func (v *visit) noteSignOn(memberID string) error {
	_, err := v.cfg.Catalog.Members.Update(v.ctx, memberID, func(m *catalog.Member) error {
		if m.HasSignedOn {
			return catalog.ErrUnchanged
		}
		m.HasSignedOn = true
		m.InvitationHash, m.InvitationExpiresAt = "", time.Time{}
		return nil
	})
	return err
}
