package source

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// MaxMemoBytes bounds a record's memo.
const MaxMemoBytes = 4 << 10

// Memo returns data that a sender attached if it is text, and otherwise nothing. The same fields carry contract calls,
// hashes and whole files.
func Memo(data []byte) string {
	isBinary := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	if len(data) > MaxMemoBytes || !utf8.Valid(data) || bytes.ContainsFunc(data, isBinary) {
		return ""
	}
	return string(data)
}
