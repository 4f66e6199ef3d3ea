package sre_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/test/harness"
)

const (
	ingestSubject = "chainbell.v1.ingest.chain."
	undecodable   = "\xff\xff not protobuf"
)

func transactions(t *testing.T, records ...string) string {
	t.Helper()
	var message chainbellv1.ChainRecords
	for _, record := range records {
		message.Records = append(message.Records, &chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Transaction{Transaction: []byte(record)}})
	}
	data, err := proto.Marshal(&message)
	check(t, err)
	return string(data)
}

func publish(t *testing.T, js jetstream.JetStream, subject, data string) {
	t.Helper()
	_, err := js.Publish(t.Context(), subject, []byte(data))
	check(t, err)
}

// aside runs `chainbell aside` on an installation, and returns what it prints.
func aside(t *testing.T, env []string, args ...string) string {
	t.Helper()
	result := harness.Run(t, env, append([]string{"aside"}, args...)...)
	if result.Code != 0 {
		t.Fatalf("aside %v: %s", args, result.Stderr)
	}
	return result.Stdout
}

func awaitAside(t *testing.T, env []string, p *harness.Process, n int) gjson.Result {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log(aside(t, env, "list"))
		}
	}()
	harness.Eventually(t, fmt.Sprint(n, " messages set aside"), func() bool { return p.Metric("chainbell_aside_messages") == float64(n) })
	return gjson.Parse(aside(t, env, "list", "--json"))
}

func TestIngestIsSetAsideAndRequeued(t *testing.T) {
	t.Parallel()
	addr := harness.FreeAddr(t)
	in := harness.Serve(t, "--nats-listen", addr)
	js, env, receiver := connect(t, "nats://"+addr), []string{"CHAINBELL_DATA_DIR=" + in.DataDir}, harness.NewReceiver(t)
	in.API().Watch(wallet, receiver.URL)

	const unknown = "eip155:8453"
	publish(t, js, ingestSubject+harness.Ethereum, undecodable)
	publish(t, js, ingestSubject+harness.Ethereum, transactions(t, harness.Deposit(1, wallet), `{"item":{}}`, harness.Deposit(2, wallet)))
	publish(t, js, "chainbell.v1.ingest.events", undecodable)
	publish(t, js, ingestSubject+unknown, transactions(t, harness.Tx{Txid: harness.Txid(3), Address: wallet, Chain: unknown, Block: harness.Block{Height: 7}}.String()))
	receiver.Await(2)
	list := awaitAside(t, env, in.Serve, 4)
	equal(t, "the bytes kept", list.Get(`#(subject=="chainbell.v1.ingest.events").data`).Str, base64.StdEncoding.EncodeToString([]byte(undecodable)))
	equal(t, "the table names the invalid record", strings.Contains(aside(t, env, "list"), "record 1: "), true)

	in.Ingest().Must(200, "PUT", "/ingest/blockchains/"+unknown, `{"name":"base","short_name":"base","family":"evm","confirmation":{"after_blocks":3}}`)
	sequence := list.Get(`#(subject=="` + ingestSubject + unknown + `").sequence`).String()
	equal(t, "requeue", aside(t, env, "requeue", sequence), "Requeued 1.\n")
	equal(t, "the requeued transaction", receiver.Expect(3)[2].Get("item.txid").Str, harness.Txid(3))
	equal(t, "the exit code of a second requeue", harness.Run(t, env, "aside", "requeue", sequence).Code, 1)

	equal(t, "requeue of what is still wrong", aside(t, env, "requeue", "--all"), "Requeued 3.\n")
	harness.Eventually(t, "them to come back", func() bool { return in.Serve.Metric("chainbell_messages_set_aside_total") == 7 })
	equal(t, "discard", aside(t, env, "discard", "--all"), "Discarded 3.\n")
	awaitAside(t, env, in.Serve, 0)
	receiver.Expect(3)
}

func TestInternalQueuesSetAside(t *testing.T) {
	t.Parallel()
	_, url := harness.NATS(t)
	in := harness.Separate(t, url, []string{"CHAINBELL_RETRY_SCHEDULE=200ms"}, harness.AllServices...)
	js, receiver := connect(t, url), harness.NewReceiver(t).Answering(harness.Status(500))
	in.API().Watch(wallet, receiver.URL)

	want, total := map[string]int{}, 0
	// The dispatcher and the recorder both read a notification.
	for subject, readers := range map[string]int{"notification.first.x": 2, "retry.due": 1, "outcome.failure": 1} {
		// No bytes at all decode as any message, but not as a valid one.
		for _, data := range []string{undecodable, ""} {
			publish(t, js, "chainbell.v1."+subject, data)
			want["chainbell.v1."+subject] += readers
			total += readers
		}
	}
	for _, subject := range []string{"outcome.attempts", "chain." + harness.Ethereum + ".journal"} {
		publish(t, js, "chainbell.v1."+subject, undecodable)
		want["chainbell.v1."+subject]++
		total++
	}
	// A producer reads its chains' journals when it starts.
	in.Services["producer"][0].Restart()
	got := map[string]int{}
	for _, subject := range awaitAside(t, in.Env, in.Services["api"][0], total).Get("#.subject").Array() {
		got[subject.Str]++
	}
	if !maps.Equal(got, want) {
		t.Errorf("set aside %v, want %v", got, want)
	}

	in.Ingest().Publish(harness.Deposit(1, wallet))
	id := receiver.Await(1)[0].EventID()
	receiver.Answering(harness.Status(200))
	in.API().Await("/notifications/"+id, "item.status", "delivered")
}
