package config

import (
	"net/netip"
	"net/url"

	"github.com/spf13/pflag"

	"github.com/chainbell/chainbell/services/api"
)

// SignOn is the console's OpenID Connect provider.
type SignOn api.Provider

// Flags declares the flags.
func (s *SignOn) Flags(f *pflag.FlagSet) {
	f.StringVar(&s.Issuer, "oidc-issuer", "", "`URL` of the OpenID Connect provider that signs members in to the console")
	f.StringVar(&s.ClientID, "oidc-client-id", "", "`id` of the console at that provider")
	f.StringVar(&s.ClientSecret, "oidc-client-secret", "", "`secret` of the console at that provider")
	f.BoolVar(&s.Only, "oidc-only", false, "close the console to passwords and keys; portal links still open it")
}

func (s SignOn) check(refuse func(wrong bool, format string, args ...any)) {
	if s.Issuer == "" {
		refuse(s != SignOn{}, "the other --oidc- flags need --oidc-issuer")
		return
	}
	refuse(s.ClientID == "", "--oidc-issuer needs --oidc-client-id")
	issuer := parseURL(s.Issuer, "http", "https")
	refuse(issuer == nil || issuer.User != nil || issuer.Scheme == "http" && !isLoopback(issuer),
		"--oidc-issuer must be an https:// URL with no credentials, or an http:// one on this machine")
}

func isLoopback(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname()) // A name gives the zero address.
	return addr.IsLoopback() || u.Hostname() == "localhost"
}
