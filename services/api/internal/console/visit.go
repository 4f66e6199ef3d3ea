package console

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
)

const (
	maxForm = 1 << 20
	// maxUpload leaves room around the largest file that the API takes.
	maxUpload = 17 << 20
	// brokerWait bounds a request's own calls to the broker. The API's calls have their own limits.
	brokerWait = 30 * time.Second
)

// visit is one request. What it exports is there for templates.
type visit struct {
	*Console
	identity
	form.Form
	ctx context.Context
	w   http.ResponseWriter
	req *http.Request
	// answered holds the headers of the API's latest answer.
	answered http.Header
	isList   bool
}

func (c *Console) serve(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		ctx, cancel := context.WithTimeout(req.Context(), brokerWait)
		defer cancel()
		v := &visit{Console: c, ctx: ctx, w: w, req: req, Form: form.Form{Values: url.Values{}}}
		err := v.admit(r)
		if errors.Is(err, errSignedOut) && req.Method != http.MethodPost {
			err = v.redirect("/sign-in?"+url.Values{"next": {req.URL.RequestURI()}}.Encode(), "")
		} else if err == nil {
			err = r.handle(v)
			if err != nil && r.form != nil {
				v.Refuse(v.explain(err))
				err = r.form(v)
			}
		}
		if err != nil {
			v.showError(err)
		}
	}
}

var (
	errSignedOut = problem.New(http.StatusUnauthorized, "Your session has ended, so nothing was changed. Sign in again.")
	errCrossSite = problem.Forbidden("This form was sent from another site, so nothing was changed.")
	errStaleForm = problem.Forbidden(
		"This form was opened in another workspace or browser, so nothing was changed. Load its page again, with cookies allowed.",
	)
)

// admit makes every check that comes before a handler. A stranger's body is read only on the public routes.
func (v *visit) admit(r route) error {
	if v.framed() {
		v.allowFraming()
	}
	if v.origins.Check(v.req) != nil {
		return errCrossSite
	}
	if err := v.identify(); err != nil {
		return err
	}
	switch {
	case v.Principal != nil:
	case v.req.URL.Path == signOutPath:
		// The form's token was the ended session's, and there is nothing left for it to protect.
		return nil
	case r.public:
	case v.cameByPortal():
		return errPortalEnded
	default:
		return errSignedOut
	}
	if r.operation != "" {
		if err := v.Principal.Require(v.permission(r.operation)); err != nil {
			return err
		}
	}
	if v.req.Method != http.MethodPost {
		return nil
	}
	if err := v.readForm(cmp.Or(r.maxBody, maxForm)); err != nil {
		return err
	}
	// A form for signing in may have been loaded before another tab signed in.
	if !v.sentToken(v.FormToken()) && (!r.public || !v.sentToken(v.tokenIn(""))) {
		return errStaleForm
	}
	return nil
}

func (v *visit) readForm(limit int64) error {
	v.req.Body = http.MaxBytesReader(v.w, v.req.Body, limit)
	err := v.req.ParseForm()
	if err == nil {
		// All of an upload stays in memory, since the file system may be read-only.
		err = v.req.ParseMultipartForm(limit)
	}
	tooLarge := (*http.MaxBytesError)(nil)
	if errors.As(err, &tooLarge) {
		return problem.New(http.StatusRequestEntityTooLarge, "The form is past the limit of %d MiB.", limit>>20)
	}
	if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return problem.New(http.StatusBadRequest, "The form could not be read.")
	}
	sent := v.req.PostForm
	v.Form = form.Form{Values: sent, Posted: true, IdempotencyKey: sent.Get("once"), IfMatch: sent.Get("etag")}
	return nil
}

// explain logs what is our fault. The route stands in for the path, which may hold an invitation.
func (v *visit) explain(err error) *problem.Problem {
	p, ours := problem.From(err)
	if ours && v.req.Context().Err() == nil {
		v.cfg.Logger.Warn("a console page failed", "route", v.req.Pattern, "error", err)
	}
	return p
}

func (v *visit) showError(err error) {
	p := v.explain(err)
	v.Form = form.Form{Status: p.Status}
	if errors.Is(err, errPortalEnded) {
		err = v.renderBare("visit-ended", p.Detail, v.req.Method == http.MethodPost)
	} else {
		err = v.render("error", p.Title, p)
	}
	if err != nil {
		v.explain(err).Write(v.w)
	}
}

// redirect ends a form, so that a reload sends nothing again. The next page shows the notice.
func (v *visit) redirect(path, notice string) error {
	if notice != "" {
		v.setNotice(notice)
	}
	http.Redirect(v.w, v.req, path, http.StatusSeeOther)
	return nil
}

// Origin is where programs reach the API.
func (v *visit) Origin() string { return cmp.Or(v.cfg.PublicURL, v.cfg.Proxies.Origin(v.req)) }

func (v *visit) id() string { return v.req.PathValue("id") }

// Query is a parameter of the page's URL.
func (v *visit) Query(name string) string { return strings.TrimSpace(v.req.URL.Query().Get(name)) }

// With is the page's query with one parameter changed, starting from the first page of its list.
func (v *visit) With(name, value string) string {
	query := v.req.URL.Query()
	query.Del("cursor")
	query.Set(name, value)
	maps.DeleteFunc(query, func(name string, _ []string) bool { return query.Get(name) == "" })
	return "?" + query.Encode()
}

// pager leads through a list.
type pager struct{ Newest, Older string }

// Pager makes the links under a list.
func (v *visit) Pager(meta model.Meta) (links pager) {
	if v.Posted {
		// The URL is a form's target, which may be no page.
		return links
	}
	if v.Query("cursor") != "" {
		links.Newest = v.With("cursor", "")
	}
	if meta.NextCursor != nil {
		links.Older = v.With("cursor", *meta.NextCursor)
	}
	return links
}
