package console

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strings"
	"time"
)

const (
	sessionCookie = "chainbell_session"
	// browserCookie ties forms to a browser. It outlasts a session, so that a form left open survives a new sign-in.
	browserCookie = "chainbell_browser"
	// portalCookie says that the browser's last session came from a portal link.
	portalCookie  = "chainbell_portal"
	projectCookie = "chainbell_project"
	noticeCookie  = "chainbell_notice"

	rememberFor = 30 * 24 * time.Hour
)

// secure counts on browsers to say that a request is for a frame only where they also accept a Secure cookie.
func (v *visit) secure() bool {
	return v.alwaysSecure || v.framed() || strings.HasPrefix(v.cfg.Proxies.Origin(v.req), "https:")
}

// cookieName has the prefix, behind TLS, that stops a sibling domain from planting a cookie of its own.
func (v *visit) cookieName(name string) string {
	if v.framed() {
		name += "_framed"
	}
	if v.secure() {
		return "__Host-" + name
	}
	return name
}

func (v *visit) cookie(name string) string {
	cookie, err := v.req.Cookie(v.cookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie removes the cookie if the value is empty.
func (v *visit) setCookie(name, value string, life time.Duration) {
	if value == "" {
		life = -time.Second
	}
	cookie := &http.Cookie{
		Name: v.cookieName(name), Value: value, Path: "/", MaxAge: int(life / time.Second),
		HttpOnly: true, Secure: v.secure(), SameSite: http.SameSiteLaxMode,
	}
	if v.framed() {
		// No other kind of cookie reaches a frame in another site's page.
		cookie.SameSite, cookie.Partitioned = http.SameSiteNoneMode, true
	}
	http.SetCookie(v.w, cookie)
}

// rememberBrowser renews the browser's cookie, or gives it one.
func (v *visit) rememberBrowser() {
	v.browserID = cmp.Or(v.browserID, v.cookie(browserCookie), rand.Text())
	v.setCookie(browserCookie, v.browserID, rememberFor)
}

// FormToken proves that a form came from a page given to this browser, in this workspace. A form left open in one
// workspace so can't change another.
func (v *visit) FormToken() string {
	if v.Principal == nil {
		return v.tokenIn("")
	}
	return v.tokenIn(v.Principal.WorkspaceID)
}

func (v *visit) tokenIn(workspaceID string) string {
	v.browserID = cmp.Or(v.browserID, v.cookie(browserCookie))
	if v.browserID == "" {
		v.rememberBrowser()
	}
	return hex.EncodeToString(v.cfg.Catalog.Box.Digest([]byte("form token\n" + workspaceID + "\n" + v.browserID)))
}

// sentToken reports whether the form came with the token.
func (v *visit) sentToken(token string) bool {
	return subtle.ConstantTimeCompare([]byte(v.values.Get("csrf")), []byte(token)) == 1
}

// setSealedCookie stores a value that the browser can neither read nor forge.
func (v *visit) setSealedCookie(name string, value []byte, life time.Duration) {
	v.setCookie(name, base64.RawURLEncoding.EncodeToString(v.cfg.Catalog.Box.Seal(name, value)), life)
}

// takeSealedCookie removes the cookie, and returns its value. That is nil if it is absent or forged.
func (v *visit) takeSealedCookie(name string) []byte {
	sealed, err := base64.RawURLEncoding.DecodeString(v.cookie(name))
	if err != nil || len(sealed) == 0 {
		return nil
	}
	v.setCookie(name, "", 0)
	value, _ := v.cfg.Catalog.Box.Open(name, sealed)
	return value
}

// setNotice seals the text, so that nobody else can put words in the console's mouth.
func (v *visit) setNotice(text string) { v.setSealedCookie(noticeCookie, []byte(text), time.Minute) }

// Notice is what the form before this page did. It is shown once.
func (v *visit) Notice() string { return string(v.takeSealedCookie(noticeCookie)) }
