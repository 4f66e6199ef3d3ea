package problem

import (
	"fmt"
	"strings"
)

// maxWarnings keeps the answer to ten thousand doubtful records readable.
const maxWarnings = 20

// Warnings collects what looks wrong in input that is taken all the same.
type Warnings struct {
	first []string
	more  int
}

// Add notes a doubt about a field.
func (w *Warnings) Add(field, format string, args ...any) {
	if len(w.first) == maxWarnings {
		w.more++
		return
	}
	w.first = append(w.first, strings.TrimPrefix(field+": "+fmt.Sprintf(format, args...), ": "))
}

// List is nil if there are none.
func (w *Warnings) List() []string {
	if w.more > 0 {
		return append(w.first, fmt.Sprintf("and %d more", w.more))
	}
	return w.first
}
