package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/internal/family"
)

var attemptTable = table[client.Attempt]{
	[]string{"TIME", "NOTIFICATION", "ATTEMPT", "TOOK", "RESULT", "REPLY"},
	func(a client.Attempt) []string {
		return []string{
			when(&a.AttemptedAt),
			a.NotificationID,
			strconv.Itoa(a.Number),
			fmt.Sprint(a.DurationMs, "ms"),
			result(a),
			brief(a.ResponseBody),
		}
	},
}

func result(a client.Attempt) string {
	return cmp.Or(text(a.Error), text(a.StatusCode), "acknowledged")
}

func attemptPages(ctx context.Context, c *call) (pager[client.Attempt], error) {
	id, err := channels.find(ctx, c, c.args[0])
	return func(limit int, cursor string) ([]client.Attempt, client.Meta, error) {
		page, err := c.api.ListChannelLogs(ctx, id, client.ListChannelLogsParams{Limit: limit, Cursor: cursor})
		if err != nil {
			return nil, client.Meta{}, err
		}
		return page.Items, page.Meta, nil
	}, err
}

func testChannelCommand() *cobra.Command {
	var input client.TestInput
	cmd := channels.command(
		"test",
		"Send a signed sample, and say how the endpoint answered",
		func(ctx context.Context, c *call, id string) error {
			queued, err := c.api.TestChannel(ctx, id, input)
			if err != nil {
				return err
			}
			attempt, err := firstAttempt(ctx, c.api, queued.NotificationID)
			if err != nil {
				return fmt.Errorf("the test is queued as notification %s, but its outcome is unknown: %w", queued.NotificationID, err)
			}
			if err := attemptTable.print(c, []client.Attempt{attempt}); err != nil || attempt.IsSuccess {
				return err
			}
			return errors.New("the test was not delivered")
		},
	)
	choice(
		cmd,
		&input.Family,
		"family",
		"`family` of the sample, by default "+family.EVM+": "+strings.Join(family.Names(), ", "),
		family.Names()...)
	return cmd
}

// firstAttempt waits until the history has it.
func firstAttempt(ctx context.Context, api *client.Client, id string) (client.Attempt, error) {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return client.Attempt{}, err
		}
		n, err := api.GetNotification(ctx, id)
		if err != nil && !notFound(err) && status(err) != http.StatusTooManyRequests {
			return client.Attempt{}, err
		}
		if err == nil && len(n.Item.Attempts) > 0 {
			return n.Item.Attempts[0], nil
		}
	}
	return client.Attempt{}, errors.New("no attempt was recorded in 30 seconds; are a dispatcher and a recorder running?")
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
