package gateway

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/internal/egress"
)

// keyLength is the length from which a part of a URL is taken for a key, and not a word that a result may hold by chance.
const keyLength = 16

// redactor takes a node's URL and its parts out of replies. Providers quote them in errors, such as "upgrade your plan".
type redactor struct {
	// anywhere is for the telling parts. inErrors adds words such as "geth" or "mainnet", which would spoil a result.
	anywhere, inErrors matcher
}

type matcher struct {
	// parts are in lower case. Searching for them is far quicker than running the pattern.
	parts   []string
	pattern *regexp.Regexp
}

func newRedactor(u *url.URL) *redactor {
	password, _ := u.User.Password()
	words := strings.FieldsFunc(u.Path+"/"+u.EscapedPath()+"/"+u.RawQuery, func(r rune) bool { return strings.ContainsRune("/&=", r) })
	words = append(words, u.Hostname(), strings.Split(u.Hostname(), ".")[0], u.User.Username(), password)
	for _, values := range u.Query() {
		words = append(words, values...)
	}
	telling := []string{u.String()}
	if u.User != nil {
		telling = append(telling, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	for _, host := range []string{u.Host, u.Hostname()} {
		if strings.ContainsAny(host, ".:") {
			telling = append(telling, host)
		}
	}
	for _, word := range words {
		if len(word) >= keyLength {
			telling = append(telling, word, url.QueryEscape(word))
		}
	}
	words = slices.DeleteFunc(words, func(word string) bool { return len(word) < 3 })
	return &redactor{anywhere: newMatcher(telling, nil), inErrors: newMatcher(telling, words)}
}

func newMatcher(telling, words []string) matcher {
	all := slices.Concat(telling, words)
	// The first alternative that matches wins, so the longest go first.
	slices.SortStableFunc(all, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var m matcher
	var alternatives []string
	for _, part := range all {
		pattern := regexp.QuoteMeta(strings.ToValidUTF8(part, "\uFFFD"))
		if !slices.Contains(telling, part) {
			pattern = wholeWord(pattern)
		}
		m.parts = append(m.parts, strings.ToLower(part))
		alternatives = append(alternatives, pattern)
	}
	m.pattern = regexp.MustCompile("(?i)" + strings.Join(alternatives, "|"))
	return m
}

var wordStart, wordEnd = regexp.MustCompile(`^\w`), regexp.MustCompile(`\w$`)

// wholeWord keeps a part such as "eth" from matching inside "method".
func wholeWord(pattern string) string {
	if wordEnd.MatchString(pattern) {
		pattern += `\b`
	}
	if wordStart.MatchString(pattern) {
		pattern = `\b` + pattern
	}
	return pattern
}

func (m matcher) replace(text string) string {
	lower := strings.ToLower(text)
	if !slices.ContainsFunc(m.parts, func(part string) bool { return strings.Contains(lower, part) }) {
		return text
	}
	return m.pattern.ReplaceAllLiteralString(text, egress.Mask)
}

// redact looks at each string decoded, so no escaping hides a part, and leaves every other byte as it is.
// It fails unless the reply is one JSON value.
func (r *redactor) redact(reply []byte) ([]byte, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(reply), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var clean []byte
	var copied, membersAt int
	var member string
	for first := true; first || dec.StackDepth() > 0; first = false {
		before := int(dec.InputOffset())
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		if first {
			// A reply's members are one level down, or two in a batch.
			membersAt = map[jsontext.Kind]int{'{': 1, '[': 2}[token.Kind()]
		}
		if token.Kind() != '"' {
			continue
		}
		text := token.String()
		kind, length := dec.StackIndex(dec.StackDepth())
		isName := kind == '{' && length%2 == 1
		if isName && dec.StackDepth() == membersAt {
			member = text
		}
		m := r.inErrors
		if isName || member == "result" || member == "id" || member == "jsonrpc" {
			m = r.anywhere
		}
		replaced := m.replace(text)
		if replaced != text {
			clean = append(clean, reply[copied:before+bytes.IndexByte(reply[before:], '"')]...)
			clean, _ = jsontext.AppendQuote(clean, replaced) // Invalid UTF-8 comes out as U+FFFD all the same.
			copied = int(dec.InputOffset())
		}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the value")
	}
	if clean == nil {
		return reply, nil
	}
	return append(clean, reply[copied:]...), nil
}
