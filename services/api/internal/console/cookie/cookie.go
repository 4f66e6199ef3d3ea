// Package cookie reads and sets the console's cookies, with the names and attributes that keep them safe.
package cookie

import (
	"encoding/base64"
	"net/http"
	"time"

	"github.com/chainbell/chainbell/services/internal/secret"
)

// Jar is the cookies of one request and its response.
type Jar struct {
	Request  *http.Request
	Response http.ResponseWriter
	// IsSecure is set behind TLS, and IsFramed for a page in another site's frame.
	IsSecure, IsFramed bool
	// Box seals values.
	Box *secret.Box
}

// fullName has the prefix, behind TLS, that stops a sibling domain from planting a cookie of its own.
func (j Jar) fullName(name string) string {
	if j.IsFramed {
		name += "_framed"
	}
	if j.IsSecure {
		return "__Host-" + name
	}
	return name
}

// Get is empty for a cookie that the request lacks.
func (j Jar) Get(name string) string {
	cookie, err := j.Request.Cookie(j.fullName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// Set removes the cookie if the value is empty.
func (j Jar) Set(name, value string, life time.Duration) {
	if value == "" {
		life = -time.Second
	}
	cookie := &http.Cookie{
		Name: j.fullName(name), Value: value, Path: "/", MaxAge: int(life / time.Second),
		HttpOnly: true, Secure: j.IsSecure, SameSite: http.SameSiteLaxMode,
	}
	if j.IsFramed {
		// No other kind of cookie reaches a frame in another site's page.
		cookie.SameSite, cookie.Partitioned = http.SameSiteNoneMode, true
	}
	http.SetCookie(j.Response, cookie)
}

// SetSealed stores a value that the browser can neither read nor forge.
func (j Jar) SetSealed(name string, value []byte, life time.Duration) {
	j.Set(name, base64.RawURLEncoding.EncodeToString(j.Box.Seal(name, value)), life)
}

// TakeSealed removes the cookie, and returns its value. That is nil if it is absent or forged.
func (j Jar) TakeSealed(name string) []byte {
	sealed, err := base64.RawURLEncoding.DecodeString(j.Get(name))
	if err != nil || len(sealed) == 0 {
		return nil
	}
	j.Set(name, "", 0)
	value, _ := j.Box.Open(name, sealed)
	return value
}
