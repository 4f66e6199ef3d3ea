// Package addresslist reads and checks lists of addresses to track, for the API and the command line alike.
package addresslist

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	maxLabelBytes = 256
	// maxFaults keeps the answer to a file of bad rows readable.
	maxFaults = 50
)

// Entry is an address. With a nil label, it keeps the label that it has.
type Entry struct {
	Value string
	Label *string
}

// Faults names a file's first bad rows.
type Faults []*record.Error

func (f *Faults) add(field, format string, args ...any) {
	if len(*f) < maxFaults {
		*f = append(*f, &record.Error{Field: field, Reason: fmt.Sprintf(format, args...)})
	}
}

func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = fault.Error()
	}
	return strings.Join(lines, "\n")
}

// CheckLabel says what is wrong with a label.
func CheckLabel(label string) error {
	switch {
	case len(label) > maxLabelBytes:
		return fmt.Errorf("is %d bytes, past the limit of %d", len(label), maxLabelBytes)
	case !utf8.ValidString(label):
		return errors.New(`is not UTF-8; save the file as "CSV UTF-8"`)
	}
	return nil
}

// Distinct keeps each address's first spelling and last label.
func Distinct(entries []Entry) []Entry {
	var kept []Entry
	places := make(map[string]int, len(entries))
	for _, entry := range entries {
		form := address.Form(entry.Value)
		if at, seen := places[form]; !seen {
			places[form] = len(kept)
			kept = append(kept, entry)
		} else if entry.Label != nil {
			kept[at].Label = entry.Label
		}
	}
	return kept
}
