// Package rest turns typed handlers into routes: it admits the caller, reads and checks the request, applies the
// Idempotency-Key, and describes it all in OpenAPI.
//
// Schemas, validation and the document are huma's. Its request loop is not used, because a merge patch is valid or not
// only once merged, published JSON must keep its bytes, and ingest can't afford a second parse. That loop also reads a
// body outside any shared budget of memory, and its errors quote the input, which may hold a secret.
package rest

import (
	"context"
	"net/http"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/idempotency"
	"github.com/chainbell/chainbell/services/api/internal/model"
)

// Route declares an operation.
type Route struct {
	// Pattern is the method and the path under /v1, such as "GET /channels/{id}".
	Pattern string
	// Permission is what the caller must hold, and so also fixes the type of key. Only AdmitAnyone does without one.
	Permission string
	// AdmitAnyone makes a GET public: it takes no key, and any web page may read it. The function may still refuse a request.
	AdmitAnyone func(*http.Request) error
	// ID names the operation in generated clients.
	ID  string
	Doc string
	// Status is that of success; 0 means 200, or 204 if the answer is None.
	Status int
	// MaxBody is in bytes; 0 means the limit of one record.
	MaxBody int
	// ReadOnly lists members that a body may hold to no effect, so that a fetched object can be sent back.
	ReadOnly []string
	// AlsoAccepts is a second media type of the body, which is described as text.
	AlsoAccepts string
	// Streams is the media type of an answer that the handler writes to Call.Stream, in the place of any other.
	Streams string
	// Action is the route's name in the audit log, where the one that follows from ID won't do.
	Action string
	// Traffic keeps a route out of the audit log. It is for those that carry a chain's or a platform's data.
	Traffic bool
	// Gate may delay or refuse an admitted request before its body is read.
	Gate func(context.Context) error
}

// None is an input or an answer with nothing in it.
type None struct{}

// Verbatim is an answer that encodes itself, because an encoder would respell the published JSON inside it.
type Verbatim interface {
	Verbatim() ([]byte, error)
}

// Call is an admitted request.
type Call struct {
	*auth.Principal
	Request *http.Request
	Body    []byte
	Now     time.Time
	// Operation is set for every request outside ingest.
	Operation idempotency.Operation
	// Change is for the handler to fill in, if the audit entry would otherwise lack something.
	Change Change

	schemas    *schemas
	checkMatch func() error
	readBefore func() error
	response   http.ResponseWriter
	streams    string
}

// Path returns a parameter of the path.
func (c *Call) Path(name string) string { return c.Request.PathValue(name) }

// Handler does a route's work. In is the query of a GET, and otherwise the body.
type Handler[In, Out any] func(context.Context, *Call, In) (Out, error)

// Handle adds a route.
func Handle[In, Out any](g Group, route Route, handler Handler[In, Out]) {
	handle(g, route, handler)
}

// HandleSecret adds a POST whose answer holds a secret. The answer is replayed only while current says that the secret
// still works; current also refuses a caller who could not make it now.
func HandleSecret[In, Out any](g Group, route Route, handler Handler[In, Out], current func(*Call, Out) (bool, error)) {
	handle(g, route, handler).current = func(call *Call, stored []byte) (bool, error) {
		var answer Out
		if err := json.Unmarshal(stored, &answer); err != nil {
			return false, errUnreadableAnswer
		}
		return current(call, answer)
	}
}

// HandlePatch adds a PATCH of the Item in Out, whose settable part is In. The rest of the Item is read-only.
func HandlePatch[In, Out any](g Group, route Route, handler Handler[Patch[In], Out]) {
	schemas := g.router.schemas
	settable := reflect.TypeFor[In]()
	readOnly := schemas.onlyIn(itemType(reflect.TypeFor[Out]()), settable)
	e := add(g, route, func(ctx context.Context, call *Call) (answer Out, err error) {
		patch, err := newPatch[In](call, readOnly)
		if err != nil {
			return answer, err
		}
		return handler(ctx, call, patch)
	})
	e.accept(schemas.patchOf(schemas.of(settable)), true, "application/merge-patch+json", mediaJSON)
}

// HandleRaw adds a route that reads Call.Body itself. Described is the body as the document shows it.
func HandleRaw[Described, Out any](g Group, route Route, handler func(context.Context, *Call) (Out, error)) {
	add(g, route, handler).accept(g.router.schemas.of(reflect.TypeFor[Described]()), true, mediaJSON)
}

func handle[In, Out any](g Group, route Route, handler Handler[In, Out]) *endpoint {
	var bind func(*Call, any) error
	e := add(g, route, func(ctx context.Context, call *Call) (answer Out, err error) {
		var in In
		if err := bind(call, &in); err != nil {
			return answer, err
		}
		return handler(ctx, call, in)
	})
	schemas := g.router.schemas
	input := reflect.TypeFor[In]()
	if !e.hasBody() {
		query := schemas.queryOf(input)
		e.operation.Parameters = append(e.operation.Parameters, query.parameters()...)
		bind, e.query = query.bind, query
		return e
	}
	if input != reflect.TypeFor[None]() {
		schema := schemas.of(input)
		e.accept(schema, len(schemas.resolve(schema).Required) > 0, mediaJSON)
	}
	bind = func(call *Call, into any) error {
		body, err := object(call.Body, route.ReadOnly)
		if err != nil {
			return err
		}
		return call.Decode(body, into)
	}
	return e
}

func add[Out any](g Group, route Route, handler func(context.Context, *Call) (Out, error)) *endpoint {
	return g.add(route, reflect.TypeFor[Out](), func(ctx context.Context, call *Call) ([]byte, error) {
		answer, err := handler(ctx, call)
		if err != nil {
			return nil, err
		}
		switch answer := any(answer).(type) {
		case None:
			return nil, nil
		case Verbatim:
			return answer.Verbatim()
		default:
			return model.Encode(answer)
		}
	})
}
