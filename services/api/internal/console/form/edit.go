package form

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/problem"
)

// An edit form carries a fingerprint of each value that it started with. When it comes back, only the fields that the
// person changed are applied, so a form that was left open undoes nobody's work.

const originalField = "original"

// FillToEdit is Fill for an object that exists.
func (f *Form) FillToEdit(current url.Values) {
	f.Fill(current)
	if !f.Posted {
		f.Values.Set(originalField, fingerprints(current))
	}
}

// Original is the value of the form's hidden field of that name.
func (f *Form) Original() string { return f.Values.Get(originalField) }

// Merge gives the fields that the person left alone their current values. It refuses a field that someone else has
// changed too; the form then counts as starting from the current values, so that saving again replaces them.
func (f *Form) Merge(current url.Values) error {
	original, _ := url.ParseQuery(f.Original()) // A field whose fingerprint can't be read counts as having been blank.
	if len(original) == 0 {
		return nil
	}
	var conflicts problem.Fields
	for _, name := range slices.Sorted(maps.Keys(current)) {
		was := original.Get(name)
		typed := fingerprint(f.Values[name])
		now := fingerprint(current[name])
		switch {
		case typed == was:
			f.Values[name] = current[name]
		case now != was && now != typed:
			conflicts.Add(
				name,
				"someone else has changed this to “%.200s” since you opened the form. Save again to replace that with yours",
				strings.Join(current[name], ", "),
			)
		}
	}
	f.Values.Set(originalField, fingerprints(current))
	if len(conflicts) == 0 {
		return nil
	}
	refusal := problem.Conflict("Someone else has changed this meanwhile.")
	refusal.Fields = conflicts
	return refusal
}

// Unchanged reports whether these fields, once merged, have their current values.
func (f *Form) Unchanged(current url.Values, names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return fingerprint(f.Values[name]) != fingerprint(current[name]) })
}

func fingerprints(values url.Values) string {
	prints := url.Values{}
	for name, value := range values {
		if name != originalField {
			prints.Set(name, fingerprint(value))
		}
	}
	return prints.Encode()
}

// fingerprint ignores what a browser changes by itself: line endings, and the order of ticked boxes. It is empty for
// a blank field.
func fingerprint(values []string) string {
	var lines []string
	for line := range strings.Lines(strings.Join(values, "\n")) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	// In a chain of certificates the order matters.
	if !strings.HasPrefix(lines[0], "-----BEGIN") {
		slices.Sort(lines)
	}
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	return hex.EncodeToString(sum[:8])
}
