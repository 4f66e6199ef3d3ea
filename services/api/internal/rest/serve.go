package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/idempotency"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

const (
	mediaJSON         = "application/json"
	idempotencyHeader = "Idempotency-Key"
	maxIdempotencyKey = 255
	writeTimeout      = 30 * time.Second
)

// Every answer shares these values of headers.
var noStore, isJSON, noSniff = []string{"no-store"}, []string{mediaJSON}, []string{"nosniff"}

// errUnreadableAnswer stands in for a decoder's error, which might quote a secret.
var errUnreadableAnswer = errors.New("a stored answer is unreadable")

func (e *endpoint) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	answer, err := e.answer(w, req)
	// The time to write starts now, however long the work took. A caller in this process has no deadline to set.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	status := e.Status
	switch {
	case hasStreamed(w):
		if err != nil {
			// A clean end would pass a part off as the whole.
			panic(http.ErrAbortHandler)
		}
	case err == nil:
		if e.tagged {
			w.Header().Set("ETag", etagOf(answer))
		}
		write(w, status, answer)
	default:
		p, ours := problem.From(err)
		if ours && req.Context().Err() == nil {
			e.router.outageLog.Do(func() { e.router.cfg.Logger.Warn("a request failed", "route", e.Pattern, "error", err) })
		}
		p.Write(w)
		status = p.Status
	}
	requests.Add(req.Context(), 1, e.labels[status/100])
}

func write(w http.ResponseWriter, status int, body []byte) {
	header := w.Header()
	header["Cache-Control"] = noStore
	if body != nil {
		header["Content-Type"], header["X-Content-Type-Options"] = isJSON, noSniff
		header["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // The caller has gone.
}

func (e *endpoint) answer(w http.ResponseWriter, req *http.Request) (answer []byte, err error) {
	defer func() {
		cause := recover()
		if cause != nil {
			e.router.cfg.Logger.Error("a request panicked", "route", e.Pattern, "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = problem.New(http.StatusInternalServerError, "Chainbell hit a bug. The operator's log has the details.")
		}
	}()
	if e.AdmitAnyone != nil {
		w.Header().Set("Access-Control-Allow-Origin", "*")
	}
	principal, err := e.admit(req)
	if err != nil {
		return nil, err
	}
	if err := e.checkQuery(req); err != nil {
		return nil, err
	}
	call := &Call{Principal: principal, Request: req, schemas: e.router.schemas, response: w, streams: e.Streams}
	if e.hasBody() {
		budget := &e.router.tenantBodies
		if e.keyType == catalog.KeyIngest {
			budget = &e.router.ingestBodies
		}
		loan := budget.Loan()
		defer loan.Return()
		call.Body, err = readBody(req, e.MaxBody, &loan)
		if err != nil {
			return nil, err
		}
	}
	ctx := req.Context()
	call.Now = e.router.cfg.Now().UTC()
	if e.keyType == catalog.KeyIngest {
		return e.runAudited(ctx, call)
	}

	if err := e.catchUp(ctx, principal); err != nil {
		return nil, err
	}
	if e.method != http.MethodGet && e.keyType != catalog.KeyRPC {
		// A change of several steps is finished even if the caller hangs up. Each step has its own time limit.
		ctx = context.WithoutCancel(ctx)
	}
	key := req.Header.Get(idempotencyHeader)
	if key != "" && e.takesIdempotencyKey() {
		return e.runOnce(context.WithoutCancel(ctx), w, call, key)
	}
	return e.runIfMatch(ctx, call, idempotency.NewOperation(call.Now))
}

// admit runs before the body is read, so a stranger costs no memory.
func (e *endpoint) admit(req *http.Request) (*auth.Principal, error) {
	if e.AdmitAnyone != nil {
		return &auth.Principal{}, e.AdmitAnyone(req)
	}
	cfg := &e.router.cfg
	principal := auth.FromContext(req.Context())
	if principal == nil {
		var err error
		keys := auth.Keys{Catalog: cfg.Catalog, Now: cfg.Now}
		principal, err = keys.Authenticate(req.Context(), req.Header.Get(auth.Header), cfg.Proxies.Source(req))
		if err != nil {
			return nil, err
		}
		if err := e.router.limiter.Allow(principal.Key, cfg.Now()); err != nil {
			return nil, err
		}
	}
	if err := principal.Require(e.Permission); err != nil {
		return nil, err
	}
	if e.Gate != nil {
		return principal, e.Gate(req.Context())
	}
	return principal, nil
}

// catchUp makes this replica agree with what any other has answered.
func (e *endpoint) catchUp(ctx context.Context, principal *auth.Principal) error {
	c := e.router.cfg.Catalog
	if err := c.Sync(ctx); err != nil {
		return err
	}
	if e.keyType != catalog.KeyAPI {
		return nil
	}
	// A member's project is the member's choice, so it is checked here for every route.
	project := c.Projects.Get(principal.ProjectID)
	if project == nil || project.WorkspaceID != principal.WorkspaceID {
		return problem.NotFound("project")
	}
	return nil
}

func (e *endpoint) runOnce(ctx context.Context, w http.ResponseWriter, call *Call, key string) ([]byte, error) {
	if len(key) > maxIdempotencyKey {
		return nil, problem.Invalid(idempotencyHeader, "is past the limit of %d bytes", maxIdempotencyKey)
	}
	tenant := call.WorkspaceID
	if e.keyType == catalog.KeyAPI {
		tenant = call.ProjectID
	}
	request := idempotency.Request{
		Name: strings.Join([]string{tenant, key, call.Request.URL.Path}, "\n"),
		Body: call.Body,
		Run: func(ctx context.Context, operation idempotency.Operation) ([]byte, error) {
			return e.runIfMatch(ctx, call, operation)
		},
	}
	if e.current != nil {
		request.Current = func(stored []byte) (bool, error) { return e.current(call, stored) }
	}
	answer, replayed, err := e.router.idempotency().Do(ctx, request)
	if replayed {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	return answer, err
}
