package console

import (
	"html/template"
	"slices"
	"strings"
)

// field is a control of a form. A template starts one with Field and pipes it through the functions below.
type field struct {
	Name, Label, Hint, Type, Placeholder, Autocomplete string
	Required                                           bool
	// InputMode chooses a phone's keyboard.
	InputMode string
	// Focus is set on the first field that has a fault.
	Focus   bool
	Values  []string
	Options []option
	Faults  []string
}

type option struct{ Value, Label, Hint string }

// Field starts a control, with what was typed in it.
func (f *form) Field(name, label string) field {
	first := f.refusal != nil && len(f.unplaced) == len(f.refusal.Fields)
	faults := f.place(name)
	return field{
		Name: name, Label: label, Type: "text", Autocomplete: "off", Values: f.values[name], Faults: faults, Focus: first && len(faults) > 0,
	}
}

// Value never sends a password or a key back.
func (f field) Value() string {
	if f.Type == "password" {
		return ""
	}
	return strings.Join(f.Values, "\n")
}

// Has reports whether an option is chosen.
func (f field) Has(value string) bool { return slices.Contains(f.Values, value) }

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

var controlFuncs = template.FuncMap{
	"hint":         func(text string, f field) field { f.Hint = text; return f },
	"kind":         func(kind string, f field) field { f.Type = kind; return f },
	"example":      func(text string, f field) field { f.Placeholder = text; return f },
	"autocomplete": func(what string, f field) field { f.Autocomplete = what; return f },
	// A browser would refuse to send a form with a bad type="number" in it, even one that is hidden, and not say why.
	"numeric":  func(f field) field { f.InputMode = "decimal"; return f },
	"required": func(f field) field { f.Required = true; return f },
	"options":  func(more []option, f field) field { f.Options = append(f.Options, more...); return f },
	// others adds an option for each value that has none, so that a form never drops what it doesn't know.
	"others": func(f field) field {
		for _, value := range f.Values {
			if !slices.ContainsFunc(f.Options, func(o option) bool { return o.Value == value }) {
				f.Options = append(f.Options, option{Value: value, Label: value})
			}
		}
		return f
	},
	"option": func(value, label string, f field) field {
		f.Options = append(f.Options, option{Value: value, Label: label})
		return f
	},
	"explained": func(value, label, hint string, f field) field {
		f.Options = append(f.Options, option{value, label, hint})
		return f
	},
	"tone":        func(tone string, a action) action { a.Tone = tone; return a },
	"ifUnchanged": func(etag string, a action) action { a.ETag = etag; return a },
	"confirm":     func(question, warning string, a action) action { a.Question, a.Warning = question, warning; return a },
}
