package demo

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/pkg/webhook"
)

// tourTimeout is far above the two seconds that the tour takes, so that a busy machine isn't taken for a broken one.
const tourTimeout = 30 * time.Second

// confirmations is Ethereum's built-in policy.
const confirmations = 12

var onBlock = client.Trigger{Kind: "block"}

type arrival struct {
	webhook.Notification
	reply reply
}

// tour publishes three deposits, and returns once the receiver has accepted each.
func (d *demo) tour(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, tourTimeout)
	defer cancel()
	deposits := []transfer{
		{serial: 1, wallet: wallets[0], token: ether, hundredths: 150},
		{serial: 2, wallet: wallets[1], token: dollar, hundredths: 250_000},
		{serial: 3, wallet: wallets[2], token: ether, hundredths: 25},
	}
	var addresses client.ImportInput
	for _, label := range wallets {
		addresses.Items = append(addresses.Items, client.AddressInput{Value: address(label), Label: &label})
	}
	if _, err := d.api.ImportAddresses(ctx, addresses); err != nil {
		return fmt.Errorf("track the addresses: %w", err)
	}

	arrivals := make(chan arrival)
	var failed atomic.Bool
	failOnce := func(n webhook.Notification) reply {
		said := accepted
		if !failed.Swap(true) {
			said = unavailable
		}
		select {
		case arrivals <- arrival{n, said}:
		case <-ctx.Done():
		}
		return said
	}
	_, err := d.channel(ctx, "/deposits", client.ChannelInput{Name: "Deposits"}, failOnce,
		client.SubscriptionInput{Name: "Deposits", Trigger: client.Trigger{Kind: "deposit"}})
	if err != nil {
		return err
	}
	d.say("Chainbell is running on a temporary directory, with a channel to a local receiver that will fail once.")
	d.say(
		"Publishing a made-up block with %d deposits to tracked addresses, and the %d blocks that confirm it.\n",
		len(deposits),
		confirmations,
	)
	start := time.Now()
	records := d.chain.mine(deposits...)
	for range confirmations {
		records = append(records, d.chain.mine()...)
	}
	if err := d.indexer.Publish(ctx, records...); err != nil {
		return err
	}

	attempts, delivered := map[string]int{}, map[string]bool{}
	for len(delivered) < len(deposits) {
		select {
		case <-ctx.Done():
			return fmt.Errorf("only %d of %d deposits were delivered and verified in %s", len(delivered), len(deposits), tourTimeout)
		case a := <-arrivals:
			attempts[a.EventID]++
			outcome := "delivered"
			if a.reply.status != http.StatusOK {
				outcome = "will retry"
			} else {
				delivered[a.EventID] = true
				if attempts[a.EventID] > 1 {
					outcome = "delivered by the retry"
				}
			}
			d.say("  %4.2fs  %.8s  %7s %-4s to %-12s  signature verified  attempt %d: %d, %s", time.Since(start).Seconds(), a.EventID,
				a.Deposit.Amount.Formatted, a.Deposit.Asset.Symbol, a.Deposit.Label,
				attempts[a.EventID], a.reply.status, outcome)
		}
	}
	d.say("\nAll %d were delivered. A receiver credits each deposit's key once, and takes it back if it is reversed.", len(deposits))
	return nil
}
