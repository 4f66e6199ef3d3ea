// Package sdk_test runs the examples of the TypeScript and Python SDKs, as .ci/sdks installs them, against the real binary.
package sdk_test

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/pgtest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// amount has more digits than a float keeps.
const amount = "123456789012345678901234567891"

func TestEachReceiverCreditsADepositOnce(t *testing.T) {
	dir := os.Getenv("CHAINBELL_TEST_SDKS")
	if dir == "" {
		t.Skip("run .ci/sdks, which installs the SDKs and sets CHAINBELL_TEST_SDKS")
	}
	expand := strings.NewReplacer("$DIR", dir, "$TS", dir+"/typescript/dist", "$PY", dir+"/python").Replace
	const followInNode, followInPython = "node $TS/follow.js", "$DIR/bin/python3 $PY/follow.py"
	for n, example := range []struct{ name, receive, follow string }{
		{"Express", "node $TS/express.js", followInNode},
		{"Next's route on Bun", "$DIR/bun $TS/bun.js", followInNode},
		{"Flask", "$DIR/bin/flask --app $PY/flask_receiver.py run --port $PORT", followInPython},
		{"FastAPI", "$DIR/bin/uvicorn --app-dir $PY fastapi_receiver:app --port $PORT", followInPython},
	} {
		t.Run(example.name, func(t *testing.T) {
			t.Parallel()
			in := harness.Serve(t)
			api, ingest := in.API(), in.Ingest()
			addr, wallet := harness.FreeAddr(t), harness.Address(n)
			_, port, _ := net.SplitHostPort(addr)
			// The client's list needs a second page.
			addresses := []string{wallet}
			for i := range 100 {
				addresses = append(addresses, harness.Address(100+i))
			}
			api.Track("customer", addresses...)
			api.Track("hot wallet", harness.Address(100))
			channel := api.Channel("http://" + addr + "/webhook")
			api.Subscribe(channel, `{"kind":"deposit"}`)
			api.Subscribe(channel, `{"kind":"deposit"}`)
			env := []string{
				"PORT=" + port, "WEBHOOK_SECRET=" + channel.Secret, "CHAINBELL_API_URL=" + in.URL, "CHAINBELL_API_KEY=" + api.Key,
				"DATABASE_URL=" + pgtest.URL(t), "DATABASE_PATH=" + filepath.Join(t.TempDir(), "ledger.db"),
			}
			command := strings.Fields(expand(strings.ReplaceAll(example.receive, "$PORT", port)))
			receiver := harness.Start(t, command[0], env, command[1:]...)
			harness.Eventually(t, "an unsigned request to be refused", func() bool {
				answer, err := http.Post("http://"+addr+"/webhook", "application/json", strings.NewReader("{}"))
				return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusUnauthorized
			})

			// Two subscriptions, a resend and a test make four deliveries of one deposit.
			deposit := func(n int) (record, credit string) {
				return strings.ReplaceAll(harness.Deposit(n, "0x"+strings.ToUpper(wallet[2:])), `"base":"1"`, `"base":"`+amount+`"`),
					"credited " + strings.Join([]string{harness.Ethereum, harness.Txid(n), wallet, harness.Ethereum, "slip44:60"}, "/") + " " + amount
			}
			record, credit := deposit(n)
			ingest.Publish(record)
			ingest.Heads(harness.Heads("", 99, 112)...)
			id := api.Await("/notifications?status=delivered", "items.#", "2").Get("items.0.id").Str
			api.Must(202, "POST", "/notifications/"+id+"/actions/resend", "")
			api.Must(202, "POST", "/channels/"+channel.ID+"/actions/test", "{}")
			api.Await("/channels/"+channel.ID+"/logs", "items.#.is_success", "[true,true,true,true]")
			expectCredits(t, receiver.Output(), credit)

			// The changes feed brings what the receiver missed, and nothing else.
			api.Must(200, "POST", "/channels/"+channel.ID+"/actions/disable", "")
			record, later := deposit(10 + n)
			token, _ := deposit(20 + n)
			token = strings.Replace(token, "slip44:60", "erc20:"+harness.Address(7), 1)
			ingest.Publish(token, harness.Deposit(30+n, harness.Address(100)), record)
			api.Await("/transactions/changes", `items.#(txid=="`+harness.Txid(10+n)+`")#.state|@reverse|0`, "confirmed")
			command = strings.Fields(expand(example.follow))
			follow := func(want ...string) {
				t.Helper()
				result := harness.RunProgram(t, command[0], env, command[1:]...)
				if !strings.Contains(result.Stdout, "following 101 addresses") || result.Stderr != "" {
					t.Errorf("the follower printed:\n%s%s", result.Stdout, result.Stderr)
				}
				expectCredits(t, result.Stdout, want...)
			}
			follow(later)
			follow()

			// It takes back a deposit that a correction removes, and one that loses its block.
			reversal := strings.NewReplacer("credited", "reversed", amount, "0").Replace
			ingest.Publish(harness.Deposit(10+n, harness.Address(999)))
			api.Await("/transactions/eip155:1/"+harness.Txid(10+n), "item.deposits.#", "0")
			follow(reversal(later))
			// Its webhooks were held, and come after the feed has taken it back.
			api.Must(200, "POST", "/channels/"+channel.ID+"/actions/enable", "")
			api.Await("/notifications?status=delivered&txid="+harness.Txid(10+n), "items.#", "4")
			expectCredits(t, receiver.Output(), credit)
			api.Must(200, "POST", "/channels/"+channel.ID+"/actions/disable", "")
			ingest.Heads(harness.Block{Height: 100, Branch: "a"}.Head(""))
			api.Await("/transactions/eip155:1/"+harness.Txid(n), "item.state", "orphaned")
			follow(reversal(credit))
		})
	}
}

func expectCredits(t *testing.T, output string, want ...string) {
	t.Helper()
	got := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
		return !strings.HasPrefix(line, "credited ") && !strings.HasPrefix(line, "reversed ")
	})
	if !slices.Equal(got, want) {
		t.Errorf("the credits are %q, want %q", got, want)
	}
}
