package console

import (
	"net/url"
	"strings"
)

// A page that is opened from a list carries the list's query in one parameter, so that its ways back lead to the same
// filters and the same page. Each tab so keeps its own place.

const listParameter = "list"

// Listing is the query of a link or a form that must be able to lead back: to the list that this page was opened
// from or, on a list, to this very page.
func (v *visit) Listing() string {
	list := v.Query(listParameter)
	if v.isList && !v.Posted {
		list = v.req.URL.Query().Encode()
	}
	if list == "" {
		return ""
	}
	return "?" + url.Values{listParameter: {list}}.Encode()
}

// ListPath is one of the project's lists, as it was left.
func (v *visit) ListPath(path string) string {
	query, _ := url.ParseQuery(v.Query(listParameter)) // What can't be read is left out.
	return strings.TrimSuffix(v.Base()+path+"?"+query.Encode(), "?")
}

// renderList is render for a page that others lead back to.
func (v *visit) renderList(name, title string, data any) error {
	v.isList = true
	return v.render(name, title, data)
}
