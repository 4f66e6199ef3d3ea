package sre_test

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/chainbell/chainbell/test/harness"
)

func TestTheDocumentedAccountConfinesAnIndexer(t *testing.T) {
	t.Parallel()
	addr := harness.FreeAddr(t)
	config := "listen: " + addr + "\njetstream { store_dir: " + harness.Quote(t.TempDir()) + " }\n" + codeBlocks(t, "docs/operations.md", "Securing NATS")[0]
	harness.Start(t, natsServer(t), []string{"SERVICES_PASSWORD=first", "INDEXER_PASSWORD=second"}, "--config", tempFile(t, config))
	in := harness.Separate(t, "nats://chainbell:first@"+addr, nil, "api", "producer", "dispatcher")
	receiver := harness.NewReceiver(t)
	in.API().Watch(wallet, receiver.URL)

	// The refusals are read from LastError below.
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	indexer := connect(t, "nats://indexer:second@"+addr, nats.CustomInboxPrefix("_INBOX_indexer"), quiet)
	publish(t, indexer, ingestSubject+harness.Ethereum, transactions(t, harness.Deposit(1, wallet)))
	receiver.Await(1)

	conn := indexer.Conn()
	check(t, conn.Publish("chainbell.v1.retry.due", nil))
	check(t, conn.Flush())
	equal(t, "publishing to a queue", conn.LastError().Error(), `nats: permissions violation: Permissions Violation for Publish to "chainbell.v1.retry.due"`)
	_, err := conn.SubscribeSync("_INBOX.>")
	check(t, err)
	check(t, conn.Flush())
	equal(t, "reading the services' replies", conn.LastError().Error(), `nats: permissions violation: Permissions Violation for Subscription to "_INBOX.>"`)
}
