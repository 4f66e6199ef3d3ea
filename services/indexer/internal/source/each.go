package source

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Each reads something for each item, limit at a time, and stops at the first error.
func Each[T, R any](ctx context.Context, limit int, items []T, read func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i, item := range items {
		if running.Err() != nil {
			break
		}
		group.Go(func() (err error) {
			results[i], err = read(running, item)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return results, ctx.Err()
}
