package console

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/console/cookie"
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

func (v *visit) cookies() cookie.Jar {
	return cookie.Jar{Request: v.req, Response: v.w, IsSecure: v.secure(), IsFramed: v.framed(), Box: v.cfg.Catalog.Box}
}

// rememberBrowser renews the browser's cookie, or gives it one.
func (v *visit) rememberBrowser() {
	v.browserID = cmp.Or(v.browserID, v.cookies().Get(browserCookie), rand.Text())
	v.cookies().Set(browserCookie, v.browserID, rememberFor)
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
	v.browserID = cmp.Or(v.browserID, v.cookies().Get(browserCookie))
	if v.browserID == "" {
		v.rememberBrowser()
	}
	return hex.EncodeToString(v.cfg.Catalog.Box.Digest([]byte("form token\n" + workspaceID + "\n" + v.browserID)))
}

// sentToken reports whether the form came with the token.
func (v *visit) sentToken(token string) bool {
	return subtle.ConstantTimeCompare([]byte(v.Values.Get("csrf")), []byte(token)) == 1
}

// setNotice seals the text, so that nobody else can put words in the console's mouth.
func (v *visit) setNotice(text string) {
	v.cookies().SetSealed(noticeCookie, []byte(text), time.Minute)
}

// Notice is what the form before this page did. It is shown once.
func (v *visit) Notice() string { return string(v.cookies().TakeSealed(noticeCookie)) }
