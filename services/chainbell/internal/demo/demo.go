// Package demo runs the real pipeline on a temporary directory, with made-up transactions and local receivers.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/node"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

const anyPort = "127.0.0.1:0"

// Command is `chainbell demo`.
func Command() *cobra.Command {
	settings := config.Defaults()
	var stay bool
	cmd := &cobra.Command{
		Use: "demo", Short: "Show signed deliveries and a retry, on a temporary installation", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return run(cmd.Context(), settings, stay, cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&stay, "stay", false, "keep running with a trickle of activity, to explore the console and the API")
	cmd.Flags().StringVar(&settings.Listen, "listen", anyPort, "`address` of the API and the console; port 0 is any free one")
	cmd.Flags().StringVar(&settings.OpsListen, "ops-listen", anyPort, "`address` of /healthz, /readyz and /metrics")
	return cmd
}

func run(ctx context.Context, settings *config.Settings, stay bool, out io.Writer) (err error) {
	settings.DataDir, err = os.MkdirTemp("", "chainbell-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(settings.DataDir)
	settings.AllowHTTP = true
	settings.AllowCIDRs = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	settings.RetrySchedule = []time.Duration{time.Second, 20 * time.Second, time.Minute}
	settings.OutboundRetrySchedule = []time.Duration{time.Second, 5 * time.Second}
	// Failed attempts are warnings, and here they are the point.
	settings.LogLevel, settings.LogFormat = slog.LevelError, "text"
	log, flush := settings.Logger()
	defer flush()

	// The receivers outlive the node, so that its last sends finish.
	endpoints, err := startReceivers()
	if err != nil {
		return err
	}
	defer endpoints.close()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var shown bool
	n := &node.Node{Settings: settings, Role: config.Serve, Logger: log, Beside: func(ctx context.Context, started node.Started) error {
		defer stop()
		d, err := connect(started, endpoints, out)
		if err == nil {
			err = d.tour(ctx)
		}
		shown = err == nil
		if shown && stay {
			err = d.stay(ctx, started.APIURL, settings.DataDir)
		}
		if ctx.Err() != nil {
			// A call that a signal cut short is no fault.
			return nil
		}
		return err
	}}
	if err := n.Run(ctx); err != nil || shown {
		return err
	}
	return errors.New("stopped before the deliveries arrived")
}

// demo plays a tenant and an indexer, through the public packages as they would.
type demo struct {
	api, management *client.Client
	indexer         *ingest.Client
	credentials     catalog.Credentials
	endpoints       *receivers
	chain           *chain
	out             io.Writer
}

func connect(started node.Started, endpoints *receivers, out io.Writer) (*demo, error) {
	keys := *started.Credentials
	api, apiErr := client.New(started.APIURL, keys.APIKey)
	management, managementErr := client.New(started.APIURL, keys.ManagementKey)
	indexer, indexerErr := ingest.NewHTTP(started.APIURL, keys.IngestKey)
	return &demo{
			api,
			management,
			indexer,
			keys,
			endpoints,
			&chain{height: 21_000_000},
			out,
		}, errors.Join(
			apiErr,
			managementErr,
			indexerErr,
		)
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

// channel makes a channel to one of the local receivers, with its subscriptions, and returns its id.
func (d *demo) channel(
	ctx context.Context,
	path string,
	in client.ChannelInput,
	answer answer,
	subscriptions ...client.SubscriptionInput,
) (string, error) {
	in.Config.URL = d.endpoints.url + path
	created, err := d.api.CreateChannel(ctx, in)
	if err != nil {
		return "", fmt.Errorf("create the channel %s: %w", in.Name, err)
	}
	d.endpoints.channel(path, created.WebhookSecret, answer)
	for _, subscription := range subscriptions {
		subscription.ChannelID = created.Item.ID
		if _, err := d.api.CreateSubscription(ctx, subscription); err != nil {
			return "", fmt.Errorf("create the subscription %s: %w", subscription.Name, err)
		}
	}
	return created.Item.ID, nil
}
