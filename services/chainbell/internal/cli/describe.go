package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/chainbell/chainbell/pkg/webhook"
)

// describe verifies a delivery, and returns a heading and its details.
func describe(body []byte, signature, secret string) ([]string, error) {
	// An outbound signature is bare hex. The secret doesn't tell, since a channel's may come from another sender.
	if !strings.Contains(signature, "=") {
		if err := webhook.VerifyOutbound(body, signature, secret); err != nil {
			return nil, err
		}
		event, err := webhook.ParseOutbound(body)
		return describeEvent(event), err
	}
	if err := webhook.Verify(body, signature, secret, time.Now()); err != nil {
		return nil, err
	}
	n, err := webhook.ParseNotification(body)
	heading := "notification " + n.EventID
	if n.IsTest {
		heading = "test " + heading
	}
	var details []string
	switch {
	case n.Deposit != nil:
		details = describeDeposit(n.Deposit)
	case n.Outbound != nil:
		details = describeEvent(*n.Outbound)
	default:
		details = describeTransaction(n)
	}
	return append([]string{heading}, details...), err
}

func describeEvent(event webhook.OutboundEvent) []string {
	lines := []string{event.EventType + " " + event.EntityID}
	t := event.Transaction
	if t != nil {
		lines = append(lines, fmt.Sprintf("%s of %s %s: %s", t.Type, t.Amount, t.AssetSymbol, t.Status))
	}
	return lines
}

func describeDeposit(d *webhook.DepositState) []string {
	what := "deposit confirmed"
	if d.State != "confirmed" {
		what = "deposit reversed"
	}
	return []string{
		fmt.Sprintf("%s on %s, in block %d", d.TxID, d.ChainGID, d.BlockHeight),
		strings.TrimSpace(fmt.Sprintf("%s: %s  %s  %s", what, describeAmount(d.Amount, d.Asset.GID, d.Asset.Symbol), d.Address, d.Label)),
	}
}

func describeTransaction(n webhook.Notification) []string {
	where := "in the mempool"
	switch {
	case n.Reason != "":
		where = fmt.Sprintf("%s (%s)", n.State, n.Reason)
	case n.Item.Details.Block != nil:
		where = fmt.Sprint("in block ", n.Item.Details.Block.Height)
	}
	lines := []string{n.Item.TxID + " on " + n.Item.ChainGID + ", " + where}
	for _, entry := range n.Item.Activity {
		amount := describeAmount(entry.Delta, entry.AssetGID, n.References.Tokens[entry.AssetGID].Symbol)
		line := fmt.Sprintf("%-3s %s  %s  %s", entry.Direction, amount, entry.Address, n.References.Addresses[entry.Address])
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func describeAmount(amount webhook.Amount, assetGID, symbol string) string {
	if amount.Formatted == "" {
		return amount.Base + " base units of " + assetGID
	}
	return amount.Formatted + " " + cmp.Or(symbol, assetGID)
}
