package webhook

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

const (
	item = `{"chain_gid":"eip155:1","txid":"0x1","created_at":"2023-05-02T12:19:59Z","activity":[{"chain_gid":"eip155:1",` +
		`"txid":"0x1","address":"0xb","asset_gid":"eip155:1/slip44:60","direction":"in","delta":{"base":` +
		`"150188698577042438264952193024"},"created_at":"2023-05-02T12:19:59Z","entry_kind":"native_transfer"}],` +
		`"details":{"family":"evm","events":[{"event_index":1,"kind":"transfer","asset_gid":"eip155:1/slip44:60",` +
		`"amount":{"base":"10","formatted":"1"},"operation":"transfer","from_address":"0xa","to_address":"0xb"}],` +
		`"is_success":true,"fee":{"base":"1"},"block":{"block_hash":"0x2","block_height":9},"transaction_index":3,` +
		`"from_address":"0xa","to_address":"0xb","gas_used":21000},"own":1.10}`
	references = `{"tokens":{"a":{"gid":"a","symbol":"A","name":"Aa","decimals":6}},"blockchains":{"eip155:1":` +
		`{"gid":"eip155:1","name":"ethereum","short_name":"eth","image_url":"u"}},"addresses":{"0xb":"Алиса"}}`
	content = `"event_id":"e1","item":` + item + `,"references":` + references
)

