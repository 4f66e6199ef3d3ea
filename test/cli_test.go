package test_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

// shell runs commands as a user beside a local serve would.
type shell struct {
	t   *testing.T
	env []string
}

func shellBeside(t *testing.T, in *harness.Installation) shell {
	return shell{t, []string{"CHAINBELL_DATA_DIR=" + in.DataDir}}
}

func (s shell) run(code int, args []string) harness.Result {
	s.t.Helper()
	result := harness.Run(s.t, s.env, args...)
	if result.Code != code {
		s.t.Fatalf("chainbell %v exited with %d:\n%s%s", args, result.Code, result.Stdout, result.Stderr)
	}
	return result
}

func (s shell) ok(args ...string) string    { s.t.Helper(); return s.run(0, args).Stdout }
func (s shell) fails(args ...string) string { s.t.Helper(); return s.run(1, args).Stderr }

func (s shell) json(args ...string) gjson.Result {
	s.t.Helper()
	return gjson.Parse(s.ok(append(args, "--json")...))
}

func (s shell) file(content string) string {
	path := filepath.Join(s.t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func (s shell) says(output string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			s.t.Errorf("%q is missing from:\n%s", part, output)
		}
	}
}

func TestCLIFirstDelivery(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	sh := shellBeside(t, in)
	first := []string{"listen", "--address", sampleAddress, "--publish", sampleDeposit, "--count", "1"}
	sh.says(sh.ok(first...), "verified notification", "in  1.5 ETH  "+sampleAddress)
	equal(t, "a second time, as JSON", sh.json(first...).Get("item.activity.0.delta.formatted").Str, "1.5")

	listener := harness.Start(t, harness.Binary(t), sh.env, "listen", "--trigger", "mempool")
	url := listener.Printed(`Listening at (\S+)\. `)
	equal(t, "an unsigned request", harness.Client{URL: url, T: t}.Do("POST", "/", "{}").Status, http.StatusUnauthorized)
	sh.ok("publish", sh.file(harness.Tx{Txid: harness.Txid(1), Address: sampleAddress}.String()))
	equal(t, "the txid printed", listener.Printed(`(\S+) on eip155:1, in the mempool`), harness.Txid(1))
	listener.Stop()
	equal(t, "what is left", sh.json("channels", "list").Raw+sh.json("subscriptions", "list").Raw, "[]\n[]\n")
}

func TestCLIListensWithASecret(t *testing.T) {
	t.Parallel()
	in, addr := harness.Serve(t), harness.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	sh := shellBeside(t, in)
	secret := in.API().Must(200, "PUT", "/webhooks/outbound", `{"url":"http://`+addr+`"}`).Get("signingSecret").Str
	events := sh.file(strings.Join(custodyEvents(in.ProjectID), "\n"))
	sh.says(sh.ok("listen", "--secret", secret, "--port", port, "--publish", events, "--count", "7"),
		"verified wallet.created w1", "Withdrawal of 1.50 ETH: Completed")
}

func TestCLIListensForDepositsWithAnImportedSecret(t *testing.T) {
	t.Parallel()
	const secret = "whsec_0123456789abcdef"
	in, addr := harness.Serve(t), harness.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	api := in.API()
	created := api.Must(201, "POST", "/channels", `{"config":{"url":"http://`+addr+`"},"webhook_secret":"`+secret+`"}`)
	for _, trigger := range []string{onDeposit, `{"kind":"orphaned"}`} {
		api.Subscribe(harness.Channel{ID: created.Get("item.id").Str}, trigger)
	}
	api.Track("till", wallet)
	listener := harness.Start(t, harness.Binary(t), shellBeside(t, in).env, "listen", "--secret", secret, "--port", port)
	listener.Printed(`Listening at (\S+)`)
	in.Ingest().Publish(harness.Deposit(1, wallet))
	in.Ingest().Heads(harness.Heads("", 100, 112)...)
	want := "0.000000000000000001 ETH  " + wallet + "  till"
	equal(t, "the deposit", listener.Printed(`deposit confirmed: (.+)`), want)
	in.Ingest().Heads(harness.Block{Height: 100, Branch: "b"}.Head(""))
	equal(t, "its reversal", listener.Printed(`deposit reversed: (.+)`), want)
	equal(t, "the notice", listener.Printed(`on eip155:1, (orphaned .+)`), "orphaned (reorganisation)")
}

