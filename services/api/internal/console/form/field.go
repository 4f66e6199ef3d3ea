package form

import (
	"html/template"
	"slices"
	"strings"
)

// Field is a control of a form. A template starts one with Field and pipes it through the functions below.
type Field struct {
	Name, Label, Hint, Type, Placeholder, Autocomplete string
	Required                                           bool
	// InputMode chooses a phone's keyboard.
	InputMode string
	// Focus is set on the first field that has a fault.
	Focus   bool
	Values  []string
	Options []Option
	Faults  []string
}

// Option is one choice of a field.
type Option struct{ Value, Label, Hint string }

// Field starts a control, with what was typed in it.
func (f *Form) Field(name, label string) Field {
	first := f.refusal != nil && len(f.unplaced) == len(f.refusal.Fields)
	faults := f.place(name)
	return Field{
		Name: name, Label: label, Type: "text", Autocomplete: "off", Values: f.Values[name], Faults: faults, Focus: first && len(faults) > 0,
	}
}

// Value never sends a password or a key back.
func (f Field) Value() string {
	if f.Type == "password" {
		return ""
	}
	return strings.Join(f.Values, "\n")
}

// Has reports whether an option is chosen.
func (f Field) Has(value string) bool { return slices.Contains(f.Values, value) }

// Funcs are the template functions that set a field up.
var Funcs = template.FuncMap{
	"hint":         func(text string, f Field) Field { f.Hint = text; return f },
	"kind":         func(kind string, f Field) Field { f.Type = kind; return f },
	"example":      func(text string, f Field) Field { f.Placeholder = text; return f },
	"autocomplete": func(what string, f Field) Field { f.Autocomplete = what; return f },
	// A browser would refuse to send a form with a bad type="number" in it, even one that is hidden, and not say why.
	"numeric":  func(f Field) Field { f.InputMode = "decimal"; return f },
	"required": func(f Field) Field { f.Required = true; return f },
	"options":  func(more []Option, f Field) Field { f.Options = append(f.Options, more...); return f },
	// others adds an option for each value that has none, so that a form never drops what it doesn't know.
	"others": func(f Field) Field {
		for _, value := range f.Values {
			if !slices.ContainsFunc(f.Options, func(o Option) bool { return o.Value == value }) {
				f.Options = append(f.Options, Option{Value: value, Label: value})
			}
		}
		return f
	},
	"option": func(value, label string, f Field) Field {
		f.Options = append(f.Options, Option{Value: value, Label: label})
		return f
	},
	"explained": func(value, label, hint string, f Field) Field {
		f.Options = append(f.Options, Option{value, label, hint})
		return f
	},
}
