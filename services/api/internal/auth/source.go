package auth

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the reverse proxies whose X-Forwarded headers are believed.
type Proxies []netip.Prefix

// Source is the caller's address. It is invalid, and so in no range, when a proxy's word for it can't be read.
func (p Proxies) Source(r *http.Request) netip.Addr {
	source := parseAddr(r.RemoteAddr)
	if !within(p, source) {
		return source
	}
	// Each proxy appends its peer, so whatever stands left of the first stranger is the stranger's own claim.
	for _, line := range slices.Backward(r.Header.Values("X-Forwarded-For")) {
		for _, hop := range slices.Backward(strings.Split(line, ",")) {
			source = parseAddr(strings.TrimSpace(hop))
			if !within(p, source) {
				return source
			}
		}
	}
	return source
}

// SourceText is Source for a record, in which it is empty if it is invalid.
func (p Proxies) SourceText(r *http.Request) string {
	source := p.Source(r)
	if !source.IsValid() {
		return ""
	}
	return source.String()
}

// Origin is the scheme and host by which the caller reached us.
func (p Proxies) Origin(r *http.Request) string {
	if r.TLS != nil || within(p, parseAddr(r.RemoteAddr)) && r.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func parseAddr(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(text)
	}
	return addr.Unmap().WithZone("")
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}
