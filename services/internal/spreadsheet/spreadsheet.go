// Package spreadsheet keeps users' text as text in the CSV files that we write.
package spreadsheet

import (
	"regexp"
	"strings"
)

// Inert puts an apostrophe before text that a spreadsheet would run as a formula, and before text that starts with one
// already, so that a program can always take one off.
func Inert(text string) string {
	start := strings.TrimLeft(text, " ")
	if start != "" && strings.ContainsRune("=+-@\t\r\n'＝＋－＠", []rune(start[:min(len(start), 3)])[0]) {
		return "'" + text
	}
	return text
}

// respelled matches what a spreadsheet would read as a number or a date, and so show otherwise: 007, 1E5, 3/4, 16 digits.
var respelled = regexp.MustCompile(`^(0\d+|\d{16,}|\d[\d.]*[eE][-+]?\d+|\d+([-/.:]\d+)+)$`)

// Label is Inert for a name, which must not be read as a number either.
func Label(label string) string {
	if label != "" && label[0] <= '9' && respelled.MatchString(label) {
		return "'" + label
	}
	return Inert(label)
}
