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

func TestExampleLedgerCreditsOnce(t *testing.T) {
	t.Parallel()
	in, program := harness.Serve(t), harness.Build(t, "./examples/ledger")
	api, ingest := in.API(), in.Ingest()
	api.Track("customer", wallet)

	// One ledger waits for confirmations. The other credits on either subscription's word.
	type ledger struct {
		*harness.Process
		channel harness.Channel
		db      *sql.DB
	}
	open := func(creditsOnBlock bool) ledger {
		addr, file := harness.FreeAddr(t), filepath.Join(t.TempDir(), "ledger.db")
		_, port, _ := net.SplitHostPort(addr)
		channel := api.Channel("http://" + addr)
		block, crediting := api.Subscribe(channel, harness.OnBlock), api.Subscribe(channel, `{"kind":"network"}`)
		if creditsOnBlock {
			crediting += ", " + block
		}
		p := harness.Start(t, program, []string{"WEBHOOK_SECRET=" + channel.Secret, "CREDIT_SUBSCRIPTIONS=" + crediting, "LEDGER=" + file, "PORT=" + port})
		p.Printed(`listening on (\d+)`)
		db, err := sql.Open("sqlite", file+"?_pragma=busy_timeout(5000)")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { db.Close() })
		return ledger{p, channel, db}
	}
	credits := func(l ledger) (rows string) {
		t.Helper()
		if err := l.db.QueryRow(`SELECT coalesce(group_concat(deposit_key || ' ' || amount), '') FROM credits`).Scan(&rows); err != nil {
			t.Fatal(err)
		}
		return rows
	}
	const amount = "123456789012345678901234567890"
	want := harness.Ethereum + "/" + harness.Txid(1) + "/" + strings.ToLower(wallet) + "/eip155:1/slip44:60 " + amount
	careful, eager := open(false), open(true)

	ingest.Publish(strings.Replace(harness.Deposit(1, wallet), `"base":"1"`, `"base":"`+amount+`"`, 1))
	api.Must(202, "POST", "/channels/"+eager.channel.ID+"/actions/test", `{"family":"evm"}`)
	api.Await("/notifications?status=delivered", "items.#", "3")
	equal(t, "credits before the confirmations", credits(careful), "")
	equal(t, "credits at inclusion", credits(eager), want)

	ingest.Heads(harness.Heads("", 100, 112)...)
	for _, n := range api.Await("/notifications?status=delivered&txid="+harness.Txid(1), "items.#", "4").Get("items.#.id").Array() {
		api.Must(202, "POST", "/notifications/"+n.Str+"/actions/resend", "")
		api.Await("/notifications/"+n.Str, "item.attempts.#(is_success==true)#|#", "2")
	}
	for _, l := range []ledger{careful, eager} {
		equal(t, "credits after both webhooks came twice", credits(l), want)
		l.Kill()
		equal(t, "credits announced", strings.Count(l.Output(), "credited "), 1)
	}
}
