package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/family"
)

//go:embed templates assets
var files embed.FS

// assetVersion is in the assets' paths, so that a browser may keep them for good.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "assets/*") // Neither the pattern nor an embedded file can fail.
	for _, name := range names {
		data, _ := files.ReadFile(name)
		sum.Write(data)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
})

func serveAsset(w http.ResponseWriter, req *http.Request) {
	name := req.PathValue("name")
	data, err := files.ReadFile("assets/" + name)
	if err != nil {
		rest.NotFound(w, req)
		return
	}
	// During an upgrade, a page may come from a replica of another version.
	if req.PathValue("version") == assetVersion() {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeContent(w, req, name, time.Time{}, bytes.NewReader(data))
}

// parseTemplates gives each page a set of its own, with the shared templates in it.
func parseTemplates(now func() time.Time) (map[string]*template.Template, error) {
	shared, err := template.New("").Funcs(form.Funcs).Funcs(actionFuncs).Funcs(formatFuncs).Funcs(template.FuncMap{
		"asset":    func(name string) string { return "/assets/" + assetVersion() + "/" + name },
		"relative": func(t time.Time) string { return format.Relative(t, now()) },
		"past":     func(t time.Time) bool { return !t.After(now()) },
	}).ParseFS(files, "templates/shared/*.html")
	if err != nil {
		return nil, err
	}
	names, err := fs.Glob(files, "templates/*.html")
	if err != nil {
		return nil, err
	}
	pages := map[string]*template.Template{}
	for _, name := range names {
		set, err := shared.Clone()
		if err != nil {
			return nil, err
		}
		pages[strings.TrimSuffix(path.Base(name), ".html")], err = set.ParseFS(files, name)
		if err != nil {
			return nil, err
		}
	}
	return pages, nil
}

// page is what a template is given.
type page struct {
	*visit
	Title string
	Data  any
	// Content is the page's own template, rendered, for the layout to put in place.
	Content template.HTML
}

// render shows a page, inside the navigation if anyone is signed in.
func (v *visit) render(name, title string, data any) error {
	if v.Principal == nil {
		return v.renderBare(name, title, data)
	}
	return v.renderIn("shell", name, page{visit: v, Title: title, Data: data})
}

func (v *visit) renderBare(name, title string, data any) error {
	return v.renderIn("bare", name, page{visit: v, Title: title, Data: data})
}

func (v *visit) renderIn(layout, name string, p page) error {
	var content, whole bytes.Buffer
	err := v.templates[name].ExecuteTemplate(&content, name+".html", p)
	if err == nil {
		p.Content = template.HTML(content.String())
		err = v.templates[name].ExecuteTemplate(&whole, layout, p)
	}
	if err != nil {
		v.cfg.Logger.Error("a console page could not be rendered", "page", name, "error", err)
		return problem.New(http.StatusInternalServerError, "Chainbell hit a bug. The operator's log has the details.")
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(cmp.Or(v.Status, http.StatusOK))
	_, _ = whole.WriteTo(v.w) // The browser has gone.
	return nil
}

// revealed is the page that shows a secret. It is the answer to the form itself, so the secret is in no URL or cookie.
type revealed struct {
	Advice  string
	Secrets []form.Option
	Next    string
}

var formatFuncs = template.FuncMap{
	"exact":      func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	"iso":        func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") },
	"number":     func(n int) string { return format.Grouped(strconv.Itoa(n)) },
	"height":     func(n uint64) string { return format.Grouped(strconv.FormatUint(n, 10)) },
	"quantity":   format.Quantity,
	"took":       func(ms int64) string { return format.Duration(float64(ms)) },
	"segment":    url.PathEscape,
	"emailParts": format.EmailParts,
	"join":       strings.Join,
	"lower":      strings.ToLower,
	"short":      format.Short,
	"warning":    form.DescribeWarning,
	"capital":    format.Capital,
	"sentence":   form.Sentence,
	"plural":     format.Plural,
	"coloured":   format.Coloured,
	"reply":      reply,
	"isQueueURL": isQueueURL,
	"trigger":    describeTrigger,
	"disabled":   describeDisabled,
	"assets":     assetLimits,
	"unsent":     unsent,
	"indexed":    func(name string) bool { return slices.Contains(family.Names(), name) },
	"outbound":   isOutbound,
	"policy":     describePolicy,
}
