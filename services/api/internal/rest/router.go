package rest

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/time/rate"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/idempotency"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// Prefix starts every route's path.
const Prefix = "/v1"

var (
	unmatched = telemetry.Labels("route", "unmatched", "status", "4xx")
	requests  = telemetry.Counter("chainbell.http.requests", "API requests, by route and class of status.", unmatched)
)

// Config is what a Router needs to serve. One that only describes its routes needs only the Version.
type Config struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	Proxies auth.Proxies
	// KeyRateLimit is requests a second; 0 is no limit.
	KeyRateLimit int
	Version      string
	Now          func() time.Time
	Logger       *slog.Logger
}

// Router serves the routes added to it.
type Router struct {
	cfg       Config
	mux       *http.ServeMux
	paths     map[string]methods
	endpoints []*endpoint
	schemas   *schemas
	document  *huma.OpenAPI
	limiter   auth.Limiter
	// Ingest has memory of its own, so that no tenant can hold it up.
	ingestBodies, tenantBodies Budget
	// An outage fails every request for one reason.
	outageLog rate.Sometimes
}

// New returns a Router with no routes.
func New(cfg Config) *Router {
	r := &Router{
		cfg: cfg, mux: http.NewServeMux(), paths: map[string]methods{}, schemas: newSchemas(),
		limiter:      auth.Limiter{PerSecond: cfg.KeyRateLimit},
		ingestBodies: Budget{Bytes: 128 << 20}, tenantBodies: Budget{Bytes: 64 << 20},
		outageLog: rate.Sometimes{Interval: time.Second},
	}
	r.document = newDocument(cfg.Version, r.schemas)
	r.Mount(Prefix+"/", http.HandlerFunc(NotFound))
	return r
}

// Mount serves something that is not an API route, with none of their checks.
func (r *Router) Mount(pattern string, handler http.Handler) { r.mux.Handle(pattern, handler) }

// MountDocument serves the OpenAPI document of the routes added so far, to anyone.
func (r *Router) MountDocument(path string) error {
	document, err := r.OpenAPI()
	r.Mount(path, methods{http.MethodGet: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		write(w, http.StatusOK, document)
	})})
	return err
}

func (r *Router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	// The mux would redirect, which a program that doesn't follow takes for success, and one that does for another route.
	if strings.Contains(req.URL.Path, "//") && hasEmptyPart(req.URL.EscapedPath()) {
		requests.Add(req.Context(), 1, unmatched)
		problem.Invalid("path", "has an empty part between two slashes: is a variable in it unset?").Write(w)
		return
	}
	r.mux.ServeHTTP(w, req)
}

func hasEmptyPart(path string) bool {
	return strings.HasPrefix(strings.TrimLeft(path, "/"), Prefix[1:]+"/") && strings.Contains(path, "//")
}

// NotFound answers for a path that has no route.
func NotFound(w http.ResponseWriter, req *http.Request) {
	requests.Add(req.Context(), 1, unmatched)
	problem.New(http.StatusNotFound, "There is no such route. Routes are under /v1, and /openapi.json lists them.").Write(w)
}

// methods serves one path. The mux could choose by method too, but would refuse in plain text.
type methods map[string]http.Handler

func (m methods) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	method := req.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	handler := m[method]
	if handler != nil {
		handler.ServeHTTP(w, req)
		return
	}
	requests.Add(req.Context(), 1, unmatched)
	allowed := strings.Join(slices.Sorted(maps.Keys(m)), ", ")
	w.Header().Set("Allow", allowed)
	problem.New(http.StatusMethodNotAllowed, "This path takes only %s.", allowed).Write(w)
}

// Group is a section of the API's reference.
type Group struct {
	router *Router
	tag    string
}

// Group starts a section.
func (r *Router) Group(tag, doc string) Group {
	r.document.Tags = append(r.document.Tags, &huma.Tag{Name: tag, Description: doc})
	return Group{r, tag}
}

// endpoint is a Route being served.
type endpoint struct {
	Route
	router       *Router
	method, path string
	keyType      catalog.KeyType
	run          func(context.Context, *Call) ([]byte, error)
	current      func(*Call, []byte) (bool, error)
	query        query
	operation    *huma.Operation
	// item is the type of the answer's item, and tagged is set if that has an ETag.
	item   reflect.Type
	tagged bool
	isList bool
	// action is empty for a route that writes no audit entry.
	action string
	// object reads what If-Match is compared with. It is nil for a route that ignores the header.
	object *endpoint
	// labels is indexed by the first digit of the status.
	labels [6]metric.MeasurementOption
}

func (g Group) add(route Route, answer reflect.Type, run func(context.Context, *Call) ([]byte, error)) *endpoint {
	r := g.router
	method, path, _ := strings.Cut(route.Pattern, " ")
	e := &endpoint{Route: route, router: r, method: method, path: Prefix + path, keyType: auth.KeyTypeOf(route.Permission), run: run}
	if e.keyType == "" && (route.AdmitAnyone == nil || method != http.MethodGet) {
		panic("the route " + route.Pattern + " has no known permission")
	}
	if answer == reflect.TypeFor[None]() {
		e.Status, answer = http.StatusNoContent, nil
	}
	e.Status = cmp.Or(e.Status, http.StatusOK)
	e.MaxBody = cmp.Or(e.MaxBody, record.MaxRecordBytes)
	for class := range e.labels {
		e.labels[class] = telemetry.Labels("route", method+" "+e.path, "status", strconv.Itoa(class)+"xx")
	}
	e.action = e.auditAction()
	e.isList = hasField(answer, "Items")
	e.describe(g.tag, answer)

	if r.paths[e.path] == nil {
		r.paths[e.path] = methods{}
		r.mux.Handle(e.path, r.paths[e.path])
	}
	r.paths[e.path][method] = e
	e.item = itemType(answer)
	r.endpoints = append(r.endpoints, e)
	r.linkObjects()
	return e
}

func (e *endpoint) hasBody() bool { return e.method != http.MethodGet && e.method != http.MethodDelete }

func (e *endpoint) takesIdempotencyKey() bool {
	return e.method == http.MethodPost && e.keyType != catalog.KeyIngest
}

func (r *Router) idempotency() idempotency.Store {
	return idempotency.Store{Broker: r.cfg.Broker, Box: r.cfg.Catalog.Box, Now: r.cfg.Now}
}
