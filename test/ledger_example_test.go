package test_test

import (
	"database/sql"
	"net"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/chainbell/chainbell/test/harness"
)

func TestExampleLedgerCreditsOnceAndReverses(t *testing.T) {
	t.Parallel()
	in, program := harness.Serve(t), harness.Build(t, "./examples/ledger")
	api, ingest := in.API(), in.Ingest()
	api.Track("Customer 17", wallet)
	api.Track("hot wallet", harness.Address(9))

	addr, file := harness.FreeAddr(t), filepath.Join(t.TempDir(), "ledger.db")
	_, port, _ := net.SplitHostPort(addr)
	channel := api.Channel("http://" + addr)
	api.Subscribe(channel, harness.OnBlock)
	api.Subscribe(channel, onDeposit)
	api.Subscribe(channel, onDeposit)
	ledger := harness.Start(t, program, []string{"WEBHOOK_SECRET=" + channel.Secret, "LEDGER=" + file, "PORT=" + port})
	ledger.Printed(`listening on (\d+)`)
	db, err := sql.Open("sqlite", file+"?_pragma=busy_timeout(5000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	creditsAfter := func(deliveries string) (rows string) {
		t.Helper()
		api.Await("/notifications?status=delivered", "items.#", deliveries)
		if err := db.QueryRow(`SELECT coalesce(group_concat(deposit_key || ' ' || amount), '') FROM credits`).Scan(&rows); err != nil {
			t.Fatal(err)
		}
		return rows
	}
	const amount = "123456789012345678901234567890"
	key := harness.Ethereum + "/" + harness.Txid(1) + "/" + strings.ToLower(wallet) + "/eip155:1/slip44:60 "

	ingest.Publish(strings.Replace(harness.Deposit(1, wallet), `"base":"1"`, `"base":"`+amount+`"`, 1), harness.Deposit(2, harness.Address(9)))
	api.Must(202, "POST", "/channels/"+channel.ID+"/actions/test", `{"family":"evm"}`)
	equal(t, "credits before the confirmations", creditsAfter("3"), "")
	ingest.Heads(harness.Heads("", 99, 112)...)
	equal(t, "credits once confirmed", creditsAfter("7"), key+amount)
	confirmations := api.Must(200, "GET", "/notifications?txid="+harness.Txid(1), "").Get("items.#.id").Array()

	ingest.Heads(harness.Block{Height: 100, Branch: "a"}.Head(""))
	equal(t, "credits after a reorganisation", creditsAfter("11"), key+"0")
	for _, n := range confirmations {
		api.Must(202, "POST", "/notifications/"+n.Str+"/actions/resend", "")
		api.Await("/notifications/"+n.Str, "item.attempts.#(is_success==true)#|#", "2")
	}
	equal(t, "credits after the old webhooks came again", creditsAfter("11"), key+"0")
	ledger.Kill()
	equal(t, "credits announced", strings.Count(ledger.Output(), "credited "), 1)
}
