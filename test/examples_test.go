package test_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

var sampleDeposit = filepath.Join(harness.Root(), "examples", "deposit.json")

const sampleAddress = "0x000000000000000000000000000000000000be11"

// exampleReceiver returns the URL at which an example will listen, and what starts it once its secret is known.
func exampleReceiver(t *testing.T, program string) (url string, start func(secret string) *harness.Process) {
	var path string
	var args []string
	if interpreter := map[string]string{".mjs": "node", ".py": "python3"}[filepath.Ext(program)]; interpreter == "" {
		path = harness.Build(t, "./examples/"+program)
	} else if _, err := exec.LookPath(interpreter); err != nil {
		missing.Program(t, "%s is not installed", interpreter)
	} else {
		path, args = interpreter, []string{filepath.Join(harness.Root(), "examples", program)}
	}
	addr := harness.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	return "http://" + addr, func(secret string) *harness.Process {
		p := harness.Start(t, path, []string{"WEBHOOK_SECRET=" + secret, "PORT=" + port}, args...)
		p.Printed(`listening on (\d+)`)
		return p
	}
}

func TestExampleChannelReceivers(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	for i, program := range []string{"channel-receiver", "channel-receiver/receiver.mjs", "channel-receiver/receiver.py"} {
		t.Run(program, func(t *testing.T) {
			url, start := exampleReceiver(t, program)
			api, ingest := harness.Client{URL: in.URL, Key: in.APIKey, T: t}, harness.Client{URL: in.URL, Key: in.IngestKey, T: t}
			channel := api.Watch(harness.Address(i), url)
			receiver := start(channel.Secret)
			// The receiver keeps the old secret, and must find its signature among two.
			api.Must(200, "POST", "/channels/"+channel.ID+"/webhook-secrets/actions/rotate", "")
			ingest.Publish(harness.Tx{Txid: harness.Txid(i), Address: harness.Address(i), Block: harness.Block{Height: 100}, Extra: `"memo":"<é> 🔔",`}.String())

			delivered := api.Await("/notifications?channel_id="+channel.ID, "items.0.status", "delivered")
			equal(t, "the id verified", receiver.Printed(`verified (\S+) transaction.notification`), delivered.Get("items.0.id").Str)
		})
	}
}

// custodyEvents are a new wallet, and a withdrawal's whole life.
func custodyEvents(projectID string) []string {
	const at = `"2026-01-15T12:00:00.000Z"`
	event := func(eventType, entityID, data string) string {
		entityType, _, _ := strings.Cut(eventType, ".")
		return fmt.Sprintf(`{"projectId":%q,"eventType":%q,"entityType":%q,"entityId":%q,"timestamp":%s,"data":{%s}}`, projectID, eventType, entityType, entityID, at, data)
	}
	withdrawal := func(status string) string {
		return `"transactionId":"tx1","type":"Withdrawal","status":"` + status + `","vaultId":"v1","vaultName":"Opérations","assetId":"ETH",` +
			`"assetSymbol":"ETH","assetNetwork":"Ethereum","sourceWalletId":"w1","amount":"1.50","sourceAddress":"` + wallet + `","destinationAddress":"` + sampleAddress + `"`
	}
	events := []string{
		event("wallet.created", "w1", `"walletId":"w1","vaultId":"v1","assetId":"ETH","depositAddress":"`+wallet+`","status":"Active","createdAt":`+at),
		event("transaction.created", "tx1", withdrawal("Submitted")+`,"createdAt":`+at),
	}
	previous := "Submitted"
	for _, status := range []string{"PendingSignature", "Broadcasting", "Confirming", "Completed"} {
		data := withdrawal(status) + `,"previousStatus":"` + previous + `"`
		previous = status
		if status == "Completed" {
			data += `,"completedAt":` + at
		}
		events = append(events, event("transaction.status.updated", "tx1", data))
	}
	return append(events, event("balance.updated", "v1:ETH", `"vaultAccountId":"v1","assetId":"ETH"`))
}

func TestExampleOutboundReceiversFollowAWithdrawal(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"outbound-receiver/receiver.mjs", "outbound-receiver/receiver.py"} {
		t.Run(program, func(t *testing.T) {
			url, start := exampleReceiver(t, program)
			in := harness.Serve(t)
			api := in.API()
			receiver := start(api.Must(200, "PUT", "/webhooks/outbound", `{"url":"`+url+`"}`).Get("signingSecret").Str)
			in.Ingest().Must(202, "POST", "/ingest/events", strings.Join(custodyEvents(in.ProjectID), "\n"))
			api.Await("/webhooks/deliveries?status=delivered", "items.#", "7")

			line := regexp.MustCompile(`verified ([0-9a-f-]{36}) `)
			harness.Eventually(t, "seven lines", func() bool { return strings.Count(receiver.Output(), "verified") >= 7 })
			var got []string
			for _, match := range line.FindAllStringSubmatch(receiver.Output(), -1) {
				delivery := api.Must(200, "GET", "/webhooks/deliveries/"+match[1], "")
				got = append(got, delivery.Get("eventType").Str+":"+delivery.Get("payload|@fromstr|data.status").Str)
			}
			slices.Sort(got)
			equal(t, "the events verified", strings.Join(got, " "), "balance.updated: transaction.created:Submitted "+
				"transaction.status.updated:Broadcasting transaction.status.updated:Completed transaction.status.updated:Confirming "+
				"transaction.status.updated:PendingSignature wallet.created:Active")
		})
	}
}

func TestExampleWatermillPublisherIsDelivered(t *testing.T) {
	t.Parallel()
	broker := harness.FreeAddr(t)
	in, receiver := harness.Serve(t, "--nats-listen", broker), harness.NewReceiver(t)
	in.API().Watch(sampleAddress, receiver.URL)

	publisher := harness.Start(t, harness.Build(t, "./examples/watermill-publisher"), nil, "nats://"+broker, sampleDeposit)
	equal(t, "exit code", publisher.Wait(), 0)
	sample, err := os.ReadFile(sampleDeposit)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the item delivered", receiver.Expect(1)[0].Get("item|@ugly").Raw, harness.Request{Body: sample}.Get("item|@ugly").Raw)
}
