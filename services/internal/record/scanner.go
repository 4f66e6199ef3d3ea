package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// scanner walks JSON that is all in memory. Every record of every chain passes through it, in half the time that a
// streaming decoder takes. It only finds that text is malformed; jsontext says why, and judges escapes and UTF-8.
type scanner struct {
	raw []byte
	// at is the next byte to read.
	at, depth int
	// isLax lets through repeated names, invalid UTF-8 and deep nesting.
	isLax bool
	// names are those met in the objects that are open.
	names [][]byte
}

const (
	// fewNames is how many of an object's names are compared one by one.
	fewNames = 32
	// laxNesting bounds the stack.
	laxNesting = 10_000
)

var errMalformed = errors.New("malformed JSON")

// peek passes over white space, and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.raw); s.at++ {
		c := s.raw[s.at]
		if c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// take reads c if it is next.
func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// word reads null, true or false if it is next.
func (s *scanner) word(w string) bool {
	if s.peek() != w[0] || string(s.raw[s.at:min(s.at+len(w), len(s.raw))]) != w {
		return false
	}
	s.at += len(w)
	return true
}

// list calls each for what stands between the commas of the array or object that is next.
func (s *scanner) list(closing byte, each func() error) error {
	s.at, s.depth = s.at+1, s.depth+1
	if s.depth > MaxNesting && (!s.isLax || s.depth > laxNesting) {
		return errTooDeep
	}
	for isFirst := true; !s.take(closing); isFirst = false {
		if !isFirst && !s.take(',') {
			return errMalformed
		}
		if err := each(); err != nil {
			return err
		}
	}
	s.depth--
	return nil
}

// object calls member for each name of the object that is next; it must read the value.
func (s *scanner) object(member func(name []byte) error) error {
	outer := len(s.names)
	var many map[string]bool
	err := s.list('}', func() error {
		name, err := s.text()
		if err != nil || !s.take(':') {
			return errMalformed
		}
		met := s.names[outer:]
		switch {
		case s.isLax:
		case many[string(name)] || slices.ContainsFunc(met, func(other []byte) bool { return bytes.Equal(other, name) }):
			return errMalformed
		case len(met) < fewNames:
			s.names = append(s.names, name)
		case many == nil:
			many = map[string]bool{string(name): true}
		default:
			many[string(name)] = true
		}
		return member(name)
	})
	clear(s.names[outer:])
	s.names = s.names[:outer]
	return err
}

// skip reads any value.
func (s *scanner) skip() error {
	switch s.peek() {
	case '"':
		_, err := s.text()
		return err
	case '{':
		return s.object(func([]byte) error { return s.skip() })
	case '[':
		return s.list(']', s.skip)
	}
	if s.word("null") || s.word("true") || s.word("false") || s.number() {
		return nil
	}
	return errMalformed
}

func (s *scanner) number() bool {
	has := func(either, or byte) bool {
		found := s.at < len(s.raw) && (s.raw[s.at] == either || s.raw[s.at] == or)
		if found {
			s.at++
		}
		return found
	}
	digits := func() bool {
		start := s.at
		for s.at < len(s.raw) && s.raw[s.at]-'0' <= 9 {
			s.at++
		}
		return s.at > start
	}
	has('-', '-')
	if !has('0', '0') && !digits() || has('.', '.') && !digits() {
		return false
	}
	if has('e', 'E') {
		has('+', '-')
		return digits()
	}
	return true
}

// text reads a string. Unless it has escapes, the result shares the scanner's memory.
func (s *scanner) text() ([]byte, error) {
	if s.peek() != '"' {
		return nil, errMalformed
	}
	start := s.at
	end := start + 1 + plainLength(s.raw[start+1:])
	if end < len(s.raw) && s.raw[end] == '"' {
		s.at = end + 1
		return s.raw[start+1 : end], nil
	}
	for ; end < len(s.raw) && s.raw[end] != '"'; end++ {
		if s.raw[end] == '\\' {
			end++
		}
	}
	s.at = min(end+1, len(s.raw))
	quoted := s.raw[start:s.at]
	text, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil && (!s.isLax || !jsontext.Value(quoted).IsValid(jsontext.AllowInvalidUTF8(true))) {
		return nil, errMalformed
	}
	return text, nil
}

// plainLength counts the printable ASCII bytes before any quote or backslash, eight at a time.
func plainLength(text []byte) (n int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(text); n += 8 {
		// A subtraction sets the high bit of the first byte that is below a space, or that XOR has made zero.
		w := binary.LittleEndian.Uint64(text[n:])
		stops := (w | (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & highs
		if stops != 0 {
			return n + bits.TrailingZeros64(stops)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] < 0x80 && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}

// firstFault returns jsontext's account of what a scanner found malformed.
func (s *scanner) firstFault() *jsontext.SyntacticError {
	dec := jsontext.NewDecoder(bytes.NewBuffer(s.raw), jsontext.AllowDuplicateNames(s.isLax), jsontext.AllowInvalidUTF8(s.isLax))
	for {
		if _, err := dec.ReadValue(); err != nil {
			if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				return fault
			}
			return &jsontext.SyntacticError{ByteOffset: dec.InputOffset(), Err: err}
		}
	}
}
