// Package form reads what was typed in the console's forms, and puts the API's faults beside the fields that have them.
package form

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/chainbell/chainbell/services/api/internal/idempotency"
	"github.com/chainbell/chainbell/services/api/internal/problem"
)

// Form holds what was typed and what is wrong with it. A field has the name that the API gives it, so the API's faults
// find their place with no table between.
type Form struct {
	Values url.Values
	Posted bool
	// IdempotencyKey is the one that the form came with, until Once makes another.
	IdempotencyKey string
	// IfMatch is the ETag that the object must still have for the form to change it.
	IfMatch string
	// Faults are those found in reading the values, before the API is asked.
	Faults problem.Fields

	Status  int
	refusal *problem.Problem
	// unplaced are the refusal's faults that no field has shown yet.
	unplaced []problem.Field
}

// Fill gives a form its first values. A form that comes back refused keeps what was typed.
func (f *Form) Fill(values url.Values) {
	if !f.Posted {
		f.Values = values
	}
}

// Refuse has the form show why it was refused.
func (f *Form) Refuse(p *problem.Problem) {
	f.Status = p.Status
	f.refusal = p
	f.unplaced = slices.Clone(p.Fields)
	// After any other refusal the key stays, so that a second try resumes the first and doesn't repeat it.
	switch {
	case p.Status == http.StatusUnprocessableEntity:
		f.IdempotencyKey = ""
		f.refusal = problem.New(p.Status, "This form was already sent once. See what that made, and send it again only if you want both.")
	case p.Detail == idempotency.AnswerGone:
		f.IdempotencyKey = ""
		f.refusal = problem.New(
			p.Status,
			"This form was sent before and was carried out then. A secret or link that it made is not shown again. Send it again only if you want another.",
		)
	case p.Status == http.StatusPreconditionFailed:
		f.refusal = problem.New(
			p.Status,
			"This was changed elsewhere after your page was loaded, so nothing was done. Look over it as it is now, and try again.",
		)
	}
}

// IsRefused reports whether the form comes back with a fault, so that an empty list under it means nothing.
func (f *Form) IsRefused() bool { return f.refusal != nil }

// Once is the Idempotency-Key of the page's forms. The API keeps keys apart by route.
func (f *Form) Once() string {
	if f.IdempotencyKey == "" {
		f.IdempotencyKey = rand.Text()
	}
	return f.IdempotencyKey
}

// Text reads a field, without the spaces around it.
func (f *Form) Text(name string) string { return strings.TrimSpace(f.Values.Get(name)) }

// HasAny reports whether a field under a prefix has a value or a fault, so that a folded section must start open.
func (f *Form) HasAny(prefix string) bool {
	for name := range f.Values {
		if strings.HasPrefix(name, prefix) && f.Text(name) != "" {
			return true
		}
	}
	return slices.ContainsFunc(f.unplaced, func(fault problem.Field) bool { return strings.HasPrefix(fault.Name, prefix) })
}

// Words reads a list, with spaces, line breaks or commas between its entries.
func (f *Form) Words(name string) []string {
	text := strings.Join(f.Values[name], " ")
	return slices.Collect(strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }))
}

// Number is nil if the field is blank.
func (f *Form) Number(name string, least int) *int {
	if f.Text(name) == "" {
		return nil
	}
	n, err := strconv.Atoi(f.Text(name))
	if err != nil || n < least {
		f.Faults.Add(name, "must be a whole number, at least %d", least)
	}
	return &n
}

// Moment reads a datetime-local field, in UTC. It is zero if the field is blank.
func (f *Form) Moment(name string) time.Time {
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05", time.DateOnly} {
		t, err := time.Parse(layout, f.Text(name))
		if err == nil {
			return t
		}
	}
	if f.Text(name) != "" {
		f.Faults.Add(name, "must be a date and time, such as 2030-01-31T09:30")
	}
	return time.Time{}
}

// Period reads the fields since and until.
func (f *Form) Period() (since, until time.Time) {
	since = f.Moment("since")
	until = f.Moment("until")
	if !until.IsZero() && !since.Before(until) {
		f.Faults.Add("until", "must be later than the start of the period")
	}
	return since, until
}

// AddPeriod makes the period a part of a list's query.
func (f *Form) AddPeriod(query url.Values) {
	since, until := f.Period()
	for name, t := range map[string]time.Time{"since": since, "until": until} {
		if !t.IsZero() {
			query.Set(name, t.Format(time.RFC3339))
		}
	}
}

// OnField puts a refusal of the caller's input beside one field.
func OnField(name string, err error) error {
	var refusal *problem.Problem
	if !errors.As(err, &refusal) || refusal.Status >= http.StatusInternalServerError || refusal.Status == http.StatusUnprocessableEntity {
		return err
	}
	moved := *refusal
	moved.Fields = []problem.Field{{Name: name, Reason: refusal.Detail}}
	if len(refusal.Fields) > 0 {
		moved.Fields = nil
	}
	for _, fault := range refusal.Fields {
		moved.Fields = append(moved.Fields, problem.Field{Name: name, Reason: strings.TrimPrefix(fault.Name+" ", "body ") + fault.Reason})
	}
	return &moved
}

// place takes the faults of a field and of its parts, such as config.headers.X-Env or permissions[2].
func (f *Form) place(name string) (reasons []string) {
	f.unplaced = slices.DeleteFunc(f.unplaced, func(fault problem.Field) bool {
		part, found := strings.CutPrefix(fault.Name, name)
		index, notIndex := strconv.Atoi(strings.Trim(part, "[]"))
		switch {
		case found && part == "":
			reasons = append(reasons, Sentence(fault.Reason))
		case found && part[0] == '.':
			reasons = append(reasons, Sentence(part[1:]+" "+fault.Reason))
		case found && part[0] == '[' && notIndex == nil:
			reasons = append(reasons, Sentence(fmt.Sprintf("entry %d %s", index+1, fault.Reason)))
		default:
			return false
		}
		return true
	})
	return reasons
}

// Alert stands above a refused form.
type Alert struct {
	Text   string
	Faults []problem.Field
}

// Alert is asked for once the fields are rendered, so that it can list the faults that have no field.
func (f *Form) Alert() *Alert {
	switch {
	case f.refusal == nil:
		return nil
	case len(f.refusal.Fields) == 0:
		return &Alert{Text: f.refusal.Detail}
	}
	return &Alert{"That didn't work. Correct what is marked, and try again.", f.unplaced}
}
