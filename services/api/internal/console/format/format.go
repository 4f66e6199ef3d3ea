// Package format writes times, numbers, ids and JSON as the console shows them.
package format

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Relative says how long ago a time was, or how soon it comes.
func Relative(t, now time.Time) string {
	gap := now.Sub(t).Abs()
	var text string
	switch {
	case gap < 2*time.Second:
		return "just now"
	case gap < time.Minute:
		text = fmt.Sprintf("%d s", gap/time.Second)
	case gap < time.Hour:
		text = fmt.Sprintf("%d min", gap/time.Minute)
	case gap < 48*time.Hour:
		text = fmt.Sprintf("%.0f h", gap.Hours())
	default:
		text = fmt.Sprintf("%.0f days", gap.Hours()/24)
	}
	if t.After(now) {
		return "in " + text
	}
	return text + " ago"
}

// Duration writes milliseconds in the largest unit that fits.
func Duration(ms float64) string {
	for _, unit := range []struct {
		ms   float64
		name string
	}{{3_600_000, "h"}, {60_000, "min"}, {1000, "s"}} {
		if ms >= unit.ms {
			return strings.TrimSuffix(fmt.Sprintf("%.1f", ms/unit.ms), ".0") + " " + unit.name
		}
	}
	return fmt.Sprintf("%.0f ms", ms)
}

// Grouped puts commas between the thousands.
func Grouped(digits string) string {
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Plural writes a count with its noun.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Grouped(strconv.Itoa(n)) + " " + noun
}

// Short keeps both ends of an id, which is what people compare.
func Short(id string) string {
	runes := []rune(id)
	if len(runes) > 20 {
		return string(runes[:8]) + "…" + string(runes[len(runes)-6:])
	}
	return id
}

var emailPart = regexp.MustCompile(`[^.@]*[.@]?`)

// EmailParts splits a long address at the places where a line may break.
func EmailParts(email string) []string {
	const fits = 32
	if len(email) <= fits {
		return []string{email}
	}
	return emailPart.FindAllString(email, -1)
}

// Capital starts a text with a capital letter.
func Capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// Quantity writes a count or a height.
func Quantity(n int64) string { return Grouped(strconv.FormatInt(n, 10)) }
