package rpc

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// shortestSecret spares path segments such as "v2" and "rpc", which would garble ordinary words.
const shortestSecret = 4

// newRedactor hides each part of a URL that may hold a key. Providers put keys in the path, the query, the
// credentials and the host name, and their error messages quote them back.
func newRedactor(u *url.URL) *strings.Replacer {
	password, _ := u.User.Password()
	subdomain, _, _ := strings.Cut(u.Hostname(), ".")
	secrets := []string{u.String(), u.Hostname(), subdomain, u.User.Username(), password}
	for _, part := range strings.FieldsFunc(u.EscapedPath()+"&"+u.RawQuery, func(r rune) bool { return strings.ContainsRune("/&=", r) }) {
		inPath, _ := url.PathUnescape(part)
		inQuery, _ := url.QueryUnescape(part)
		secrets = append(secrets, part, inPath, inQuery)
	}
	// The replacer tries its patterns in order, and a short one must not break up a longer one.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })

	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			pairs = append(pairs, secret, "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...)
}

// label is as much of a URL as tells an operator which node is meant, with nothing that may be a key.
func label(u *url.URL) string {
	names := strings.Split(u.Hostname(), ".")
	if _, err := netip.ParseAddr(u.Hostname()); err == nil || len(names) == 1 {
		return u.Host
	}
	return "*." + strings.Join(names[max(len(names)-2, 1):], ".")
}
