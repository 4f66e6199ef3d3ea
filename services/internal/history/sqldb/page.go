package sqldb

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"math"
	"time"
)

const (
	defaultPageSize = 20
	MaxPageSize     = 1000
)

// Page selects a part of a list.
type Page struct {
	// Limit is 20 when zero, and at most 1,000.
	Limit int
	// Cursor is empty for the first page, and after that what the previous page returned.
	Cursor string
}

// Position is a row's place in a list: its time, and its serial to break ties. A page holds rows below a position.
type Position struct {
	CreatedAt, Serial int64
}

// NewestFirst orders positions as a list has them.
func NewestFirst(a, b Position) int {
	return cmp.Or(cmp.Compare(b.CreatedAt, a.CreatedAt), cmp.Compare(b.Serial, a.Serial))
}

// Positions converts the rows of a query that gives nothing else.
func Positions[R ~struct{ CreatedAt, Serial int64 }](rows []R, err error) ([]Position, error) {
	return Pluck(rows, func(r R) Position { return Position(r) }), err
}

// EncodeCursor adds a checksum, so that a mistyped cursor is refused rather than taken for another place.
func EncodeCursor(numbers ...int64) string {
	var raw []byte
	for _, n := range numbers {
		raw = binary.BigEndian.AppendUint64(raw, uint64(n))
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}

// DecodeCursor leaves 0 in the numbers that a cursor lacks, so that a kind of cursor can gain some.
func DecodeCursor(cursor string, into ...*int64) error {
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || len(raw) < 16 {
		return ErrBadCursor
	}
	into = into[:min(len(into), len(raw)/8)]
	for i, n := range into {
		*n = int64(binary.BigEndian.Uint64(raw[8*i:]))
	}
	if EncodeCursor(Pluck(into, func(n *int64) int64 { return *n })...) != cursor {
		return ErrBadCursor
	}
	return nil
}

// Start is where a page begins, in a list that ends before until, unless that is zero.
func (p Page) Start(until time.Time) (from Position, err error) {
	from = (Position{math.MaxInt64, math.MaxInt64})
	if p.Cursor != "" {
		err = DecodeCursor(p.Cursor, &from.CreatedAt, &from.Serial)
	}
	if !until.IsZero() && Nanos(until) <= from.CreatedAt {
		from = Position{Nanos(until), math.MinInt64}
	}
	return from, err
}

// Size is how many rows the page may have.
func (p Page) Size() int {
	if p.Limit <= 0 {
		return defaultPageSize
	}
	return min(p.Limit, MaxPageSize)
}

// Cut trims rows to a page's size. Queries ask for one more, whose presence shows that there is a next page.
func Cut[R any](rows []R, size int, place func(R) Position) (_ []R, cursor string) {
	if len(rows) <= size {
		return rows, ""
	}
	last := place(rows[size-1])
	return rows[:size], EncodeCursor(last.CreatedAt, last.Serial)
}
