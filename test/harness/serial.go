package harness

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
)

// OneAtATime returns the URL of a proxy that gives a server one request at a time. Anvil needs that, since it can
// deadlock when it is read while it mines.
func OneAtATime(t testing.TB, addr string) string {
	var mu sync.Mutex
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), Timeout)
		defer cancel()
		forward.ServeHTTP(w, r.WithContext(ctx))
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}