func marshal(t *testing.T, v any) string {
	t.Helper()
	encoded, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestParseNotification(t *testing.T) {
	for name, tc := range map[string]struct {
		body, version, subscription string
		isTest                      bool
	}{
		"v1":      {`{` + content + `,"is_test_message":false}`, "v1", "", false},
		"v1 test": {`{` + content + `,"is_test_message":true}`, "v1", "", true},
		"v2":      {`{"version":"v2","subscription_id":"s1","is_test":false,` + content + `}`, "v2", "s1", false},
		"v2 test": {`{"version":"v2","subscription_id":null,"is_test":true,` + content + `}`, "v2", "", true},
	} {
		t.Run(name, func(t *testing.T) {
			n, err := ParseNotification([]byte(tc.body))
			if err != nil {
				t.Fatal(err)
			}
			if n.EventID != "e1" || n.Version != tc.version || n.SubscriptionID != tc.subscription || n.IsTest != tc.isTest {
				t.Errorf("envelope = %+v", n)
			}
			if string(n.RawItem) != item {
				t.Errorf("RawItem = %s", n.RawItem)
			}
			if got := marshal(t, n.Item); got != strings.Replace(item, `,"own":1.10`, "", 1) {
				t.Errorf("Item = %s", got)
			}
			if got := marshal(t, n.References); got != references {
				t.Errorf("References = %s", got)
			}
		})
	}
}

func TestParseNotificationOfNoticesRescansAndEvents(t *testing.T) {
	n, err := ParseNotification([]byte(`{"version":"v2","is_rescan":true,"state":"dropped","reason":"replaced","replaced_by":"0x2",` + content + `}`))
	if err != nil || !n.IsRescan || n.State != "dropped" || n.Reason != "replaced" || n.ReplacedBy != "0x2" || n.Item.TxID != "0x1" {
		t.Errorf("a notice = %+v, %v", n, err)
	}
	n, err = ParseNotification([]byte(`{"version":"v2","event_id":"e1","event":{"eventType":"balance.updated","data":{"assetId":"ETH"}}}`))
	if err != nil || n.EventID != "e1" || n.Outbound == nil || n.Outbound.Balance.AssetID != "ETH" {
		t.Errorf("an event = %+v, %v", n, err)
	}
	n, err = ParseNotification([]byte(`{"version":"v2","event_id":"e1","event":null}`))
	if err == nil {
		t.Errorf("a body with neither item nor event = %+v", n)
	}
}

func TestParseNotificationOutlastsAnIndexersOddFields(t *testing.T) {
	odd := strings.NewReplacer(`"fee":{"base":"1"}`, `"fee":1e3`, `21000`, `"0x5208"`, `"decimals":6`, `"decimals":"6"`)
	n, err := ParseNotification([]byte(odd.Replace("{" + content + "}")))
	if err != nil || n.Item.Details.Block.Height != 9 || n.Item.Details.GasUsed != 0 || n.References.Addresses["0xb"] == "" {
		t.Errorf("ParseNotification() = %+v, %v", n, err)
	}
}

func TestATimeMayHaveItsPlusEscaped(t *testing.T) {
	const at = `"2026-01-02T03:00:00\u002B01:00"`
	n, err := ParseNotification([]byte(`{"event_id":"e","item":{"txid":"a\\u002B","created_at":` + at + `,"activity":[{"created_at":` + at + `}]}}`))
	if err != nil || n.Item.TxID != `a\u002B` || n.Item.CreatedAt.UTC().Hour() != 2 || n.Item.Activity[0].CreatedAt.UTC().Hour() != 2 {
		t.Errorf("ParseNotification() = %+v, %v", n, err)
	}
	e, err := ParseOutbound([]byte(`{"eventType":"wallet.created","data":{"createdAt":` + at + `}}`))
	if err != nil || e.Wallet.CreatedAt.UTC().Hour() != 2 {
		t.Errorf("ParseOutbound() = %+v, %v", e, err)
	}
}

func TestParseOutbound(t *testing.T) {
	const transaction = `{"transactionId":"t","type":"Deposit","status":"Failed","vaultId":"v","vaultExternalId":"x",` +
		`"vaultName":"n","assetId":"a","assetSymbol":"s","assetNetwork":"w","sourceWalletId":"1","destinationWalletId":"2",` +
		`"amount":"1.10","sourceAddress":"3","destinationAddress":"4","destinationTag":"5","txHash":"6","networkFee":"7",` +
		`"feeCurrency":"8","amountUSD":"9","feeUSD":"10","note":"11",`
	for eventType, data := range map[string]string{
		"transaction.created": transaction + `"createdAt":"2026-01-02T03:04:05.678Z"}`,
		"transaction.status.updated": transaction +
			`"previousStatus":"Confirming","failureReason":"r","completedAt":"2026-01-02T03:04:05Z"}`,
		"wallet.created": `{"walletId":"w","vaultId":"v","assetId":"a","label":"l","depositAddress":"d","depositTag":"t",` +
			`"status":"Active","createdAt":"2026-01-02T03:04:05Z"}`,
		"balance.updated": `{"vaultAccountId":"v","assetId":"a"}`,
		"webhook.test":    `{}`,
		"not.yet.known":   `{}`,
	} {
		t.Run(eventType, func(t *testing.T) {
			e, err := ParseOutbound([]byte(`{"eventType":"` + eventType +
				`","entityType":"k","entityId":"i","timestamp":"2026-01-02T03:04:05.678Z","data":` + data + `}`))
			if err != nil {
				t.Fatal(err)
			}
			if e.EntityType != "k" || e.EntityID != "i" || e.Timestamp.UnixMilli() != 1767323045678 || string(e.Data) != data {
				t.Errorf("envelope = %+v", e)
			}
			typed := "{}"
			for _, field := range []any{e.Transaction, e.Wallet, e.Balance} {
				if !reflect.ValueOf(field).IsNil() {
					typed = marshal(t, field)
				}
			}
			if typed != data {
				t.Errorf("typed data = %s; want %s", typed, data)
			}
		})
	}
}

func TestParseRefusesOtherBodies(t *testing.T) {
	for _, body := range []string{``, `null`, `[]`, `{}`, `{"event_id":"e1"}`, `{"event_id":"e1","item":7}`,
		`{"eventType":"wallet.created","data":[]}`} {
		if _, err := ParseNotification([]byte(body)); err == nil {
			t.Errorf("ParseNotification(%q) passed", body)
		}
		if _, err := ParseOutbound([]byte(body)); err == nil {
			t.Errorf("ParseOutbound(%q) passed", body)
		}
	}
}
