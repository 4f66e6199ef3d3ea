// Package record reads what indexers publish. It checks a record and picks out what matching needs, and leaves the
// bytes as they are: unknown fields and the spelling of numbers reach the receiver as published.
package record

import (
	"errors"
	"fmt"
	"strings"
)

// The limits of what is published.
const (
	MaxBodyBytes   = 16 << 20
	MaxRecords     = 10_000
	MaxRecordBytes = 768 << 10
	MaxNesting     = 64
	// MaxTransactionBytes bounds a transaction's parts together.
	MaxTransactionBytes = 16 << 20
	// MaxIDBytes bounds addresses, txids, hashes and other ids.
	MaxIDBytes = 256
)

// Error says what is wrong with a record.
type Error struct {
	// Field is a path such as item.activity[2].address; it is empty for the record as a whole.
	Field  string
	Reason string
	// TooLarge marks a size past its limit.
	TooLarge bool
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Reason
	}
	return e.Field + ": " + e.Reason
}

// Invalid is an Error for a field.
func Invalid(field, format string, args ...any) error {
	return &Error{Field: field, Reason: fmt.Sprintf(format, args...)}
}

// Within puts a parent in front of an Error's field. Paths are built only on the way out, so valid records pay nothing.
func Within(parent string, err error) error {
	var e *Error
	if !errors.As(err, &e) {
		return err
	}
	if e.Field != "" && !strings.HasPrefix(e.Field, "[") {
		parent += "."
	}
	return &Error{Field: parent + e.Field, Reason: e.Reason, TooLarge: e.TooLarge}
}

// CheckNesting refuses JSON nested deeper than MaxNesting, before any parser recurses into it.
func CheckNesting(raw []byte) error {
	depth := 0
	for i := 0; i < len(raw); i++ {
		switch raw[i] {
		case '"':
			for i++; i < len(raw) && raw[i] != '"'; i++ {
				if raw[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
			if depth > MaxNesting {
				return errTooDeep
			}
		case '}', ']':
			depth--
		}
	}
	return nil
}

var errTooDeep = Invalid("", "is nested deeper than the limit of %d levels", MaxNesting)
