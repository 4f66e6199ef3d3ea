package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/pkg/ingest"
)

// addPayments makes invoices and payouts, and gives the trickle the transfers that settle some. It returns the page of
// an invoice that stays open.
func (d *demo) addPayments(ctx context.Context, t *trickle) (paymentURL string, err error) {
	for n, order := range []struct {
		token       ingest.Token
		asked, paid int64
		expiresIn   time.Duration
	}{
		{dollar, 4_999, 4_999, time.Hour},
		{ether, 25, 0, 2 * time.Minute},
		{dollar, 12_000, 10_000, 24 * time.Hour},
		{dollar, 8_950, 0, 24 * time.Hour},
	} {
		wallet := fmt.Sprint("Order ", 1041+n)
		if _, err := d.api.CreateAddress(ctx, client.AddressInput{Value: address(wallet), Label: &wallet}); err != nil {
			return "", fmt.Errorf("track an order's address: %w", err)
		}
		invoice, err := d.api.CreateInvoice(ctx, client.InvoiceInput{
			Address: address(wallet), AssetGID: order.token.GID, Amount: amount(order.token, order.asked).Base,
			ExpiresAt: time.Now().Add(order.expiresIn), Metadata: json.RawMessage(fmt.Sprintf(`{"order":%d}`, 1041+n)),
		})
		if err != nil {
			return "", fmt.Errorf("create an invoice: %w", err)
		}
		paymentURL = invoice.Item.PaymentURL
		if order.paid > 0 {
			t.mempool = append(t.mempool, transfer{serial: 10 + n, wallet: wallet, token: order.token, hundredths: order.paid})
		}
	}

	sent := transfer{serial: 20, wallet: "Hot wallet", outgoing: true, token: ether, hundredths: 120}
	t.mempool = append(t.mempool, sent)
	for _, payout := range []client.PayoutInput{
		{ChainGID: ethereum, Txid: hash("transaction", sent.serial), Reference: "Withdrawal 7001"},
		{ChainGID: ethereum, Txid: hash("never broadcast"), Reference: "Withdrawal 7002", StuckAfter: new(5)},
	} {
		if _, err := d.api.CreatePayout(ctx, payout); err != nil {
			return "", fmt.Errorf("register a payout: %w", err)
		}
	}
	return paymentURL, nil
}
