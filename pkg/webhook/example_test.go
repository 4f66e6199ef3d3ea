package webhook_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/chainbell/chainbell/pkg/webhook"
)

func ExampleHandler() {
	http.Handle("/hook", webhook.Handler(os.Getenv("WEBHOOK_SECRET"), func(_ context.Context, n webhook.Notification) error {
		if d := n.Deposit; d != nil {
			// Keep the highest revision of each key. A reversal's credit is 0.
			fmt.Println(d.Key, d.Revision, d.Label, d.Credit())
		}
		return nil // an error makes Chainbell retry
	}))
}

func ExampleVerify() {
	body := []byte(`{"event_id":"e1"}`)
	header := "t=1700000000,v1=594a904b831414bd96b7d01a545d62737c04191d64be6b80ae9ebb9f50ada4ac"
	signedAt := time.Unix(1700000000, 0)

	fmt.Println(webhook.Verify(body, header, "vilna_whsec_example", signedAt))
	fmt.Println(webhook.Verify(body, header, "vilna_whsec_another", signedAt))
	// Output:
	// <nil>
	// webhook: no signature matches the body
}

func ExampleOutboundHandler() {
	handler := webhook.OutboundHandler("c2VjcmV0", func(_ context.Context, e webhook.OutboundEvent) error {
		if e.Balance != nil {
			fmt.Println("read the", e.Balance.AssetID, "balance of", e.Balance.VaultAccountID, "again")
		}
		return nil
	})

	request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(
		`{"eventType":"balance.updated","entityType":"balance","entityId":"v1:ETH","timestamp":"2026-01-02T03:04:05.678Z","data":{"vaultAccountId":"v1","assetId":"ETH"}}`))
	request.Header.Set("X-Webhook-Signature", "fef8215ea531ec75bec8c467f36bfff9a6faaf0be8d7a3401d24c5a9c1381381")
	handler.ServeHTTP(httptest.NewRecorder(), request)
	// Output: read the ETH balance of v1 again
}
