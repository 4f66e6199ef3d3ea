package send

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/chainbell/chainbell/services/internal/egress"
)

const (
	// nowhere is under a top-level name that never resolves, so asking the proxy for it reaches nobody.
	nowhere = "proxy-check.invalid"
	// checkTimeout is ample for a refusal, which a proxy gives before it looks a name up.
	checkTimeout = 2 * time.Second
)

// proxyCheck tells a proxy that is silent or refuses Chainbell, which is our fault, from the failure of one destination.
type proxyCheck struct {
	route egress.Route
	// transport is nil without a proxy.
	transport *http.Transport
	checking  singleflight.Group
}

func newProxyCheck(route egress.Route) *proxyCheck {
	if route.Proxy == nil {
		return &proxyCheck{}
	}
	route.ProxyResolves = true
	transport := route.Transport()
	transport.DisableKeepAlives = true
	return &proxyCheck{route: route, transport: transport}
}

// silence is nil if the proxy answers, or if there is none. Attempts that ask together share one greeting.
func (c *proxyCheck) silence(ctx context.Context) error {
	if c.transport == nil {
		return nil
	}
	_, err, _ := c.checking.Do("greeting", func() (any, error) { return nil, c.route.CheckProxy(ctx) })
	return err
}

// refusesOthers asks the proxy for another destination. Attempts that ask together share one request.
func (c *proxyCheck) refusesOthers(ctx context.Context, scheme string) bool {
	if c.transport == nil {
		return false
	}
	refuses, _, _ := c.checking.Do(scheme, func() (any, error) {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		req, err := http.NewRequestWithContext(ctx, http.MethodHead, scheme+"://"+nowhere, nil)
		if err != nil {
			return false, err
		}
		res, err := c.transport.RoundTrip(req)
		if err != nil {
			return egress.OwnFault(err) != nil, nil
		}
		defer res.Body.Close()
		return res.StatusCode == http.StatusProxyAuthRequired, nil
	})
	return refuses.(bool)
}
