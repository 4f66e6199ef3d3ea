package history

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
	maxPageSize     = 1000
)

// position is a row's place in a list: its time, and its serial to break ties. A page holds rows below a position.
type position struct {
	CreatedAt, Serial int64
}

func newestFirst(a, b position) int {
	return cmp.Or(cmp.Compare(b.CreatedAt, a.CreatedAt), cmp.Compare(b.Serial, a.Serial))
}

// positions converts the rows of a query that gives nothing else.
func positions[R ~struct{ CreatedAt, Serial int64 }](rows []R, err error) ([]position, error) {
	return pluck(rows, func(r R) position { return position(r) }), err
}

// encodeCursor adds a checksum, so that a mistyped cursor is refused rather than taken for another place.
func encodeCursor(numbers ...int64) string {
	var raw []byte
	for _, n := range numbers {
		raw = binary.BigEndian.AppendUint64(raw, uint64(n))
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}

// decodeCursor leaves 0 in the numbers that a cursor lacks, so that a kind of cursor can gain some.
func decodeCursor(cursor string, into ...*int64) error {
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || len(raw) < 16 {
		return ErrBadCursor
	}
	into = into[:min(len(into), len(raw)/8)]
	for i, n := range into {
		*n = int64(binary.BigEndian.Uint64(raw[8*i:]))
	}
	if encodeCursor(pluck(into, func(n *int64) int64 { return *n })...) != cursor {
		return ErrBadCursor
	}
	return nil
}

// start is where a page begins, in a list that ends before until, unless that is zero.
func (p Page) start(until time.Time) (from position, err error) {
	from = (position{math.MaxInt64, math.MaxInt64})
	if p.Cursor != "" {
		err = decodeCursor(p.Cursor, &from.CreatedAt, &from.Serial)
	}
	if !until.IsZero() && nanos(until) <= from.CreatedAt {
		from = position{nanos(until), math.MinInt64}
	}
	return from, err
}

func (p Page) size() int {
	if p.Limit <= 0 {
		return defaultPageSize
	}
	return min(p.Limit, maxPageSize)
}

// cut trims rows to a page's size. Queries ask for one more, whose presence shows that there is a next page.
func cut[R any](rows []R, size int, place func(R) position) (_ []R, cursor string) {
	if len(rows) <= size {
		return rows, ""
	}
	last := place(rows[size-1])
	return rows[:size], encodeCursor(last.CreatedAt, last.Serial)
}