func TestCLIMendsAFailingChannel(t *testing.T) {
	t.Parallel()
	const steering = "\x1b[2J\u009b\u202e"
	in := harness.Serve(t)
	sh, api, mended := shellBeside(t, in), in.API(), harness.NewReceiver(t)
	broken := harness.NewReceiver(t).Answering(func(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
		http.Error(w, "no database"+steering, http.StatusInternalServerError)
	})
	created := sh.json("channels", "create", broken.URL, "--name", "shop", "--max-attempts", "1", "--rate-limit", "50", "--header", "A: 1, 2", "--header", "B: 3")
	sh.says(created.Get("webhook_secret").Str, "vilna_whsec_")
	sh.says(sh.run(0, []string{"subscriptions", "create", "--channel", "shop", "--trigger", "block", "--address", wallet}).Stderr, "addresses add "+wallet)
	sh.says(sh.ok("addresses", "add", wallet, "--label", "till"+steering), "1 added")
	sh.says(sh.run(1, []string{"channels", "test", "shop"}).Stdout, "500", "no database")
	sh.says(sh.ok("publish", sh.file(harness.Deposit(1, wallet))), "Published 1 transaction.")
	dead := api.Await("/notifications?txid="+harness.Txid(1), "items.0.status", "dead").Get("items.0")
	id := dead.Get("id").Str
	api.Await("/channels", "items.0.status", "disabled")

	output := sh.ok("channels", "list") + sh.ok("channels", "logs", "shop") + sh.ok("notifications", "show", id) +
		sh.ok("addresses", "list") + sh.ok("addresses", "list", "--json")
	sh.says(output, "disabled (attempts_exhausted)", "no database", "till")
	equal(t, "anything steers the terminal", strings.ContainsAny(output, "\x1b\u009b\u202e"), false)
	equal(t, "the label in JSON", sh.json("addresses", "list").Get("0.label").Str, "till"+steering)
	equal(t, "the dead one", sh.json("notifications", "list", "--channel", "shop", "--txid", harness.Txid(1), "--since", "1d").Get("#.id|@ugly").Raw, `["`+id+`"]`)
	equal(t, "those of long ago", sh.json("notifications", "list", "--until", "2020-01-01").Get("#").Int(), 0)
	sh.says(sh.fails("notifications", "resend", id), "409")

	config := sh.json("channels", "update", "shop", "--url", mended.URL, "--rate-limit", "0", "--remove-header", "C, b").Get("config")
	equal(t, "attempts and rate limit", config.Get("max_attempts").Raw+" "+config.Get("rate_limit").Raw, "1 null")
	equal(t, "status", sh.json("channels", "enable", "shop").Get("status").Str, "active")
	sh.says(sh.ok("channels", "rotate", "shop"), "vilna_whsec_", "signs until")
	sh.says(sh.ok("notifications", "replay", "shop", "--since", dead.Get("created_at").Str), "Queued 1 notification.")
	replayed := mended.Expect(1)[0]
	equal(t, "the replay", fmt.Sprint(replayed.EventID(), replayed.Header["A"], replayed.Header["B"]), id+"[1, 2] []")
	sh.ok("channels", "rotate", "shop", "--finish")
	sh.ok("notifications", "resend", id)
	for i, signatures := range []int{2, 1} {
		equal(t, "signatures", strings.Count(mended.Expect(2)[i].Header.Get("X-Webhook-Signature"), "v1="), signatures)
	}
	sh.says(sh.ok("channels", "test", "shop", "--family", "tron"), "200")

	sh.says(sh.ok("__complete", "channels", "show", ""), created.Get("item.id").Str+"\tshop")
	sh.says(sh.ok("channels", "disable", "shop"), "disabled (manual)")
	sh.ok("channels", "delete", "shop")
	sh.says(sh.fails("channels", "show", "shop"), "chainbell channels list")
}

