package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestPermits(t *testing.T) {
	guard := Guard{Allow: prefixes("10.1.0.0/16", "fd00:1::/32")}
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 100.128.0.1 223.255.255.255 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1 " +
			"10.1.2.3 ::ffff:10.1.2.3 fd00:1::5",
		false: "0.0.0.0 127.0.0.1 127.9.9.9 10.2.0.1 172.16.0.1 192.168.1.1 169.254.169.254 168.63.129.16 100.64.0.1 198.18.0.1 192.0.0.192 " +
			"224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00:2::1 ff02::1 fec0::1 2001:db8::1 2001::1 " +
			"::ffff:127.0.0.1 ::ffff:169.254.169.254 ::127.0.0.1 64:ff9b::7f00:1 64:ff9b:1::1 2002:7f00:1::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := guard.Permits(netip.MustParseAddr(address)); got != want {
				t.Errorf("Permits(%s) = %t", address, got)
			}
		}
	}
}

func TestCheckURL(t *testing.T) {
	for text, want := range map[string]string{
		"https://example.com/a%2Fb?x=%2F":                  "",
		"HTTPS://user:hunter2@Example.com.:8443":           "",
		"https://[2606:4700::1]/":                          "",
		"http://example.com":                               "https",
		"ftp://example.com":                                "absolute URL",
		"example.com/hook":                                 "absolute URL",
		"https://user:hunter2@exa mple.com":                "absolute URL",
		"https://example.com/\r\nHost: x":                  "absolute URL",
		"https://example.com/?a=b c":                       "space",
		"https://example.com:70000":                        "port",
		"https://user:hunter2@127.0.0.1":                   "blocked",
		"https://[::1]:8443":                               "blocked",
		"https://[::ffff:10.0.0.1]":                        "blocked",
		"https://[fe80::1%25eth0]":                         "blocked",
		"https://api.LOCALHOST.":                           "blocked",
		"https://2130706433":                               "usual form",
		"https://0x7f000001":                               "usual form",
		"https://0177.0.0.1":                               "usual form",
		"https://example.com/" + strings.Repeat("a", 2048): "limit",
	} {
		_, err := Guard{}.CheckURL(text)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("CheckURL(%.60q) = %v, want %q", text, err, want)
		}
	}
}

// The resolver and the dialer are the test's own, so nothing is contacted.
func TestOnlyCheckedAddressesAreDialled(t *testing.T) {
	names := map[string]string{"public.test": "8.8.8.8", "private.test": "10.0.0.1", "mapped.test": "::ffff:169.254.169.254", "mixed.test": "::1 8.8.4.4 10.0.0.1 2606:4700::1"}
	proxy := &url.URL{Scheme: "http", Host: "proxy.test:3128"}
	for _, tc := range []struct {
		host    string
		proxy   *url.URL
		dialled []string
	}{
		{"public.test", nil, []string{"8.8.8.8:443"}},
		{"private.test", nil, nil},
		{"mapped.test", nil, nil},
		{"[::ffff:127.0.0.1]", nil, nil},
		{"[::1]", nil, nil},
		{"mixed.test", nil, []string{"8.8.4.4:443", "[2606:4700::1]:443"}},
		{"public.test", proxy, []string{"proxy.test:3128"}},
		{"mixed.test", proxy, nil},
		{"10.0.0.1", proxy, nil},
	} {
		var dialled []string
		transport := Route{
			Proxy: tc.proxy,
			Resolve: func(_ context.Context, host string) (addrs []netip.Addr, _ error) {
				for address := range strings.FieldsSeq(names[host]) {
					addrs = append(addrs, netip.MustParseAddr(address))
				}
				return addrs, nil
			},
			Dial: func(_ context.Context, _, address string) (net.Conn, error) {
				dialled = append(dialled, address)
				return nil, errors.New("no route")
			},
		}.Transport()
		res, err := transport.RoundTrip(&http.Request{URL: &url.URL{Scheme: "https", Host: tc.host}, Header: http.Header{}})
		if err == nil {
			res.Body.Close()
		}
		blocked, ours := errors.As(err, &BlockedError{}), OwnFault(err) != nil
		if !slices.Equal(dialled, tc.dialled) || blocked != (tc.dialled == nil) || ours != (tc.proxy != nil && !blocked) {
			t.Errorf("%s through %v: dialled %v with %v; want %v", tc.host, tc.proxy, dialled, err, tc.dialled)
		}
	}
}
