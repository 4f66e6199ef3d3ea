package record

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Reader walks one record in a single pass. It refuses a repeated name, and a required one in another case: a
// receiver's parser might pick that one, and so read what Chainbell didn't check or narrow.
type Reader struct {
	scanner
	// assets has the one form of the asset ids met lately. A few assets make up most of a chain's entries.
	assets map[string]string
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// Read checks a record's size and nesting, and has walk read its one value.
func Read(raw []byte, walk func(*Reader) error) error {
	if len(raw) > MaxRecordBytes {
		return &Error{Reason: fmt.Sprintf("is %d bytes, past the limit of 768 KiB a record", len(raw)), TooLarge: true}
	}
	return read(raw, walk)
}

func read(raw []byte, walk func(*Reader) error) error {
	r := readers.Get().(*Reader)
	defer func() {
		r.raw = nil
		readers.Put(r)
	}()
	r.scanner = scanner{raw: raw, names: r.names[:0]}
	if err := walk(r); err != nil {
		return err
	}
	r.peek()
	if r.at < len(raw) {
		return Invalid("", "has more after its end")
	}
	return nil
}

// Offset is where the last thing read ended.
func (r *Reader) Offset() int { return r.at }

// Null reads a null if one is next.
func (r *Reader) Null() bool { return r.word("null") }

// Object calls member for each name; it must read the value. The names in required must be there.
func (r *Reader) Object(required []string, member func(name []byte) error) error {
	if r.peek() != '{' {
		return r.mismatch("must be an object")
	}
	var seen uint64
	err := r.object(func(name []byte) error {
		i := slices.IndexFunc(required, func(want string) bool { return isSameName(name, want) })
		if i >= 0 {
			seen |= 1 << i
			if string(name) != required[i] {
				return Invalid(string(name), "differs from %s only in case", required[i])
			}
		}
		if err := member(name); err != nil {
			return Within(fmt.Sprintf("%.64s", name), err)
		}
		return nil
	})
	if err != nil {
		return r.explain(err)
	}
	for i, name := range required {
		if seen&(1<<i) == 0 {
			return Invalid(name, "is required")
		}
	}
	return nil
}

// isSameName ignores case. Folding is slow, and the first letter settles nearly every pair.
func isSameName(name []byte, want string) bool {
	return string(name) == want ||
		len(name) > 0 && want != "" && (name[0]|0x20 == want[0]|0x20 || name[0] >= utf8.RuneSelf) && strings.EqualFold(string(name), want)
}

// Array calls element for each element; it must read it.
func (r *Reader) Array(element func() error) error {
	if r.peek() != '[' {
		return r.mismatch("must be an array")
	}
	i := -1
	return r.explain(r.list(']', func() error {
		i++
		if err := element(); err != nil {
			return Within("["+strconv.Itoa(i)+"]", err)
		}
		return nil
	}))
}

// Span has walk read the next value, and returns that value's place in the record.
func (r *Reader) Span(walk func() error) (Span, error) {
	r.peek()
	start := r.at
	if err := walk(); err != nil {
		return Span{}, err
	}
	return Span{start, r.at}, nil
}

// Span is a part of a record, by byte offsets.
type Span struct{ Start, End int }

// Skip reads any value.
func (r *Reader) Skip() error { return r.explain(r.skip()) }

// Kind reads any value of one kind: '{', '[', '"', '0', or 't' for a boolean.
func (r *Reader) Kind(want byte, reason string) error {
	c := r.peek()
	if c != want && (want != 't' || c != 'f') && (want != '0' || c != '-' && c-'0' > 9) {
		return r.mismatch(reason)
	}
	return r.Skip()
}

// Bool reads true or false.
func (r *Reader) Bool() (bool, error) {
	isTrue := r.peek() == 't'
	return isTrue, r.Kind('t', "must be true or false")
}

// Text reads a string. The result may share the record's memory.
func (r *Reader) Text() ([]byte, error) {
	if r.peek() != '"' {
		return nil, r.mismatch("must be a string")
	}
	text, err := r.text()
	return text, r.explain(err)
}

// ID reads a string that names something: not empty, not long, and with no spaces or control characters.
func (r *Reader) ID() (string, error) {
	text, err := r.id()
	return string(text), err
}

func (r *Reader) id() ([]byte, error) {
	text, err := r.Text()
	if err != nil {
		return nil, err
	}
	if len(text) == 0 || len(text) > MaxIDBytes {
		return nil, Invalid("", "must be 1 to %d bytes long", MaxIDBytes)
	}
	for _, c := range text {
		if c <= ' ' || c == 0x7f {
			return nil, Invalid("", "must hold no spaces or control characters")
		}
	}
	return text, nil
}

// OneOf reads a string from a closed set.
func (r *Reader) OneOf(values ...string) (string, error) {
	text, err := r.Text()
	if err != nil {
		return "", err
	}
	for _, value := range values {
		if string(text) == value {
			return value, nil
		}
	}
	return "", Invalid("", "must be one of: %s", strings.Join(values, ", "))
}

// Time reads an RFC 3339 time. One with a space for the T, or in lower case, is respelled in the record itself, since
// many a receiver's parser would refuse it.
func (r *Reader) Time() (time.Time, error) {
	text, err := r.Text()
	if err != nil {
		return time.Time{}, err
	}
	var at time.Time
	if at.UnmarshalText(text) == nil {
		return at, nil
	}
	usual := strings.ToUpper(strings.Replace(string(text), " ", "T", 1))
	at, err = time.Parse(time.RFC3339, usual)
	if err != nil {
		return at, Invalid("", "must be an RFC 3339 time with a zone, such as 2026-01-31T12:00:00Z")
	}
	if usual != string(text) {
		copy(text, usual)
	}
	return at, nil
}

// Decimal reads an amount: a string of digits of any length, perhaps negative, and with a fraction if that is allowed.
func (r *Reader) Decimal(fraction bool) ([]byte, error) {
	text, err := r.Text()
	whole, rest, hasPoint := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("."))
	switch {
	case err == nil && isDigits(whole) && (!hasPoint || fraction && isDigits(rest)):
		return text, nil
	case fraction:
		return nil, Invalid("", `must be a decimal number in a string, such as "1.5"`)
	default:
		return nil, Invalid("", `must be a whole number of base units in a string, such as "1500"`)
	}
}

// Height reads a block height.
func (r *Reader) Height() (uint64, error) {
	value, err := r.Span(r.Skip)
	if err != nil {
		return 0, err
	}
	height, err := strconv.ParseUint(string(r.raw[value.Start:value.End]), 10, 64)
	if err != nil || height > math.MaxInt64 {
		return 0, Invalid("", "must be a whole number from 0 to 2^63-1, in plain digits and not in a string")
	}
	return height, nil
}

// mismatch refuses the next value for its kind, unless it is no value at all.
func (r *Reader) mismatch(reason string) error {
	if strings.IndexByte(`{["tfn-0123456789`, r.peek()) < 0 {
		return r.explain(errMalformed)
	}
	return Invalid("", "%s", reason)
}

// explain turns errMalformed into an Error.
func (r *Reader) explain(err error) error {
	if err == nil || !errors.Is(err, errMalformed) {
		return err
	}
	fault := r.firstFault()
	if errors.Is(fault.Err, jsontext.ErrDuplicateName) {
		return Invalid("", "holds the name %.64q twice", fault.JSONPointer.LastToken())
	}
	return Invalid("", "is not valid JSON: %v", fault.Err)
}

func isDigits(text []byte) bool {
	for _, c := range text {
		if c < '0' || c > '9' {
			return false
		}
	}
	return len(text) > 0
}