func TestCLISubscriptionsAndKeys(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	sh, channel := shellBeside(t, in), in.API().Channel(harness.NewReceiver(t).URL)
	sh.ok("subscriptions", "create", "--channel", channel.ID, "--name", "big", "--after-blocks", "3", "--chain", harness.Ethereum,
		"--asset", "eip155:1/slip44:60", "--min-amount", "1000", "--direction", "in")
	sh.says(sh.ok("subscriptions", "list"), "block+3", "1 chain, 1 asset, in, at least 1000")
	sh.ok("subscriptions", "disable", "big")
	updated := sh.json("subscriptions", "update", "big", "--trigger", "network", "--direction", "", "--min-amount", "", "--asset", "")
	equal(t, "the subscription", updated.Get("[enabled,trigger,filter]|@ugly").Raw, `[false,{"kind":"network"},{"chain_gids":["eip155:1"]}]`)
	sh.ok("subscriptions", "delete", "big")
	in.API().Must(404, "GET", "/subscriptions/"+updated.Get("id").Str, "")
	older := in.API().Channel(harness.NewReceiver(t).URL, `"payload_version":"v1"`)
	equal(t, "the default trigger", sh.json("subscriptions", "create", "--channel", channel.ID).Get("trigger.kind").Str, "deposit")
	equal(t, "the default on v1", sh.json("subscriptions", "create", "--channel", older.ID).Get("trigger.kind").Str, "network")
	sh.says(sh.fails("channels", "delete", "test"), "2 channels have that name", channel.ID)

	reader := sh.json("keys", "create", "reader", "--permissions", "api:channel:read", "--expires-in", "90d")
	remote := shell{t, []string{"CHAINBELL_API_URL=" + in.URL + "/v1/", "CHAINBELL_API_KEY=" + reader.Get("key").Str}}
	remote.says(remote.ok("channels", "list"), channel.ID)
	remote.says(remote.fails("channels", "delete", channel.ID), "403", "api:channel:delete")
	remote.says(remote.fails("keys", "list", "--management-key", in.ManagementKey), "--project")
	gateway := sh.json("keys", "create", "gateway", "--type", "rpc")
	sh.says(sh.ok("keys", "list"), "reader", "gateway")
	equal(t, "the key is quoted", strings.Contains(sh.fails("keys", "revoke", reader.Get("key").Str), reader.Get("key").Str), false)
	sh.ok("keys", "revoke", reader.Get("item.id").Str)
	sh.ok("keys", "revoke", gateway.Get("item.id").Str)
	equal(t, "keys left", sh.json("keys", "list").Get("#").Int(), 2)
	remote.says(remote.fails("channels", "list"), "401", "CHAINBELL_API_KEY")
}

func TestCLIImportsPastTheLimitOfARequest(t *testing.T) {
	t.Parallel()
	sh := shellBeside(t, harness.Serve(t))
	var file strings.Builder
	file.WriteString("\ufeffLabel;Address\r\n")
	for i := range 12_000 {
		fmt.Fprintf(&file, "Customer %d;%s\r\n", i, harness.Address(i))
	}
	sh.says(sh.fails("addresses", "import", sh.file(file.String()+"Typo;0x12\r\n")), "nothing was imported", "line 12002: the address")
	equal(t, "addresses after a bad file", sh.json("addresses", "list").Get("#").Int(), 0)

	result := sh.run(0, []string{"addresses", "import", sh.file(file.String() + "Renamed;" + harness.Address(0))})
	sh.says(result.Stdout, "12000 added, 0 given another label")
	sh.says(result.Stderr, "5000 of 12000")
	sh.ok("addresses", "remove", harness.Address(1), harness.Address(2))
	all := sh.json("addresses", "list", "--all")
	equal(t, "addresses", all.Get("#").Int(), 11_998)
	equal(t, "the last label", all.Get(`#(value=="`+harness.Address(0)+`").label`).Str, "Renamed")
	sh.says(sh.run(0, []string{"addresses", "list", "--limit", "150"}).Stderr, "the newest 150")
}

