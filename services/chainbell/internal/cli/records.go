package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	kindTransactions = "transactions"
	kindHeads        = "heads"
	kindEvents       = "events"
)

// fileRecord is a record, and the line of its file on which it starts.
type fileRecord struct {
	kind string
	line int
	raw  []byte
}

func (r fileRecord) record() ingest.Record {
	switch r.kind {
	case kindHeads:
		return ingest.RawHead(r.raw)
	case kindEvents:
		return ingest.RawEvent(r.raw)
	}
	return ingest.RawTransaction(r.raw)
}

func kindOf(raw []byte) string {
	has := func(name string) bool { return gjson.GetBytes(raw, name).Exists() }
	switch {
	case has("item"):
		return kindTransactions
	case has("eventType"):
		return kindEvents
	case has("block_height"):
		return kindHeads
	}
	return ""
}

// readRecords reads one record, arrays of them or JSON Lines, in flat memory. With no kind given, each record's shape
// tells. It ends at the first error.
func readRecords(file io.Reader, kind string) iter.Seq2[fileRecord, error] {
	return func(yield func(fileRecord, error) bool) {
		lines := &lineCounter{file: file, line: 1}
		// The API finds these faults, and can name the field.
		dec := jsontext.NewDecoder(lines, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		for {
			r, err := nextRecord(dec, lines, kind)
			if errors.Is(err, io.EOF) || !yield(r, err) || err != nil {
				return
			}
		}
	}
}

func nextRecord(dec *jsontext.Decoder, lines *lineCounter, kind string) (fileRecord, error) {
	var (
		value jsontext.Value
		err   error
	)
	for err == nil && value == nil {
		next := dec.PeekKind()
		if next == '[' && dec.StackDepth() == 0 || next == ']' {
			_, err = dec.ReadToken()
		} else {
			value, err = dec.ReadValue()
		}
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fileRecord{}, fmt.Errorf("line %d: is not valid JSON: %w", lines.advance(syntax.ByteOffset), syntax.Err)
	}
	if errors.Is(err, ingest.ErrRecordTooLarge) {
		return fileRecord{}, fmt.Errorf("at or after line %d: %w", lines.advance(dec.InputOffset()), ingest.ErrRecordTooLarge)
	}
	if err != nil {
		return fileRecord{}, err
	}
	r := fileRecord{kind, lines.advance(dec.InputOffset() - int64(len(value))), bytes.Clone(value)}
	if len(r.raw) > ingest.MaxRecordBytes {
		return r, fmt.Errorf("line %d: %w", r.line, ingest.ErrRecordTooLarge)
	}
	if r.kind == "" {
		r.kind = kindOf(r.raw)
		if r.kind == "" {
			return r, fmt.Errorf(
				`line %d: is not a transaction (with "item"), a head (with "block_height") or an event (with "eventType")`,
				r.line,
			)
		}
	}
	if r.kind != kindEvents {
		path := "chain_gid"
		if r.kind == kindTransactions {
			path = "item.chain_gid"
		}
		// The publisher would refuse it too, but doesn't know the line.
		if !record.IsChainGID(gjson.GetBytes(r.raw, path).Str) {
			return r, fmt.Errorf("line %d: %s: must be a CAIP-2 id, such as eip155:1", r.line, path)
		}
	}
	return r, nil
}

// lineCounter turns offsets into lines. It keeps only what was read beyond the last offset asked about.
type lineCounter struct {
	file   io.Reader
	ahead  []byte
	offset int64
	line   int
}

func (l *lineCounter) Read(p []byte) (int, error) {
	// The decoder would buffer a value of any size.
	if len(l.ahead) > record.MaxBodyBytes {
		return 0, ingest.ErrRecordTooLarge
	}
	n, err := l.file.Read(p)
	l.ahead = append(l.ahead, p[:n]...)
	return n, err
}

func (l *lineCounter) advance(offset int64) int {
	n := min(max(offset-l.offset, 0), int64(len(l.ahead)))
	l.line += bytes.Count(l.ahead[:n], []byte("\n"))
	l.ahead, l.offset = l.ahead[n:], l.offset+n
	return l.line
}
