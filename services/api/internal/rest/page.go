package rest

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
)

// Position is an object's place in a list. A cursor holds one, so it outlives the object that it came from.
type Position struct {
	CreatedAt time.Time
	ID        string
}

// Cursor spells the position for a caller.
func (p Position) Cursor() string {
	return base64.RawURLEncoding.EncodeToString([]byte(strconv.FormatInt(p.CreatedAt.UnixNano(), 10) + "." + p.ID))
}

// ParseCursor reads a cursor. It returns nil for none.
func ParseCursor(cursor string) (*Position, error) {
	if cursor == "" {
		return nil, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	digits, id, _ := strings.Cut(string(raw), ".")
	nanos, badTime := strconv.ParseInt(digits, 10, 64)
	if err != nil || badTime != nil || id == "" {
		return nil, problem.BadCursor()
	}
	return &Position{time.Unix(0, nanos), id}, nil
}

// Page returns one page of rows, newest first, each as show presents it. It reorders rows.
func Page[Row, Item any](
	rows []Row,
	paging model.Paging,
	place func(Row) Position,
	show func(Row) (Item, error),
) (model.List[Item], error) {
	order := func(a, b Position) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), strings.Compare(a.ID, b.ID))
	}
	after, err := ParseCursor(paging.Cursor)
	if err != nil {
		return model.List[Item]{}, err
	}
	if after != nil {
		rows = slices.DeleteFunc(rows, func(row Row) bool { return order(place(row), *after) <= 0 })
	}
	slices.SortFunc(rows, func(a, b Row) int { return order(place(a), place(b)) })
	var next string
	if len(rows) > paging.Size() {
		rows = rows[:paging.Size()]
		next = place(rows[len(rows)-1]).Cursor()
	}
	items := make([]Item, len(rows))
	for i, row := range rows {
		items[i], err = show(row)
		if err != nil {
			return model.List[Item]{}, err
		}
	}
	return model.NewList(items, next), nil
}

// Sure adapts a presenter that can't fail for Page.
func Sure[Row, Item any](show func(Row) Item) func(Row) (Item, error) {
	return func(row Row) (Item, error) { return show(row), nil }
}
