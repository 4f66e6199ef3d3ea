package sqldb

import "context"

// Insert runs a bulk insert, unless there is nothing to insert.
func Insert[R any](ctx context.Context, insert func(context.Context, []R) (int64, error), rows []R) error {
	if len(rows) == 0 {
		return nil
	}
	_, err := insert(ctx, rows)
	return err
}

// Pluck returns one value for each row.
func Pluck[R, V any](rows []R, value func(R) V) []V {
	values := make([]V, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}

// Flag is a boolean as a number.
func Flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
