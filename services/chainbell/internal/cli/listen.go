package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

const (
	temporaryName = "chainbell listen (temporary)"
	// serveWait lets `listen` be started in the same breath as `serve`.
	serveWait = 20 * time.Second
)

type listener struct {
	selection
	port, count  int
	secret, file string
}

func listenCommand() *cobra.Command {
	var l listener
	cmd := command(
		"listen",
		"Receive, verify and print deliveries on this machine",
		cobra.NoArgs,
		l.run,
		catalog.KeyAPI,
		catalog.KeyIngest,
	)
	cmd.Long = `Receive, verify and print deliveries on this machine.

It makes a channel and a subscription for itself, tracks each --address, and removes the channel when it stops.
Chainbell must run on this machine, with --allow-http --allow-cidr 127.0.0.1.

With --secret it sets nothing up, and verifies the deliveries of a channel or outbound endpoint of your own.`
	l.declare(cmd)
	cmd.Flag("address").Usage = "`addresses` to track and listen for; by default all that are tracked"
	cmd.Flags().IntVar(&l.port, "port", 0, "`port` to listen on, at 127.0.0.1; by default any free one")
	cmd.Flags().StringVar(&l.secret, "secret", "", "signing `secret` of an existing channel or outbound endpoint")
	cmd.Flags().StringVar(&l.file, "publish", "", "`file` of records to publish once listening")
	cmd.Flags().IntVar(&l.count, "count", 0, "stop after this many deliveries")
	for _, flag := range []string{"trigger", "after-blocks", "address", "chain", "asset", "direction", "min-amount"} {
		cmd.MarkFlagsMutuallyExclusive("secret", flag)
	}
	return cmd
}

func (l *listener) run(ctx context.Context, c *call) (err error) {
	// A closed terminal or pipe would otherwise end the process before it has removed its channel.
	signal.Ignore(syscall.SIGPIPE)
	ctx, restore := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer restore()
	socket, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(l.port))
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	defer socket.Close()
	url := "http://" + socket.Addr().String()
	if l.secret == "" {
		var channel *client.CreatedChannel
		channel, err = createTemporary(ctx, c, url)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, removeTemporary(ctx, c, channel.Item.ID)) }()
		if _, err := c.track(ctx, entries(l.filter.Addresses, nil)); err != nil {
			return fmt.Errorf("--address: %w", err)
		}
		if _, err := c.api.CreateSubscription(ctx, l.subscription(c, temporaryName, channel.Item.ID)); err != nil {
			return err
		}
		l.secret = channel.WebhookSecret
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	p := &printer{call: c, secret: l.secret, left: l.count, stop: stop}
	server := &http.Server{Handler: p, ReadTimeout: 30 * time.Second}
	c.note("Listening at %s. Ctrl-C stops.", url)
	go func() { p.fail(server.Serve(socket)) }()
	defer func() {
		// The last delivery gets its answer before its channel goes.
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if server.Shutdown(closing) != nil {
			server.Close()
		}
	}()
	if l.file != "" {
		if _, err := c.publish(ctx, l.file, ""); err != nil && ctx.Err() == nil {
			return err
		}
	}
	<-ctx.Done()
	if failure, ok := errors.AsType[printerError](context.Cause(ctx)); ok {
		return failure
	}
	return nil
}

func createTemporary(ctx context.Context, c *call, url string) (_ *client.CreatedChannel, err error) {
	c.api, err = c.client(catalog.KeyAPI)
	if errors.Is(err, errNoServe) {
		c.note("Waiting for `chainbell serve` on %s.", c.dataDir)
		for deadline := time.Now().Add(serveWait); errors.Is(err, errNoServe) && time.Now().Before(deadline) && pause(ctx, 50*time.Millisecond) == nil; {
			c.api, err = c.client(catalog.KeyAPI)
		}
	}
	if err != nil {
		return nil, err
	}
	// With few attempts, a channel that a killed listener leaves behind soon disables itself.
	channel, err := c.api.CreateChannel(
		ctx,
		client.ChannelInput{Name: temporaryName, Config: client.ChannelConfigInput{URL: url, MaxAttempts: 2}},
	)
	if status(err) == http.StatusBadRequest {
		return nil, fmt.Errorf("%w\nTo let it deliver to this machine: chainbell serve --allow-http --allow-cidr 127.0.0.1", err)
	}
	return channel, err
}

func removeTemporary(ctx context.Context, c *call, channelID string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := c.api.DeleteChannel(ctx, channelID); err != nil && !notFound(err) {
		return fmt.Errorf("the temporary channel is left; remove it with `chainbell channels delete %s`: %w", channelID, err)
	}
	return nil
}
