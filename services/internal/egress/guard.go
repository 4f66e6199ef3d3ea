// Package egress decides where deliveries may go, and makes the connections that take them there.
package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// MaxURLBytes bounds a destination.
const MaxURLBytes = 2048

// Guard is the operator's rule for destinations.
type Guard struct {
	AllowHTTP bool
	// HTTPOnly is set where a proxy must carry every delivery.
	HTTPOnly bool
	// Allow lists otherwise blocked ranges that deliveries may reach.
	Allow []netip.Prefix
}

// notPublic is what IANA's special-purpose registries mark as not globally reachable, multicast, and the address at
// which Azure serves each virtual machine its own settings.
var notPublic = prefixes(
	"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",
	"192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24",
	"224.0.0.0/3", "168.63.129.16/32", "2001::/23", "2001:db8::/32", "3fff::/20",
)

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
)

func prefixes(texts ...string) []netip.Prefix {
	parsed := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		parsed[i] = netip.MustParsePrefix(text)
	}
	return parsed
}

// Permits reports whether a delivery may connect to the address.
func (g Guard) Permits(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	contains := func(p netip.Prefix) bool { return p.Contains(addr) }
	raw := addr.As16()
	switch {
	case slices.ContainsFunc(g.Allow, contains):
		return true
	// These two carry an IPv4 address, which is where the packets end up.
	case nat64.Contains(addr):
		return g.Permits(netip.AddrFrom4([4]byte(raw[12:])))
	case sixToFour.Contains(addr):
		return g.Permits(netip.AddrFrom4([4]byte(raw[2:6])))
	}
	return (addr.Is4() || globalIPv6.Contains(addr)) && !slices.ContainsFunc(notPublic, contains)
}

// BlockedError is a refusal by the guard.
type BlockedError struct{ Addr netip.Addr }

func (e BlockedError) Error() string {
	return fmt.Sprintf("%s is blocked: it is not a public address, and the operator's --allow-cidr doesn't list it", e.Addr)
}

// CheckURL refuses what a destination's text alone shows to be wrong. Its errors never quote a credential.
func (g Guard) CheckURL(text string) (*url.URL, error) {
	return g.checkURL(text, "http", "https", "https://example.com/webhooks")
}

// checkURL takes a protocol's schemes without TLS and with it.
func (g Guard) checkURL(text, plain, secure, example string) (*url.URL, error) {
	if len(text) > MaxURLBytes {
		return nil, fmt.Errorf("is longer than the limit of %d bytes", MaxURLBytes)
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != secure && u.Scheme != plain:
		return nil, errors.New("must be an absolute URL, such as " + example)
	case strings.Contains(u.RawQuery, " "):
		return nil, errors.New("must have no space in its query; write %20")
	case u.Scheme == plain && !g.AllowHTTP:
		return nil, fmt.Errorf("must use %s, unless the operator sets --allow-http", secure)
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	if u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("must have a port from 1 to 65535")
	}
	if err := g.checkHost(u.Hostname()); err != nil {
		return nil, err
	}
	return u, nil
}

func (g Guard) checkHost(host string) error {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	addr, err := netip.ParseAddr(host)
	if err == nil {
		if !g.Permits(addr) {
			return BlockedError{addr}
		}
		return nil
	}
	last := host[strings.LastIndexByte(host, '.')+1:]
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if last == "localhost" && !g.Permits(loopback) && !g.Permits(netip.IPv6Loopback()) {
		return BlockedError{loopback}
	}
	// Some resolvers and proxies read 2130706433, 0x7f.1 and 127.1 as addresses. No real name ends in a number.
	if strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return errors.New("must have a host name, or an IP address in its usual form")
	}
	return nil
}
