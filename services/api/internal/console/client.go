package console

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	pageSize = "25"
	// A double click finds its first request still running, and waits for that one's answer.
	runningPolls, runningPoll = 50, 200 * time.Millisecond
)

func (v *visit) permission(operation string) string {
	permission, _ := v.operations[operation].Extensions[rest.ExtensionPermission].(string)
	return permission
}

// May reports whether the API would let the principal use an operation.
func (v *visit) May(operation string) bool { return v.Principal.Can(v.permission(operation)) }

// call runs an operation of the API as the principal. in is nil, a query or a body, and args fill the path in order.
// A refusal is returned as its *problem.Problem.
func call[Out any](v *visit, operation string, in any, args ...string) (out Out, err error) {
	answer, err := v.exchange(operation, in, args)
	for polls := 0; err == nil && answer.stillRunning() && polls < runningPolls && broker.Sleep(v.ctx, runningPoll); polls++ {
		answer, err = v.exchange(operation, in, args)
	}
	switch {
	case err != nil || answer.status == http.StatusNoContent:
		return out, err
	case answer.status >= http.StatusBadRequest:
		refusal := new(problem.Problem)
		return out, cmp.Or(json.Unmarshal(answer.Bytes(), refusal), error(refusal))
	case answer.status >= http.StatusMultipleChoices:
		// The mux redirects a path whose argument is "." or "..".
		return out, problem.NotFound("object")
	}
	if json.Unmarshal(answer.Bytes(), &out, lenient) != nil {
		// The decoder's own error might quote a secret.
		return out, fmt.Errorf("the answer of %s is unreadable", operation)
	}
	return out, nil
}

// lenient reads whatever a publisher may have put in a payload.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// do is call for an answer that isn't needed.
func (v *visit) do(operation string, in any, args ...string) error {
	_, err := call[struct{}](v, operation, in, args...)
	return err
}

// one gets a single object.
func one[Item any](v *visit, operation string, args ...string) (Item, error) {
	answer, err := call[model.One[Item]](v, operation, nil, args...)
	return answer.Item, err
}

// oneToChange is one for a form that goes on to change the object, which must not change in between.
func oneToChange[Item any](v *visit, operation string, args ...string) (Item, error) {
	item, err := one[Item](v, operation, args...)
	v.IfMatch = v.answered.Get("ETag")
	return item, err
}

// list gets the page that the URL's cursor names.
func list[Item any](v *visit, operation string, filters url.Values, args ...string) (model.List[Item], error) {
	return listAs[model.List[Item]](v, operation, filters, args...)
}

// listAs is list for a page that holds more than its items. A cursor that is no good gives the first page.
func listAs[Page any](v *visit, operation string, filters url.Values, args ...string) (Page, error) {
	query := url.Values{"limit": {pageSize}, "cursor": {v.Query("cursor")}}
	maps.Copy(query, filters)
	page, err := call[Page](v, operation, query, args...)
	refusal, ok := errors.AsType[*problem.Problem](err)
	if ok && len(refusal.Fields) == 1 && refusal.Fields[0].Name == "cursor" {
		v.Refuse(
			problem.New(http.StatusBadRequest, "The link to that page of the list is damaged or out of date, so this is its first page."),
		)
		query.Del("cursor")
		return call[Page](v, operation, query, args...)
	}
	return page, err
}

// all gets every page. It is for lists that only add to a page, so one that the principal may not read is empty.
func all[Item any](v *visit, operation string, args ...string) ([]Item, error) {
	if !v.May(operation) {
		return nil, nil
	}
	return allMatching[Item](v, operation, url.Values{}, args...)
}

// allMatching adds its own parameters to the query.
func allMatching[Item any](v *visit, operation string, query url.Values, args ...string) (items []Item, err error) {
	// A list that is always short has no pages.
	if slices.ContainsFunc(v.operations[operation].Parameters, func(p *huma.Param) bool { return p.Name == "limit" }) {
		query.Set("limit", "100")
	}
	for {
		page, err := call[model.List[Item]](v, operation, query, args...)
		items = append(items, page.Items...)
		if err != nil || page.Meta.NextCursor == nil {
			return items, err
		}
		query.Set("cursor", *page.Meta.NextCursor)
	}
}

// patch sends the difference as a merge patch, in which whatever was cleared is null.
func patch[In any](v *visit, operation string, before, after In, args ...string) error {
	old, oldErr := model.Encode(before)
	changed, changedErr := model.Encode(after)
	difference, err := jsonpatch.CreateMergePatch(old, changed)
	err = cmp.Or(oldErr, changedErr, err)
	if err != nil {
		return err
	}
	return v.do(operation, jsontext.Value(difference), args...)
}

// download passes an operation's CSV on as it comes, since it may be gigabytes.
func (v *visit) download(operation string, filters url.Values, args ...string) error {
	req, err := v.request(operation, filters, args)
	err = cmp.Or(err, v.Faults.Err())
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "text/csv")
	v.cfg.API.ServeHTTP(v.w, req)
	return nil
}

// ExportPath is where the page's list downloads from.
func (v *visit) ExportPath() string { return v.req.URL.Path + "/export?" + v.req.URL.Query().Encode() }

func (v *visit) exchange(operation string, in any, args []string) (*recorder, error) {
	req, err := v.request(operation, in, args)
	if err != nil {
		return nil, err
	}
	answer := &recorder{header: http.Header{}, status: http.StatusOK}
	v.cfg.API.ServeHTTP(answer, req)
	v.answered = answer.header
	return answer, nil
}

func (v *visit) request(operation string, in any, args []string) (*http.Request, error) {
	op := v.operations[operation]
	segments := strings.Split(op.Path, "/")
	for i, segment := range segments {
		if strings.HasPrefix(segment, "{") {
			segments[i] = url.PathEscape(args[0])
			args = args[1:]
		}
	}
	target := strings.Join(segments, "/")
	var body []byte
	var err error
	switch in := in.(type) {
	case nil:
	case url.Values:
		target += "?" + in.Encode()
	default:
		body, err = model.Encode(in)
		if err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(auth.WithPrincipal(v.req.Context(), v.Principal), op.Method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// An invitation link starts with the origin that the browser used, and an audit entry has the browser's address.
	req.Host, req.RemoteAddr, req.TLS = v.req.Host, v.req.RemoteAddr, v.req.TLS
	req.Header.Set("X-Forwarded-Proto", v.req.Header.Get("X-Forwarded-Proto"))
	req.Header["X-Forwarded-For"] = v.req.Header.Values("X-Forwarded-For")
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", v.IdempotencyKey)
	if v.IfMatch != "" {
		req.Header.Set("If-Match", v.IfMatch)
	}
	return req, nil
}

// recorder keeps the API's answer.
type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }

func (r *recorder) stillRunning() bool {
	return r.status == http.StatusConflict && r.header.Get("Retry-After") != ""
}

func hasStatus(err error, status int) bool {
	var refusal *problem.Problem
	return errors.As(err, &refusal) && refusal.Status == status
}
