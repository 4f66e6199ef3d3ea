package sqldb

import (
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
)

// Key hashes text for an index. An integer keeps an index small, needs no table of names, and can hold any bytes.
// Keys are stored, so this function can never change. Readers check what they find against the stored text, so a
// collision can't show a project another's rows.
func Key(parts ...string) int64 {
	var digest xxhash.Digest
	digest.Reset()
	for _, part := range parts {
		_, _ = digest.WriteString(ValidText(part))
		// Not a byte of valid text, so parts can't run together.
		_, _ = digest.WriteString("\xff")
	}
	return int64(digest.Sum64())
}

// ValidText is text as a stored message holds it: protobuf refuses invalid UTF-8.
func ValidText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Text is text as a column holds it: PostgreSQL also refuses NUL.
func Text(given string) string { return strings.ReplaceAll(ValidText(given), "\x00", "\uFFFD") }

// Nanos is UnixNano for any time: one that an int64 can't hold gives the nearest that it can.
func Nanos(t time.Time) int64 {
	switch {
	case t.Before(time.Unix(0, math.MinInt64)):
		return math.MinInt64
	case t.After(time.Unix(0, math.MaxInt64)):
		return math.MaxInt64
	}
	return t.UnixNano()
}

// Instant reads a message's time, where 0 means none.
func Instant(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}
