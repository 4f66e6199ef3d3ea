package console

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/family"
)

var formatFuncs = template.FuncMap{
	"exact":      func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	"iso":        func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") },
	"number":     func(n int) string { return grouped(strconv.Itoa(n)) },
	"height":     func(n uint64) string { return grouped(strconv.FormatUint(n, 10)) },
	"quantity":   quantity,
	"took":       func(ms int64) string { return duration(float64(ms)) },
	"segment":    url.PathEscape,
	"emailParts": emailParts,
	"join":       strings.Join,
	"lower":      strings.ToLower,
	"short":      short,
	"warning":    describeWarning,
	"capital":    capital,
	"sentence":   sentence,
	"plural":     plural,
	"coloured":   coloured,
	"reply":      reply,
	"isQueueURL": isQueueURL,
	"trigger":    describeTrigger,
	"disabled":   describeDisabled,
	"assets":     assetLimits,
	"unsent":     unsent,
	"indexed":    func(name string) bool { return slices.Contains(family.Names(), name) },
	"outbound":   isOutbound,
	"policy":     describePolicy,
}

func relative(t, now time.Time) string {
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

func duration(ms float64) string {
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

func grouped(digits string) string {
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(strconv.Itoa(n)) + " " + noun
}

// short keeps both ends of an id, which is what people compare.
func short(id string) string {
	runes := []rune(id)
	if len(runes) > 20 {
		return string(runes[:8]) + "…" + string(runes[len(runes)-6:])
	}
	return id
}

var emailPart = regexp.MustCompile(`[^.@]*[.@]?`)

func emailParts(email string) []string {
	const fits = 32
	if len(email) <= fits {
		return []string{email}
	}
	return emailPart.FindAllString(email, -1)
}

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// reply names what came back from an attempt.
func reply(a model.Attempt) string {
	status := a.StatusCode
	switch {
	case status == nil && a.IsSuccess:
		return "Acknowledged"
	case status == nil && isQueueURL(a.URL):
		return "Not acknowledged"
	case status == nil:
		return "No reply"
	}
	return strings.TrimSpace(fmt.Sprintf("%d %s", *status, http.StatusText(*status)))
}

// isQueueURL reports whether an attempt went to a queue, which answers with no status.
func isQueueURL(url string) bool {
	scheme, _, _ := strings.Cut(url, ":")
	return slices.Contains([]string{"nats", "tls", "amqp", "amqps", "kafka"}, strings.ToLower(scheme))
}

// token is a run of text with the class that colours it, if any.
type token struct{ Class, Text string }

// maxColoured is the size past which colours would cost a browser more than they give.
const maxColoured = 128 << 10

var jsonToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?|[-\w][-+.\w]*`)

// coloured indents JSON without decoding it, so that every number keeps its spelling. Other text is left as it is.
func coloured(text string) (tokens []token) {
	var indented bytes.Buffer
	if stdjson.Indent(&indented, []byte(text), "", "  ") != nil {
		return []token{{Text: text}}
	}
	text = indented.String()
	if len(text) > maxColoured {
		return []token{{Text: text}}
	}
	end := 0
	for _, span := range jsonToken.FindAllStringIndex(text, -1) {
		word, class := text[span[0]:span[1]], "literal"
		if strings.HasSuffix(word, ":") {
			class = "name"
		} else if word[0] == '"' {
			class = "string"
		}
		tokens = append(tokens, token{Text: text[end:span[0]]}, token{class, word})
		end = span[1]
	}
	return append(tokens, token{Text: text[end:]})
}
