package record

import (
	"bytes"
	"errors"
	"fmt"
)

var errTooMany = &Error{Reason: fmt.Sprintf("the body holds more than the limit of %d records", MaxRecords), TooLarge: true}

// Split cuts a UTF-8 body into its records: one, an array, or JSON Lines. They share the body's memory.
// An Error's field is the position of the record, such as [2], counted from 0.
func Split(body []byte) (records [][]byte, err error) {
	// Reading each record finds the other faults, and can name the field.
	s := scanner{raw: body, isLax: true}
	next := func() error {
		s.peek()
		start := s.at
		if err := s.skip(); err != nil {
			return err
		}
		records = append(records, body[start:s.at:s.at])
		if len(records) > MaxRecords {
			return errTooMany
		}
		return nil
	}
	s.peek()
	if s.at == len(body) {
		return nil, Invalid("", "the body is empty; send a record, an array of records, or JSON Lines")
	}
	for ; err == nil && s.at < len(body); s.peek() {
		if body[s.at] == '[' {
			err = s.list(']', next)
		} else {
			err = next()
		}
	}
	if err == nil {
		return records, nil
	}
	if errors.Is(err, errTooMany) {
		return nil, err
	}
	if errors.Is(err, errMalformed) {
		fault := s.firstFault()
		err = Invalid(
			"",
			"is not valid JSON at line %d: %v",
			1+bytes.Count(body[:min(int(fault.ByteOffset), len(body))], []byte("\n")),
			fault.Err,
		)
	}
	return nil, Within(fmt.Sprintf("[%d]", len(records)), err)
}
