package sqldb

import (
	"context"
	"errors"
	"fmt"
)

var (
	// ErrUnavailable means that the database can't be used now. Trying again later is safe.
	ErrUnavailable = errors.New("the history database is unavailable")
	// ErrNotFound means that there is no such row, or that it is another project's.
	ErrNotFound = errors.New("not found in the history")
	// ErrBadCursor means that a cursor was not one that a list gave out.
	ErrBadCursor = errors.New("malformed cursor")
	// ErrExpiredCursor means that the feed may no longer hold every change since a cursor.
	ErrExpiredCursor = errors.New("expired cursor")
)

// ErrDamaged means that a stored row can't be read.
var ErrDamaged = errors.New("the history holds a damaged row")

// Damaged marks an error, unless it is nil, as ErrDamaged.
func Damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

// Answer is an error that comes of what the database holds. A transaction returns it as it is, and not as ErrUnavailable.
type Answer interface {
	error
	IsAnswer()
}

// isAnswer reports whether an error comes of what the database holds, and not of reaching it.
func isAnswer(err error) bool {
	_, isMarked := errors.AsType[Answer](err)
	return isMarked || errors.Is(err, ErrNotFound) || errors.Is(err, ErrExpiredCursor) || errors.Is(err, ErrDamaged)
}

func unavailable(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, ErrUnavailable) {
		return err
	}
	if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
