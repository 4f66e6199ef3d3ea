package demo

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/pkg/webhook"
)

// withdrawalLife is the statuses that a withdrawal passes, one for each block.
var withdrawalLife = []string{"Submitted", "PendingSignature", "Broadcasting", "Confirming", "Completed"}

// trickle makes up what an indexer and a custody platform would publish.
type trickle struct {
	chain        *chain
	projectID    string
	serial, step int
	mempool      []transfer
	// received is the last payment that came in, which the next withdrawal spends from, so that no balance is negative.
	received transfer
}

// next mines the mempool, fills it again, and moves a withdrawal on.
func (t *trickle) next() []ingest.Record {
	records := t.chain.mine(t.mempool...)
	t.mempool = nil
	for range 1 + rand.N(3) {
		t.serial++
		pending := transfer{
			serial:     t.serial,
			wallet:     wallets[rand.N(len(wallets))],
			token:      ether,
			hundredths: 1 + rand.Int64N(400),
		}
		if t.serial%2 == 0 {
			pending.token = dollar
			pending.hundredths = 500 + rand.Int64N(400_000)
		}
		if t.serial%3 == 0 && t.received.hundredths > 1 {
			pending = t.received
			pending.serial = t.serial
			pending.outgoing = true
			pending.hundredths /= 2
		} else {
			t.received = pending
		}
		t.mempool = append(t.mempool, pending)
		records = append(records, pending.record(nil))
	}
	records = append(records, t.custodyEvents()...)
	t.step++
	return records
}

func (t *trickle) custodyEvents() []ingest.Record {
	number := t.step / len(withdrawalLife)
	stage := t.step % len(withdrawalLife)
	now := time.Now().UTC().Truncate(time.Millisecond)
	withdrawal := webhook.TransactionData{
		TransactionID: fmt.Sprint("wd-", 1001+number), Type: "Withdrawal", Status: withdrawalLife[stage],
		VaultID: "vault-1", VaultName: "Operations", AssetID: "ETH", AssetSymbol: "ETH", AssetNetwork: "Ethereum",
		SourceWalletID: "wallet-1", SourceAddress: address("Hot wallet"), DestinationAddress: address(fmt.Sprint("payee", number)),
		Amount: amount(ether, int64(40+number*37%300)).Formatted,
	}
	if stage == 0 {
		withdrawal.CreatedAt = now
		wallet := webhook.WalletData{
			WalletID: fmt.Sprint("wallet-", 2+number), VaultID: "vault-1", AssetID: "ETH", Status: "Active",
			DepositAddress: address(fmt.Sprint("wallet", number)), CreatedAt: now,
		}
		// The receiver refuses a wallet with no label, so a few deliveries end up dead.
		if number%10 != 0 {
			wallet.Label = fmt.Sprint("Customer ", 500+number)
		}
		return []ingest.Record{
			t.event("wallet.created", "wallet", wallet.WalletID, wallet),
			t.event("transaction.created", "transaction", withdrawal.TransactionID, withdrawal),
		}
	}
	withdrawal.PreviousStatus = withdrawalLife[stage-1]
	var after []ingest.Record
	if withdrawal.Status == "Completed" {
		withdrawal.CompletedAt = now
		withdrawal.TxHash = hash("withdrawal", number)
		after = append(
			after,
			t.event("balance.updated", "balance", "vault-1:ETH", webhook.BalanceData{VaultAccountID: "vault-1", AssetID: "ETH"}),
		)
	}
	return append([]ingest.Record{t.event("transaction.status.updated", "transaction", withdrawal.TransactionID, withdrawal)}, after...)
}

func (t *trickle) event(eventType, entityType, entityID string, data any) ingest.Event {
	encoded, _ := json.Marshal(data) // It holds only strings and times of today.
	return ingest.Event{
		ProjectID: t.projectID, EventID: fmt.Sprint(eventType, "/", t.step),
		EventType: eventType, EntityType: entityType, EntityID: entityID, Timestamp: time.Now(), Data: encoded,
	}
}
