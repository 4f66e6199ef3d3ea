// Package bench is `chainbell bench`: a bounded load, its receiver, and the bare sign-and-POST that it is compared with.
package bench

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// options are the flags.
type options struct {
	deliveries, runs        int
	publishers, batch, rate int
	channels, addresses     int
	hung, hungBacklog       int
	retries                 int
	restart, asJSON         bool
	onDeposit               bool
	neighbour               string
	neighbourSize           int
	floodFile, binary       string

	apiURL, credentials, opsURL string
	receiverListen              string
	outpostURL, outpostKey      string
	// serveArgs go to the `serve` that the bench starts.
	serveArgs []string
}

// Command returns `chainbell bench`.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "bench [flags] [-- flags of serve]",
		Short: "Measure throughput, latency and memory under a made-up load",
		Long: `Publishes 2 KB transactions, receives and verifies their webhooks, and counts those lost or repeated.
Before each run it measures bare sign-and-POST to the same receiver, as the ceiling.

By default it starts its own serve on a temporary directory. With --api-url it loads a running installation, in
projects that it makes and then deletes; that installation must allow http:// deliveries to --receiver-listen.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unexpected %q; flags of serve go after --", args[0])
			}
			o.serveArgs, o.addresses = args, max(o.addresses, o.channels)
			o.apiURL = strings.TrimRight(o.apiURL, "/")
			o.opsURL = strings.TrimRight(o.opsURL, "/")
			o.outpostURL = strings.TrimRight(o.outpostURL, "/")
			o.neighbourSize = cmp.Or(o.neighbourSize, neighbours[o.neighbour].size)
			if err := o.check(); err != nil {
				return err
			}
			result, err := run(cmd.Context(), o, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return errors.Join(result.print(cmd.OutOrStdout(), o.asJSON), result.verdict())
		},
	}
	f := cmd.Flags()
	f.IntVar(&o.deliveries, "deliveries", 50_000, "transactions in a run; each makes one delivery")
	f.IntVar(&o.runs, "runs", 3, "runs, one after another on the same installation")
	f.IntVar(&o.publishers, "publishers", 64, "requests to ingest at once")
	f.IntVar(&o.batch, "batch", 1, "transactions in a request")
	f.IntVar(&o.rate, "rate", 0, "transactions a second; 0 is as fast as they are accepted")
	f.IntVar(&o.channels, "channels", 100, "channels that share the load, each in its own project")
	f.IntVar(&o.addresses, "addresses", 0, "tracked addresses that share the load; at least one a channel")
	f.IntVar(&o.hung, "hung", 0, "further channels whose endpoints never answer")
	f.IntVar(&o.hungBacklog, "hung-backlog", 100_000, "notifications queued for the hung channels in all")
	f.IntVar(&o.retries, "retries", 0, "retries to leave waiting for an hour before the runs")
	var kinds []string
	for _, name := range slices.Sorted(maps.Keys(neighbours)) {
		kinds = append(kinds, fmt.Sprintf("%s (%d %s)", name, neighbours[name].size, neighbours[name].what))
	}
	f.StringVar(&o.neighbour, "neighbour", "", "what one further project does meanwhile, a `kind` of: "+strings.Join(kinds, ", "))
	f.IntVar(&o.neighbourSize, "neighbour-size", 0, "another number for the neighbour")
	f.StringVar(
		&o.floodFile,
		"flood",
		"",
		"a `file` of records that nobody tracks, published as fast as they are accepted during each run",
	)
	f.StringVar(&o.binary, "binary", "", "another chainbell `program` to run as serve, such as an earlier release")
	f.BoolVar(&o.restart, "restart", false, "after the runs, time adding an address, and how long a restarted serve takes to be ready")
	f.BoolVar(&o.onDeposit, "deposits", false, "subscribe with the deposit trigger, so that latency includes the wait for 12 blocks")
	f.BoolVar(&o.asJSON, "json", false, "print JSON, with a sample every few seconds")
	f.StringVar(&o.apiURL, "api-url", "", "`URL` of a running installation to load")
	f.StringVar(&o.credentials, "credentials", "", "`file` with that installation's credentials, as init prints them")
	f.StringVar(&o.opsURL, "ops-url", "", "`URL` of one of its --ops-listen, whose CPU time and memory are then shown")
	f.StringVar(&o.receiverListen, "receiver-listen", "127.0.0.1:0", "`address` of the receiver, as the dispatchers reach it")
	f.StringVar(&o.outpostURL, "outpost-url", "", "`URL` of a running Outpost to load in place of Chainbell")
	f.StringVar(&o.outpostKey, "outpost-key", "", "that Outpost's admin API `key`")
	return cmd
}

func (o *options) check() error {
	for _, n := range []struct {
		flag             string
		value, low, high int
	}{
		{"deliveries", o.deliveries, 1, 20_000_000}, {"runs", o.runs, 1, 20}, {"publishers", o.publishers, 1, 4096},
		{"batch", o.batch, 1, 10_000}, {"rate", o.rate, 0, 1_000_000}, {"channels", o.channels, 1, 100_000},
		{"addresses", o.addresses, 1, 20_000_000}, {"hung", o.hung, 0, 10_000}, {"hung-backlog", o.hungBacklog, 0, 5_000_000},
		{"retries", o.retries, 0, 5_000_000}, {"neighbour-size", o.neighbourSize, 0, 5_000_000},
	} {
		if n.value < n.low || n.value > n.high {
			return fmt.Errorf("--%s must be from %d to %d", n.flag, n.low, n.high)
		}
	}
	own := o.apiURL == "" && o.outpostURL == ""
	switch {
	case o.apiURL != "" && o.outpostURL != "":
		return errors.New("give --api-url or --outpost-url, not both")
	case (o.apiURL == "") != (o.credentials == ""):
		return errors.New("--api-url and --credentials go together")
	case o.neighbour != "" && neighbours[o.neighbour].size == 0:
		return errors.New("--neighbour must be backlog, fan-out, replay or subscriptions")
	case o.outpostURL != "" && (o.neighbour != "" || o.floodFile != ""):
		return errors.New("--neighbour and --flood can't go with --outpost-url")
	case !own && (o.restart || o.binary != "" || len(o.serveArgs) > 0):
		return errors.New("--restart, --binary and the flags of serve are for the serve that the bench starts itself")
	case o.outpostURL != "" && (o.batch > 1 || o.retries > 0):
		return errors.New("--batch and --retries can't go with --outpost-url: it takes one event a request, and has its own retry settings")
	}
	return nil
}
