package destinations_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/queues"
)

func TestTheCommandLine(t *testing.T) {
	t.Parallel()
	telegram, slack, kafka, own := newLink(t), newLink(t), newLink(t), harness.FreeAddr(t)
	in := harness.Serve(t, "--telegram-api-url", "http://"+telegram.address, "--nats-listen", own)
	chat := openTelegram(t, telegram)
	for _, s := range []sink{chat, openSlack(t, slack), openKafka(t, kafka)} {
		s.Create()
	}
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "secret")
		check(t, os.WriteFile(path, []byte(text+"\n"), 0o600))
		return path
	}
	run := func(code int, want string, args ...string) {
		t.Helper()
		result := harness.Run(t, []string{"CHAINBELL_DATA_DIR=" + in.DataDir}, append([]string{"channels"}, args...)...)
		if result.Code != code {
			t.Fatalf("channels %v exited with %d:\n%s%s", args, result.Code, result.Stdout, result.Stderr)
		}
		contains(t, "the output", result.Stdout+result.Stderr, want)
	}

	run(0, "telegram:-42/7", "create", "--name", "telegram", "--bot-token-file", file("12345:"+queues.Password), "--chat-id", "-42", "--thread-id", "7")
	run(0, "200", "test", "telegram")
	run(0, "telegram:42\n", "update", "telegram", "--chat-id", "42", "--thread-id", "0")
	run(0, slack.address+"/****", "create", "--name", "slack", "--kind", "Slack", "--url-file", file("http://"+slack.address+"/services/T0/B0/"+queues.Password))
	run(0, "200", "test", "slack")
	run(0, "Secret (shown once)", "create", "--name", "kafka", "--brokers", kafka.address, "--topic", "misspelt",
		"--sasl-mechanism", "scram-sha-256", "--sasl-username", queues.User, "--sasl-password-file", file(queues.Password))
	run(1, "UNKNOWN_TOPIC", "test", "kafka")
	run(0, "kafka://"+kafka.address+"/"+topic, "update", "kafka", "--topic", topic)
	run(0, "acknowledged", "test", "kafka")
	run(0, "routing_key=in", "create", "amqp://"+newLink(t).address, "--exchange", "pay", "--routing-key", "in")
	run(0, "nats://"+own+"/pay", "create", "--name", "nats", "nats://"+own, "--subject", "pay")
	run(1, "Chainbell itself runs on", "test", "nats")
	run(1, "config.url: is required", "create", "--kind", "slack")

	// The deposit trigger is the default.
	n := newTenant(t, in, `"url":"`+harness.NewReceiver(t).URL+`"`)
	if result := harness.Run(t, []string{"CHAINBELL_DATA_DIR=" + in.DataDir}, "subscriptions", "create", "--channel", "telegram"); result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	n.deposit(0)
	n.ingest.Heads(harness.Heads("", 100, 112)...)
	harness.Eventually(t, "the deposit's message", func() bool { return len(chat.Messages()) == 2 })
	contains(t, "the message", string(chat.Messages()[1].Body), "<b>Deposit confirmed: 0.000000000000000001 ETH</b>\nLabel: <code>Alice")
}
