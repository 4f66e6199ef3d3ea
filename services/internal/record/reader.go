package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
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
	raw []byte
	buf bytes.Buffer
	dec jsontext.Decoder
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
		r.reset(nil)
		readers.Put(r)
	}()
	r.reset(raw)
	if err := walk(r); err != nil {
		return err
	}
	if _, err := r.dec.ReadToken(); !errors.Is(err, io.EOF) {
		return Invalid("", "has more after its end")
	}
	return nil
}

func (r *Reader) reset(raw []byte) {
	r.raw, r.buf = raw, *bytes.NewBuffer(raw)
	r.dec.Reset(&r.buf)
}

// Offset is where the last thing read ended.
func (r *Reader) Offset() int { return int(r.dec.InputOffset()) }

// Null reads a null if one is next.
func (r *Reader) Null() bool {
	if r.dec.PeekKind() != 'n' {
		return false
	}
	_, err := r.dec.ReadToken()
	return err == nil
}

// Object calls member for each name; it must read the value. The names in required must be there.
func (r *Reader) Object(required []string, member func(name []byte) error) error {
	if err := r.open('{', "must be an object"); err != nil {
		return err
	}
	var seen uint64
	for r.dec.PeekKind() != '}' {
		name, err := r.text()
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(required, func(want string) bool { return isSameName(name, want) }); i >= 0 {
			if seen |= 1 << i; string(name) != required[i] {
				return Invalid(string(name), "differs from %s only in case", required[i])
			}
		}
		if err := member(name); err != nil {
			return Within(fmt.Sprintf("%.64s", name), err)
		}
	}
	for i, name := range required {
		if seen&(1<<i) == 0 {
			return Invalid(name, "is required")
		}
	}
	_, err := r.dec.ReadToken()
	return syntaxError(err)
}

// isSameName ignores case. Folding is slow, and the first letter settles nearly every pair.
func isSameName(name []byte, want string) bool {
	return string(name) == want || len(name) > 0 && (name[0]|0x20 == want[0]|0x20 || name[0] >= utf8.RuneSelf) && strings.EqualFold(string(name), want)
}

// Array calls element for each element; it must read it.
func (r *Reader) Array(element func() error) error {
	if err := r.open('[', "must be an array"); err != nil {
		return err
	}
	for i := 0; r.dec.PeekKind() != ']'; i++ {
		if err := element(); err != nil {
			return Within("["+strconv.Itoa(i)+"]", err)
		}
	}
	_, err := r.dec.ReadToken()
	return syntaxError(err)
}

// Span has walk read the next value, and returns that value's place in the record.
func (r *Reader) Span(walk func() error) (Span, error) {
	start := r.Offset()
	if err := walk(); err != nil {
		return Span{}, err
	}
	return Span{len(r.raw) - len(bytes.TrimLeft(r.raw[start:], " \t\r\n,:")), r.Offset()}, nil
}

// Span is a part of a record, by byte offsets.
type Span struct{ Start, End int }

// Skip reads any value.
func (r *Reader) Skip() error {
	depth := r.dec.StackDepth()
	value, err := r.dec.ReadValue()
	// Counting brackets is far quicker than following them, and clears nearly every value.
	if err == nil && depth+bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) > MaxNesting {
		return CheckNesting(slices.Concat(bytes.Repeat([]byte("["), depth), value))
	}
	if err != nil && CheckNesting(r.raw) != nil {
		return errTooDeep
	}
	return syntaxError(err)
}

// Kind reads any value of one kind: '{', '[', '"', '0', or 't' for a boolean.
func (r *Reader) Kind(want jsontext.Kind, reason string) error {
	if kind := r.dec.PeekKind(); kind != want && kind != 0 && (want != 't' || kind != 'f') {
		return Invalid("", "%s", reason)
	}
	return r.Skip()
}

// Bool reads true or false.
func (r *Reader) Bool() (bool, error) {
	kind := r.dec.PeekKind()
	return kind == 't', r.Kind('t', "must be true or false")
}

// Text reads a string. The result may share the record's memory.
func (r *Reader) Text() ([]byte, error) {
	if kind := r.dec.PeekKind(); kind != '"' && kind != 0 {
		return nil, Invalid("", "must be a string")
	}
	return r.text()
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
	if at, err = time.Parse(time.RFC3339, usual); err != nil {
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
	value, err := r.dec.ReadValue()
	if err != nil {
		return 0, syntaxError(err)
	}
	height, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil || height > math.MaxInt64 {
		return 0, Invalid("", "must be a whole number from 0 to 2^63-1, in plain digits and not in a string")
	}
	return height, nil
}

func (r *Reader) open(want jsontext.Kind, reason string) error {
	if kind := r.dec.PeekKind(); kind != want && kind != 0 {
		return Invalid("", "%s", reason)
	}
	_, err := r.dec.ReadToken()
	return syntaxError(err)
}

// text reads a string or a name, from the record's own memory: the decoder's is valid only until its next call.
func (r *Reader) text() ([]byte, error) {
	value, err := r.dec.ReadValue()
	if err != nil {
		return nil, syntaxError(err)
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return r.raw[r.Offset()-len(value)+1 : r.Offset()-1], nil
	}
	text, err := jsontext.AppendUnquote(nil, value)
	return text, syntaxError(err)
}

func syntaxError(err error) error {
	if err == nil {
		return nil
	}
	var syntax *jsontext.SyntacticError
	if !errors.As(err, &syntax) {
		return Invalid("", "is not valid JSON: %v", err)
	}
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return Invalid("", "holds the name %.64q twice", syntax.JSONPointer.LastToken())
	}
	return Invalid("", "is not valid JSON: %v", syntax.Err)
}

func isDigits(text []byte) bool {
	for _, c := range text {
		if c < '0' || c > '9' {
			return false
		}
	}
	return len(text) > 0
}
