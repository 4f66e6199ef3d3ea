package console

import "html/template"

// action is a form that is only a button.
type action struct {
	Page              *visit
	Allowed           bool
	Path, Label, Tone string
	// Question and Warning, if set, are shown first, in a popover.
	Question, Warning string
	// ETag, if set, has the API refuse the action if the object is no longer as the page showed it.
	ETag string
}

// Action starts a button, which is shown only if the principal may use the operation.
func (v *visit) Action(operation, path, label string) action {
	return action{Page: v, Allowed: v.May(operation), Path: path, Label: label}
}

var actionFuncs = template.FuncMap{
	"tone":        func(tone string, a action) action { a.Tone = tone; return a },
	"ifUnchanged": func(etag string, a action) action { a.ETag = etag; return a },
	"confirm":     func(question, warning string, a action) action { a.Question, a.Warning = question, warning; return a },
}
