package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"
)

// connectTimeout ends a dial that its request has given up on. A request's own timeout is never longer.
const connectTimeout = 10 * time.Second

// Route is how deliveries leave.
type Route struct {
	Guard Guard
	// Proxy, if set, takes every delivery. The environment's proxy variables are never used.
	Proxy *url.URL
	// ProxyResolves leaves names to the proxy, for a network in which only it can resolve them.
	ProxyResolves bool
	// Resolve and Dial default to the system's.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

// ErrProxy marks a fault of the egress proxy.
var ErrProxy = errors.New("--egress-proxy")

// ErrProxyRefused is the proxy's demand for credentials.
var ErrProxyRefused = fmt.Errorf("%w answered 407 Proxy Authentication Required: check the credentials in its URL", ErrProxy)

// OwnFault returns the fault on Chainbell's side that a request's error stands for, or nil if it is the endpoint's.
func OwnFault(err error) error {
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, ErrProxy) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
		return err
	// net/http has no values for the errors of a SOCKS proxy.
	case op != nil && (op.Op == "proxyconnect" || op.Op == "socks connect" && strings.Contains(op.Err.Error(), "authentication")):
		return fmt.Errorf("%w: %w", ErrProxy, op.Err)
	}
	return nil
}

func (r Route) withDefaults() Route {
	if r.Resolve == nil {
		r.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if r.Dial == nil {
		r.Dial = new(net.Dialer).DialContext
	}
	return r
}

// Transport returns a transport that connects only to addresses that the guard permits. It speaks HTTP/1.1, so that
// channels on one host never share a connection's flow control. A transport follows no redirects.
func (r Route) Transport() *http.Transport {
	r = r.withDefaults()
	t := &http.Transport{
		DialContext:            r.dialChecked,
		TLSHandshakeTimeout:    connectTimeout,
		MaxIdleConns:           4096,
		MaxIdleConnsPerHost:    1024,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		DisableCompression:     true,
		// A typical request then takes one write.
		WriteBufferSize: 8 << 10,
	}
	if r.Proxy != nil {
		t.Proxy, t.DialContext = r.checkedProxy, r.dialProxy
		t.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, res *http.Response) error {
			if res.StatusCode == http.StatusProxyAuthRequired {
				return ErrProxyRefused
			}
			return nil
		}
	}
	return t
}

func (r Route) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	addr, err := netip.ParseAddr(host)
	if err == nil {
		return []netip.Addr{addr}, nil
	}
	addrs, err := r.Resolve(ctx, host)
	if err == nil && len(addrs) == 0 {
		err = &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return addrs, err
}

// dialChecked dials the very address that it checked, so a name can't change its answer in between.
func (r Route) dialChecked(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := r.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	permitted := slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return !r.Guard.Permits(addr) })
	if len(permitted) == 0 {
		return nil, BlockedError{addrs[0].Unmap()}
	}
	var firstErr error
	for i, addr := range permitted {
		timeout := connectTimeout
		if i < len(permitted)-1 {
			// One silent address must leave time for the next.
			timeout = 2 * time.Second
		}
		one, cancel := context.WithTimeout(ctx, timeout)
		conn, err := r.Dial(one, network, net.JoinHostPort(addr.Unmap().String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
		if OwnFault(err) != nil {
			return nil, err
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, firstErr
}

// checkedProxy refuses a name with any blocked address, since the proxy chooses among them.
func (r Route) checkedProxy(req *http.Request) (*url.URL, error) {
	if _, err := netip.ParseAddr(req.URL.Hostname()); err != nil && r.ProxyResolves {
		return r.Proxy, nil
	}
	addrs, err := r.resolve(req.Context(), req.URL.Hostname())
	for _, addr := range addrs {
		if !r.Guard.Permits(addr) {
			return nil, BlockedError{addr.Unmap()}
		}
	}
	return r.Proxy, err
}
