package demo

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/pkg/webhook"
)

const (
	blockTime = 3 * time.Second
	// openingBlocks are published at once, enough for the deepest trigger to fire.
	openingBlocks = 16
)

// stay fills the installation, and publishes a block now and then until ctx ends.
func (d *demo) stay(ctx context.Context, apiURL, dataDir string) error {
	if err := errors.Join(d.addChannels(ctx), d.addOutbound(ctx), d.addTenants(ctx)); err != nil {
		return err
	}
	t := trickle{chain: d.chain, projectID: d.credentials.ProjectID, serial: 100}
	paymentURL, err := d.addPayments(ctx, &t)
	if err != nil {
		return err
	}
	var opening []ingest.Record
	for range openingBlocks {
		opening = append(opening, t.next()...)
	}
	if err := d.indexer.Publish(ctx, opening...); err != nil {
		return err
	}
	d.say(`
Console:         %s
A payer's page:  %s
API key:         %s
Management key:  %s
Ingest key:      %s
Command line:    chainbell channels list --data-dir %s

A made-up block follows every %s. Ctrl-C stops the demo and removes its data.`,
		apiURL, paymentURL, d.credentials.APIKey, d.credentials.ManagementKey, d.credentials.IngestKey, dataDir, blockTime)

	for ticks := time.Tick(blockTime); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			if err := d.indexer.Publish(ctx, t.next()...); err != nil {
				return err
			}
		}
	}
}

// failing answers after a moment, and fails one time in so many.
func failing(oneIn int, failure reply) reply {
	time.Sleep(10*time.Millisecond + rand.N(80*time.Millisecond))
	if rand.N(oneIn) == 0 {
		return failure
	}
	return accepted
}

func (d *demo) addChannels(ctx context.Context) error {
	_, ledgerErr := d.channel(
		ctx,
		"/ledger",
		client.ChannelInput{
			Name:   "Ledger",
			Config: client.ChannelConfigInput{PayloadVersion: "v1", Headers: map[string]string{"X-Environment": "demo"}},
		},
		func(webhook.Notification) reply { return accepted },
		client.SubscriptionInput{Name: "Confirmed transfers", Trigger: client.Trigger{Kind: "network"}},
	)
	_, riskErr := d.channel(
		ctx,
		"/risk",
		client.ChannelInput{
			Name:   "Risk alerts",
			Config: client.ChannelConfigInput{RateLimit: new(50), ExtraSignatures: []string{"ed25519"}},
		},
		func(webhook.Notification) reply { return failing(3, unavailable) },
		client.SubscriptionInput{
			Name:    "Pending withdrawals",
			Trigger: client.Trigger{Kind: "mempool"},
			Filter:  client.Filter{Direction: "out"},
		},
		client.SubscriptionInput{
			Name: "1,000 USDC or more, 3 blocks deep", Trigger: client.Trigger{Kind: "block", AfterBlocks: new(3)},
			Filter: client.Filter{AssetGIDs: []string{dollar.GID}, MinAmount: "1000000000"},
		},
		client.SubscriptionInput{
			Name:    "Treasury movements",
			Trigger: onBlock,
			Filter:  client.Filter{Addresses: []string{address("Treasury")}},
			Enabled: new(false),
		},
	)
	// Its first notifications use up their attempts and disable it, and later ones are held.
	_, billingErr := d.channel(ctx, "/billing",
		client.ChannelInput{Name: "Old billing system", Config: client.ChannelConfigInput{MaxAttempts: 2}},
		func(webhook.Notification) reply {
			return reply{http.StatusBadGateway, "<html><body><h1>502 Bad Gateway</h1></body></html>"}
		},
		client.SubscriptionInput{Name: "USDC payments", Trigger: onBlock, Filter: client.Filter{AssetGIDs: []string{dollar.GID}}})
	return errors.Join(ledgerErr, riskErr, billingErr)
}

func (d *demo) addOutbound(ctx context.Context) error {
	endpoint, err := d.api.PutOutbound(ctx, client.OutboundInput{URL: d.endpoints.url + "/custody"})
	if err != nil {
		return err
	}
	d.endpoints.outbound("/custody", *endpoint.SigningSecret, func(event webhook.OutboundEvent) reply {
		if event.Wallet != nil && event.Wallet.Label == "" {
			return reply{http.StatusUnprocessableEntity, `{"error":"label is required"}`}
		}
		return failing(8, unavailable)
	})
	return nil
}

func (d *demo) addTenants(ctx context.Context) error {
	_, projectErr := d.management.CreateProject(ctx, d.credentials.WorkspaceID, client.NameInput{Name: "Staging"})
	_, keyErr := d.management.CreateProjectKey(ctx, d.credentials.ProjectID, client.KeyInput{
		Name: "Support desk", Permissions: []string{"api:channel:read", "api:notification:read"}, ExpiresAt: time.Now().AddDate(0, 3, 0),
	})
	_, memberErr := d.management.InviteMember(
		ctx,
		d.credentials.WorkspaceID,
		client.MemberInput{Email: "support@example.com", Role: "viewer"},
	)
	return errors.Join(projectErr, keyErr, memberErr)
}
