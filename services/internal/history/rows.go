package history

import "context"

// noRoute is the route of a placeholder: a row for a notification of which only attempts have arrived. No list shows it.
const noRoute = 0

// row is a row of the notifications table.
type row struct {
	serial int64
	id     string
	lane   int64
	// createdAt is, in a placeholder, the time of an attempt, so that it too expires.
	createdAt   int64
	deliveredAt int64
	content     int64
}

const rowColumns = "serial, id, lane, created_at, delivered_at, content"

func (r *row) fields() []any {
	return []any{&r.serial, &r.id, &r.lane, &r.createdAt, &r.deliveredAt, &r.content}
}

func (r *row) isPlaceholder() bool { return r.content == 0 }

// findRows returns the rows that exist for these ids, by id.
func (x *index) findRows(ids []string) (map[string]row, error) {
	keys := make([]int64, len(ids))
	for i, id := range ids {
		keys[i] = key(id)
	}
	refs, err := x.find(keys...)
	if err != nil || len(refs) == 0 {
		return nil, err
	}
	rows, err := collect(x.t, (*row).fields, `SELECT `+rowColumns+` FROM notifications WHERE serial IN list($1)`, refs)
	found := make(map[string]row, len(rows))
	for _, r := range rows {
		found[r.id] = r
	}
	return found, err
}

// Known reports which of these notification ids the history holds; the others are absent from the map. An id is known
// as soon as an attempt names it, since that proves that it was notified.
func (s *Store) Known(ctx context.Context, ids []string) (map[string]bool, error) {
	var found map[string]row
	err := s.read(ctx, func(t *tx) error {
		x, err := openIndex(t)
		if err == nil {
			found, err = x.findRows(ids)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	known := make(map[string]bool, len(found))
	for _, id := range ids {
		if _, ok := found[validText(id)]; ok {
			known[id] = true
		}
	}
	return known, nil
}
