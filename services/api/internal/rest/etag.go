package rest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/api/internal/idempotency"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// An object that can be both read and patched has an ETag, which is a hash of its item as GET shows it. Every change
// to the object, or to something under its path, honours If-Match. No route has to ask for either.

const ifMatchHeader = "If-Match"

// linkObjects tells each route which object it is about. It runs again as each route is added, so their order is free.
func (r *Router) linkObjects() {
	for _, reader := range r.endpoints {
		if reader.method != http.MethodGet || r.paths[reader.path][http.MethodPatch] == nil {
			continue
		}
		for _, e := range r.endpoints {
			if !e.tagged && e.item != nil && e.item == reader.item {
				e.tagged = true
				e.describeETag()
			}
			// The paths under a project or a workspace hold objects of their own.
			isAction := strings.HasPrefix(e.path, reader.path+"/") && e.keyType == catalog.KeyAPI ||
				strings.HasPrefix(e.path, reader.path+"/actions/")
			if e.object == nil && e.method != http.MethodGet && (e.path == reader.path || isAction) {
				e.object = reader
				e.describeIfMatch()
			}
		}
	}
}

// itemType is the type of an answer's item, or nil if it has none.
func itemType(answer reflect.Type) reflect.Type {
	if !hasField(answer, "Item") {
		return nil
	}
	field, _ := answer.FieldByName("Item")
	return field.Type
}

func hasField(answer reflect.Type, name string) bool {
	if answer == nil || answer.Kind() != reflect.Struct {
		return false
	}
	_, found := answer.FieldByName(name)
	return found
}

func (e *endpoint) describeETag() {
	for status, response := range e.operation.Responses {
		if status != "default" {
			response.Headers = map[string]*huma.Param{
				"ETag": {Description: "The object's version, for If-Match.", Schema: &huma.Schema{Type: huma.TypeString}},
			}
		}
	}
}

func (e *endpoint) describeIfMatch() {
	e.operation.Parameters = append(e.operation.Parameters, &huma.Param{
		Name:   ifMatchHeader,
		In:     "header",
		Schema: &huma.Schema{Type: huma.TypeString},
		Description: "The ETag of " + strings.TrimPrefix(
			e.object.path,
			Prefix,
		) + ". If that has changed since, the answer is 412 and nothing is done.",
	})
}

// itemOf leaves out whatever stands beside an answer's item, such as a secret or warnings.
func itemOf(answer []byte) jsontext.Value {
	var parts struct {
		Item jsontext.Value `json:"item"`
	}
	_ = json.Unmarshal(answer, &parts) // This package encoded it.
	return parts.Item
}

func etagOf(answer []byte) string {
	sum := sha256.Sum256(itemOf(answer))
	return `"` + hex.EncodeToString(sum[:16]) + `"`
}

// matches accepts a weak tag too, because a proxy that compresses an answer weakens its ETag.
func matches(ifMatch []string, etag string) bool {
	return slices.ContainsFunc(strings.Split(strings.Join(ifMatch, ","), ","), func(given string) bool {
		given = strings.TrimPrefix(strings.TrimSpace(given), "W/")
		return given == "*" || strings.Trim(given, `"`) == strings.Trim(etag, `"`)
	})
}

// runIfMatch is run behind the request's If-Match.
func (e *endpoint) runIfMatch(ctx context.Context, call *Call, operation idempotency.Operation) ([]byte, error) {
	call.Operation = operation
	ifMatch := call.Request.Header.Values(ifMatchHeader)
	// A resumed operation passed the check in its first try, and may have changed the object itself.
	if e.object == nil || len(ifMatch) == 0 || operation.Resumed {
		return e.runAudited(ctx, call)
	}
	call.checkMatch = func() error {
		if err := e.router.cfg.Catalog.Sync(ctx); err != nil {
			return err
		}
		current, err := e.object.run(ctx, call)
		if err == nil && !matches(ifMatch, etagOf(current)) {
			return problem.New(
				http.StatusPreconditionFailed,
				"It has changed since it was read, so nothing was done. Read it again, and see whether you still want this.",
			)
		}
		return err
	}
	if err := call.checkMatch(); err != nil {
		return nil, err
	}
	return e.runAudited(ctx, call)
}

// CheckMatch checks If-Match once more, and reads the audit entry's before afresh. A handler calls it between the read
// and the write of a compare-and-set. So of two requests with one ETag only the first changes anything, and an entry
// shows just what its own change replaced. Patch.Apply does so by itself.
func (c *Call) CheckMatch() error {
	for _, step := range []func() error{c.checkMatch, c.readBefore} {
		if step == nil {
			continue
		}
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
