// Package api is the HTTP service: ingest, what tenants set up, the history, management, the RPC gateway
// and the console.
package api

//go:generate go test -run ^TestGeneratedDocs$ -update .

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/addresses"
	"github.com/chainbell/chainbell/services/api/internal/auditlog"
	"github.com/chainbell/chainbell/services/api/internal/balances"
	"github.com/chainbell/chainbell/services/api/internal/channels"
	"github.com/chainbell/chainbell/services/api/internal/console"
	"github.com/chainbell/chainbell/services/api/internal/console/signin"
	"github.com/chainbell/chainbell/services/api/internal/gateway"
	"github.com/chainbell/chainbell/services/api/internal/ingest"
	"github.com/chainbell/chainbell/services/api/internal/invoices"
	"github.com/chainbell/chainbell/services/api/internal/notifications"
	"github.com/chainbell/chainbell/services/api/internal/payouts"
	"github.com/chainbell/chainbell/services/api/internal/reference"
	"github.com/chainbell/chainbell/services/api/internal/rescans"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/api/internal/subscriptions"
	"github.com/chainbell/chainbell/services/api/internal/tenants"
	"github.com/chainbell/chainbell/services/api/internal/transactions"
	"github.com/chainbell/chainbell/services/api/internal/xpubs"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/history"
)

// drainFor is how long the requests in hand have to finish after a stop.
const drainFor = 10 * time.Second

// Provider is an OpenID Connect provider.
type Provider = signin.Provider

// Config sets the service up.
type Config struct {
	// Listener is needed only by Run, which closes it.
	Listener net.Listener
	Broker   *broker.Broker
	// Catalog must mirror the addresses.
	Catalog *catalog.Catalog
	History *history.Store
	Guard   egress.Guard
	// EgressIPs are the addresses that the operator says deliveries come from.
	EgressIPs []string
	// KeyRateLimit is the requests a second that one key may make of this replica; 0 is no limit.
	KeyRateLimit int
	// MaxBacklog is how many notifications may wait for a first attempt before ingest pauses; 0 is no limit.
	MaxBacklog int
	// MaxChannels and MaxSubscriptions are for each project; 0 is catalog.DefaultMaxPerProject.
	MaxChannels, MaxSubscriptions int
	// TrustedProxies are the peers whose X-Forwarded-For and X-Forwarded-Proto are believed.
	TrustedProxies []netip.Prefix
	// PublicURL starts links to the console. Without it they start with the request's own origin.
	PublicURL string
	// PortalOrigins may frame the pages that a portal link opens.
	PortalOrigins []string
	// Provider, if it has an issuer, signs members in to the console.
	Provider Provider
	// TraceURL is the template of the console's links to traces.
	TraceURL string
	// RPCUpstreams holds the URL of a node for each chain id.
	RPCUpstreams map[string]string
	// RPCMethods are those that the gateway passes on; none means a default list.
	RPCMethods []string
	Version    string
	Logger     *slog.Logger

	// now and readTimeout are replaced in tests.
	now         func() time.Time
	readTimeout time.Duration
}

func (cfg *Config) settle() error {
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	cfg.readTimeout = cmp.Or(cfg.readTimeout, 30*time.Second)
	if cfg.now == nil {
		cfg.now = time.Now
	}
	cfg.PublicURL = strings.TrimRight(cfg.PublicURL, "/")
	public, err := url.Parse(cfg.PublicURL)
	switch {
	case cfg.Broker == nil || cfg.History == nil || cfg.Catalog == nil || cfg.Catalog.Addresses == nil:
		return errors.New("the API needs a broker, a history, and a catalog with addresses")
	case cfg.KeyRateLimit < 0:
		return errors.New("--key-rate-limit must not be negative")
	case cfg.MaxBacklog < 0:
		return errors.New("--max-backlog must not be negative")
	case cfg.PublicURL != "" && (err != nil || public.Host == "" || public.Scheme != "https" && public.Scheme != "http"):
		return errors.New("--public-url must be an absolute URL, such as https://chainbell.example.com")
	}
	return nil
}

// Service is one replica of the API.
type Service struct {
	cfg      Config
	router   *rest.Router
	ingest   *ingest.API
	gateway  *gateway.API
	balances *balances.API
}

