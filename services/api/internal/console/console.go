// Package console is the browser's view of the API, rendered on the server.
//
// It has no operations or permission rules of its own. A page calls the API's handler in this process as whoever is
// signed in, and learns from the OpenAPI document which controls that principal could use.
package console

import (
	"fmt"
	"html/template"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/console/signin"
	"github.com/chainbell/chainbell/services/api/internal/portal"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/reference"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// Config sets the console up.
type Config struct {
	// API must have all its routes already.
	API     *rest.Router
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	Proxies auth.Proxies
	// PublicURL is where browsers reach the console, if the operator has said.
	PublicURL string
	// PortalOrigins may frame the pages that a portal link opens.
	PortalOrigins []string
	// Provider, if it has an issuer, signs members in.
	Provider signin.Provider
	// TraceURL has {trace_id} in it, or is empty for no links to traces.
	TraceURL string
	Now      func() time.Time
	Logger   *slog.Logger
}

// Console is an http.Handler for every path outside the API.
type Console struct {
	cfg        Config
	mux        *http.ServeMux
	origins    *http.CrossOriginProtection
	operations map[string]*huma.Operation
	templates  map[string]*template.Template
	sessions   signin.Sessions
	links      portal.Links
	passwords  signin.Passwords
	throttle   signin.Throttle
	// alwaysSecure is set by an https PublicURL.
	alwaysSecure bool
}

var contentSecurityPolicy = policyFor("'none'")

func policyFor(frameAncestors string) string {
	return "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; " +
		"frame-ancestors " + frameAncestors
}

// New builds the routes.
func New(cfg Config) (*Console, error) {
	var err error
	cfg.PortalOrigins, err = parseOrigins(cfg.PortalOrigins)
	if err != nil {
		return nil, err
	}
	bucket := cfg.Broker.Bucket(broker.BucketSessions)
	c := &Console{
		cfg: cfg, mux: http.NewServeMux(), origins: http.NewCrossOriginProtection(), operations: map[string]*huma.Operation{},
		sessions:  signin.Sessions{Bucket: bucket},
		links:     portal.Links{Broker: cfg.Broker},
		passwords: signin.NewPasswords(cfg.Catalog.Box),
		throttle:  signin.Throttle{Bucket: bucket, Box: cfg.Catalog.Box},
	}
	public, err := url.Parse(cfg.PublicURL)
	if err == nil && public.Host != "" {
		c.alwaysSecure = public.Scheme == "https"
		// A proxy may have changed the Host header, which an Origin is otherwise compared with.
		if err := c.origins.AddTrustedOrigin(public.Scheme + "://" + public.Host); err != nil {
			return nil, fmt.Errorf("--public-url: %w", err)
		}
	}
	for _, op := range reference.Operations(cfg.API.Document()) {
		c.operations[op.OperationID] = op
	}
	for _, r := range routes() {
		if r.operation != "" && c.operations[r.operation] == nil {
			return nil, fmt.Errorf("the console's route %s needs the unknown operation %s", r.pattern, r.operation)
		}
		c.mux.Handle(r.pattern, c.serve(r))
	}
	c.mux.HandleFunc("GET /assets/{version}/{name}", serveAsset)
	c.mux.HandleFunc("/", c.notFound)
	c.templates, err = parseTemplates(cfg.Now)
	return c, err
}

func (c *Console) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	// no-referrer would also blank the Origin of our own forms.
	header.Set("Referrer-Policy", "same-origin")
	c.mux.ServeHTTP(w, req)
}

// notFound gives a program, which most likely left /v1 out, the API's own answer.
func (c *Console) notFound(w http.ResponseWriter, req *http.Request) {
	if req.Method != http.MethodGet || !strings.Contains(req.Header.Get("Accept"), "text/html") {
		rest.NotFound(w, req)
		return
	}
	c.serve(route{public: true, handle: func(*visit) error { return problem.NotFound("page") }}).ServeHTTP(w, req)
}
