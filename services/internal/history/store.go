package history

import (
	"context"
	"time"
)

// Store is the history. It is safe for concurrent use.
type Store struct{}

func Open(ctx context.Context, url string) (*Store, error) { return &Store{}, nil }
func (s *Store) Close() error                              { return nil }
func (s *Store) Ping(ctx context.Context) error            { return ErrUnavailable }
func (s *Store) Write(ctx context.Context, b Batch) error  { return ErrUnavailable }
func (s *Store) Notifications(ctx context.Context, scope Scope, f Filter, p Page) ([]Notification, string, error) {
	return nil, "", ErrUnavailable
}
func (s *Store) Notification(ctx context.Context, scope Scope, id string) (Notification, []Attempt, error) {
	return Notification{}, nil, ErrUnavailable
}
func (s *Store) ChannelLogs(ctx context.Context, projectID, channelID string, p Page) ([]Attempt, string, error) {
	return nil, "", ErrUnavailable
}
func (s *Store) Known(ctx context.Context, ids []string) (map[string]bool, error) {
	return nil, ErrUnavailable
}
func (s *Store) Transaction(ctx context.Context, chainGID, txid string) (Transaction, error) {
	return Transaction{}, ErrUnavailable
}
func (s *Store) Hold(ctx context.Context, channelID string, held []Held) error { return ErrUnavailable }
func (s *Store) HeldChannels(ctx context.Context) ([]string, error)            { return nil, ErrUnavailable }
func (s *Store) Held(ctx context.Context, channelID string, limit int) ([]Held, error) {
	return nil, ErrUnavailable
}
func (s *Store) Release(ctx context.Context, channelID string, sequences []uint64) error {
	return ErrUnavailable
}
func (s *Store) DropHeld(ctx context.Context, channelID string) error { return ErrUnavailable }
func (s *Store) Expire(ctx context.Context, before time.Time, disabled, deleted []string) (int, error) {
	return 0, ErrUnavailable
}
func (s *Store) Stats(ctx context.Context, scope Scope, since, until time.Time, step time.Duration) ([]Bucket, error) {
	return nil, ErrUnavailable
}
func (s *Store) Backlog(ctx context.Context, scope Scope) (Backlog, error) {
	return Backlog{}, ErrUnavailable
}
