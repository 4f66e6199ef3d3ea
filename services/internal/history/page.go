package history

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"math"
)

const (
	defaultPageSize = 20
	maxPageSize     = 1000
)

// position is a row's place in a list: its time, and its key to break ties. A page holds rows below a position.
type position struct {
	at, id int64
}

// cursor ends in a checksum, so that a mistyped one is refused rather than taken for another place.
func (p position) cursor() string {
	raw := binary.BigEndian.AppendUint64(nil, uint64(p.at))
	raw = binary.BigEndian.AppendUint64(raw, uint64(p.id))
	raw = binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
	return base64.RawURLEncoding.EncodeToString(raw)
}

func (p Page) start() (position, error) {
	if p.Cursor == "" {
		return position{math.MaxInt64, math.MaxInt64}, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	if err != nil || len(raw) < 16 {
		return position{}, ErrBadCursor
	}
	start := position{int64(binary.BigEndian.Uint64(raw)), int64(binary.BigEndian.Uint64(raw[8:]))}
	if start.cursor() != p.Cursor {
		return position{}, ErrBadCursor
	}
	return start, nil
}

func (p Page) size() int {
	if p.Limit <= 0 {
		return defaultPageSize
	}
	return min(p.Limit, maxPageSize)
}

// cut trims rows to the page's size. Queries ask for one more, whose presence shows that there is a next page.
func cut[R any](rows []R, page Page, place func(R) position) (_ []R, cursor string) {
	if len(rows) <= page.size() {
		return rows, ""
	}
	rows = rows[:page.size()]
	return rows, place(rows[len(rows)-1]).cursor()
}
