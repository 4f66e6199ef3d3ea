package console

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/console/signin"
)

const (
	sessionCookie = "chainbell_session"
	// visitorCookie stands in for a session in the tokens of the sign-in forms.
	visitorCookie = "chainbell_visitor"
	projectCookie = "chainbell_project"
	noticeCookie  = "chainbell_notice"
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

// FormToken proves that a form came from a page given to this browser in this session.
func (v *visit) FormToken() string {
	if v.formSeed == "" {
		if v.formSeed = v.cookie(visitorCookie); v.formSeed == "" {
			v.formSeed = rand.Text()
			v.setCookie(visitorCookie, v.formSeed, signin.SessionFor)
		}
	}
	return hex.EncodeToString(v.cfg.Catalog.Box.Digest([]byte("form token\n" + v.formSeed)))
}

// setNotice seals the text, so that nobody else can put words in the console's mouth.
func (v *visit) setNotice(text string) {
	v.setCookie(noticeCookie, base64.RawURLEncoding.EncodeToString(v.cfg.Catalog.Box.Seal(noticeCookie, []byte(text))), time.Minute)
}

// Notice is what the form before this page did. It is shown once.
func (v *visit) Notice() string {
	sealed, err := base64.RawURLEncoding.DecodeString(v.cookie(noticeCookie))
	if err != nil || len(sealed) == 0 {
		return ""
	}
	v.setCookie(noticeCookie, "", 0)
	text, _ := v.cfg.Catalog.Box.Open(noticeCookie, sealed) // A forged notice is none.
	return string(text)
}