func TestCLIPublishes(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t), harness.NewReceiver(t)
	sh := shellBeside(t, in)
	in.API().Subscribe(in.API().Channel(receiver.URL), `{"kind":"block","after_blocks":2}`)
	in.API().Track("", wallet)
	others := strings.Join(harness.Deposits(10, 10_110, harness.Address(2)), "\n")

	piped := exec.CommandContext(t.Context(), harness.Binary(t), "publish", "-")
	piped.Env, piped.Stdin = sh.env, strings.NewReader(others+"\n"+harness.Deposit(1, wallet)+"\n["+strings.Join(harness.Heads("", 100, 102), ",\n")+"]")
	output, err := piped.CombinedOutput()
	equal(t, "publish -", err, nil)
	sh.says(string(output), "Published 10101 transactions, 3 heads.")
	equal(t, "the txid delivered", receiver.Expect(1)[0].Get("item.txid").Str, harness.Txid(1))

	good := harness.Deposit(2, harness.Address(2)) + "\n\n"
	for content, want := range map[string]string{
		strings.Repeat(good, 1200) + strings.Replace(good, `"in"`, `"up"`, 1): "line 2401: item.activity[0].direction",
		good + `{"item":` + "\n" + `oops}`:                                    "line 4: is not valid JSON",
		"[" + good:                                                            "is not valid JSON",
		good + `{"txid":"0x1"}`:                                               "line 3: is not a transaction",
		good + `{"item":{}}`:                                                  "line 3: item.chain_gid",
		good + `{"item":"` + strings.Repeat("x", 800<<10) + `"}`:              "line 3: the record is over 768 KiB",
		"[]": "holds no records",
	} {
		sh.says(sh.fails("publish", sh.file(content)), want)
	}
	sh.says(sh.fails("publish", "--records", "heads", sh.file(`{"chain_gid":"eip155:1"}`)), "line 1: block_")
}

func TestCLISaysWhatToDo(t *testing.T) {
	t.Parallel()
	in, other := harness.ServeWith(t, nil), harness.NewReceiver(t)
	sh, nowhere := shellBeside(t, in), "http://"+harness.FreeAddr(t)
	for _, command := range [][]string{{"channels", "list"}, {"keys", "list"}, {"publish", sampleDeposit}, {"listen"}} {
		sh.says(sh.fails(append(command, "--api-url", other.URL)...), "not sent to another --api-url")
	}
	equal(t, "requests to the other URL", len(other.Requests()), 0)
	equal(t, "channels, with its own URL given", sh.json("channels", "list", "--api-url", in.URL).Get("#").Int(), 0)

	sh.says(sh.fails("listen"), "--allow-http --allow-cidr 127.0.0.1")
	sh.says(sh.fails("channels", "list", "--api-url", nowhere, "--api-key", in.APIKey), "Start `chainbell serve`")
	sh.says(sh.fails("publish", sampleDeposit, "--api-url", nowhere, "--ingest-key", in.IngestKey), "Start `chainbell serve`")
	sh.says(sh.fails("channels", "list", "--data-dir", t.TempDir()), "CHAINBELL_API_KEY", "--data-dir")
	sh.says(sh.fails("channels", "create"), "usage: chainbell channels create URL")
	wrongType := sh.fails("channels", "list", "--api-key", in.IngestKey)
	sh.says(wrongType, "starts with vilna_api_")
	equal(t, "the key is quoted", strings.Contains(wrongType, in.IngestKey), false)
	sh.says(sh.ok("--version"), "chainbell version ")
	sh.says(sh.ok("completion", "bash"), "__start_chainbell")
}
