package cli

import (
	"context"
	"errors"
	"math"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
)

const maxPage = 100

// pager reads one page of a list.
type pager[T any] func(limit int, cursor string) ([]T, client.Meta, error)

// take reads up to limit items, and reports whether there are more.
func (read pager[T]) take(limit int) (items []T, more bool, err error) {
	items = []T{}
	for cursor := ""; len(items) < limit; {
		page, meta, err := read(min(limit-len(items), maxPage), cursor)
		items = append(items, page...)
		if err != nil || meta.NextCursor == nil {
			return items, false, err
		}
		cursor = *meta.NextCursor
	}
	return items, true, nil
}

func (read pager[T]) all() ([]T, error) {
	items, _, err := read.take(math.MaxInt)
	return items, err
}

// table is how a kind of object is listed.
type table[T any] struct {
	header []string
	cells  func(T) []string
}

func (t table[T]) print(c *call, items []T) error {
	if c.asJSON {
		return PrintJSON(c.cmd.OutOrStdout(), items)
	}
	return PrintTable(c.cmd.OutOrStdout(), t.header, items, t.cells)
}

func (t table[T]) command(
	use, short string,
	args cobra.PositionalArgs,
	pages func(context.Context, *call) (pager[T], error),
) *cobra.Command {
	var (
		limit int
		all   bool
	)
	cmd := apiCommand(use, short, args, func(ctx context.Context, c *call) error {
		if all {
			limit = math.MaxInt
		} else if limit < 1 {
			return errors.New("--limit must be at least 1; for no limit give --all")
		}
		read, err := pages(ctx, c)
		if err != nil {
			return err
		}
		items, more, err := read.take(limit)
		if err != nil {
			return err
		}
		if more {
			defer c.note("These are the newest %d. For more, give --limit or --all.", limit)
		}
		return t.print(c, items)
	})
	cmd.Flags().IntVar(&limit, "limit", 50, "the most to list")
	cmd.Flags().BoolVar(&all, "all", false, "list all, however many")
	return cmd
}
