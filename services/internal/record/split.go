package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

var splitters = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Split cuts a UTF-8 body into its records: one, an array, or JSON Lines. They share the body's memory.
// An Error's field is the position of the record, such as [2], counted from 0.
func Split(body []byte) ([][]byte, error) {
	dec := splitters.Get().(*jsontext.Decoder)
	defer func() {
		dec.Reset(bytes.NewBuffer(nil))
		splitters.Put(dec)
	}()
	// Reading each record finds these faults, and can name the field.
	dec.Reset(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

	var records [][]byte
	for sawArray := false; ; {
		var err error
		if kind := dec.PeekKind(); kind == '[' && dec.StackDepth() == 0 || kind == ']' {
			_, err = dec.ReadToken()
			sawArray = true
		} else if value, readErr := dec.ReadValue(); readErr == nil {
			end := int(dec.InputOffset())
			records = append(records, body[end-len(value):end:end])
		} else {
			err = readErr
		}
		switch {
		case len(records) > MaxRecords:
			return nil, &Error{Reason: fmt.Sprintf("the body holds more than the limit of %d records", MaxRecords), TooLarge: true}
		case err == nil:
		case !errors.Is(err, io.EOF):
			return nil, splitError(body, len(records), int(dec.InputOffset()), err)
		case len(records) == 0 && !sawArray:
			return nil, Invalid("", "the body is empty; send a record, an array of records, or JSON Lines")
		default:
			return records, nil
		}
	}
}

func splitError(body []byte, position, start int, err error) error {
	field := fmt.Sprintf("[%d]", position)
	if nested := CheckNesting(body[start:]); nested != nil {
		return Within(field, nested)
	}
	var syntax *jsontext.SyntacticError
	if errors.As(err, &syntax) {
		line := 1 + bytes.Count(body[:min(int(syntax.ByteOffset), len(body))], []byte("\n"))
		return Invalid(field, "is not valid JSON at line %d: %v", line, syntax.Err)
	}
	return Invalid(field, "is not valid JSON: %v", err)
}