// New checks the settings and builds the routes.
func New(cfg Config) (*Service, error) {
	if err := cfg.settle(); err != nil {
		return nil, err
	}
	s, err := build(cfg)
	if err != nil {
		return nil, err
	}
	pages, err := console.New(console.Config{
		API: s.router, Broker: cfg.Broker, Catalog: cfg.Catalog, Proxies: cfg.TrustedProxies, Provider: cfg.Provider,
		PublicURL: cfg.PublicURL, PortalOrigins: cfg.PortalOrigins, TraceURL: cfg.TraceURL, Now: cfg.now, Logger: cfg.Logger,
	})
	if err != nil {
		return nil, err
	}
	s.router.Mount("/", pages)
	return s, s.router.MountDocument("/openapi.json")
}

// OpenAPI returns the API's OpenAPI 3.1 document.
func OpenAPI(version string) ([]byte, error) {
	s, err := build(Config{Version: version})
	if err != nil {
		return nil, err
	}
	return s.router.OpenAPI()
}

// build uses none of the connections in cfg until a request comes. Its order is that of the reference.
func build(cfg Config) (*Service, error) {
	nodes, err := gateway.New(cfg.RPCUpstreams, cfg.RPCMethods)
	if err != nil {
		return nil, err
	}
	s := &Service{cfg: cfg, gateway: nodes, ingest: &ingest.API{Broker: cfg.Broker, Catalog: cfg.Catalog, MaxBacklog: cfg.MaxBacklog}}
	s.router = rest.New(rest.Config{
		Broker: cfg.Broker, Catalog: cfg.Catalog, Proxies: cfg.TrustedProxies, KeyRateLimit: cfg.KeyRateLimit,
		Version: cmp.Or(cfg.Version, "dev"), Now: cfg.now, Logger: cfg.Logger,
	})
	rescanning := &rescans.API{Broker: cfg.Broker, Catalog: cfg.Catalog, History: cfg.History, Ingest: s.ingest}
	s.balances = &balances.API{Broker: cfg.Broker, Catalog: cfg.Catalog, History: cfg.History, Rescans: rescanning}
	for _, routes := range []interface{ Register(*rest.Router) }{
		&addresses.API{Catalog: cfg.Catalog, History: cfg.History},
		&xpubs.API{Catalog: cfg.Catalog, History: cfg.History},
		&subscriptions.API{Catalog: cfg.Catalog, MaxPerProject: cfg.MaxSubscriptions},
		&channels.API{Broker: cfg.Broker, Catalog: cfg.Catalog, Guard: cfg.Guard, EgressIPs: cfg.EgressIPs, MaxPerProject: cfg.MaxChannels},
		&notifications.API{Broker: cfg.Broker, Catalog: cfg.Catalog, History: cfg.History},
		&transactions.API{Broker: cfg.Broker, Catalog: cfg.Catalog, History: cfg.History},
		&invoices.API{
			Broker: cfg.Broker, Catalog: cfg.Catalog, History: cfg.History, Ingest: s.ingest,
			PublicURL: cfg.PublicURL, Proxies: cfg.TrustedProxies, Now: cfg.now,
		},
		&payouts.API{Broker: cfg.Broker, Catalog: cfg.Catalog, History: cfg.History},
		rescanning,
		s.balances,
		s.ingest,
		&tenants.API{Broker: cfg.Broker, Catalog: cfg.Catalog, PublicURL: cfg.PublicURL, Proxies: cfg.TrustedProxies},
		&auditlog.API{Reader: audit.Reader{Broker: cfg.Broker, History: cfg.History}},
		s.gateway,
	} {
		routes.Register(s.router)
	}
	reference.AddExamples(s.router.Document())
	return s, nil
}

// Handler serves the API. Back-pressure on ingest works only while Run does.
func (s *Service) Handler() http.Handler { return s.router }

// Run serves until ctx ends, and then lets the requests in hand finish.
func (s *Service) Run(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.router,
		ReadHeaderTimeout: min(10*time.Second, s.cfg.readTimeout),
		ReadTimeout:       s.cfg.readTimeout,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.cfg.Logger.Handler(), slog.LevelWarn),
	}
	defer s.gateway.Close()
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { s.ingest.Watch(ctx, s.cfg.Logger) })
	running.Go(func() { s.balances.Watch(ctx) })
	running.Go(func() {
		<-ctx.Done()
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainFor)
		defer cancel()
		if err := server.Shutdown(drain); err != nil {
			s.cfg.Logger.Warn("cut off the requests that were still running", "error", errors.Join(err, server.Close()))
		}
	})
	if err := server.Serve(s.cfg.Listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve the API: %w", err)
	}
	return nil
}
