package test_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

func TestAddressesAreHandedOut(t *testing.T) {
	t.Parallel()
	in, customer := customers(t)
	api, sh := in.API(), shellBeside(t, in)
	fired := triggers(t, in, map[string]string{"block": harness.OnBlock})
	api.Track("given out by hand", customer(1))
	key := trackAccount(in, `,"gap_limit":3,"label":"shop"`)
	next := func(body string, headers ...string) string {
		return api.Must(201, "POST", key+"/addresses/next", body, headers...).Get("item.[value,path,label]").Raw
	}
	want := func(index int, label string) string {
		return fmt.Sprintf(`[%q,"0/%d",%q]`, customer(index), index, label)
	}

	equal(t, "the first", next(`{"label":"alice"}`, "Idempotency-Key", "alice"), want(0, "alice"))
	equal(t, "a repeat", next(`{"label":"alice"}`, "Idempotency-Key", "alice"), want(0, "alice"))
	equal(t, "its label", api.Must(200, "GET", "/addresses/"+customer(0), "").Get("item.label").Str, "alice")
	equal(t, "past one that was tracked by itself", next(`{}`), want(2, "shop"))
	in.Ingest().Publish(harness.Deposit(1, customer(5)))
	equal(t, "the window has moved past it", fired(), "block:1")
	equal(t, "past one that was paid", sh.json("xpubs", "next", "shop", "--label", "bob").Get("[value,path,label]").Raw, want(6, "bob"))

	equal(t, "raised", sh.json("xpubs", "update", "shop", "--next-index", "20").Get("[next_index,receive_tracked]").Raw, "[20,23]")
	for _, index := range []string{"19", "100021", "-1"} {
		equal(t, index, api.Must(400, "PATCH", key, `{"next_index":`+index+`}`).Get("fields.0.name").Str, "next_index")
	}
	equal(t, "both", api.Must(200, "PATCH", key, `{"next_index":30,"gap_limit":5}`).Get("item.[next_index,receive_tracked]").Raw, "[30,35]")
	equal(t, "with no body", next(""), want(30, "shop"))
	api.Must(409, "DELETE", "/addresses/"+customer(30), "")
	api.Must(400, "POST", key+"/addresses/next", `{"label":"`+strings.Repeat("x", 257)+`"}`)
	_, other := in.NewProject()
	other.Must(404, "POST", key+"/addresses/next", `{}`)

	in.Ingest().Publish(harness.Deposit(2, customer(33)))
	equal(t, "paid again", fired(), "block:2")
	api.Must(204, "DELETE", key, "")
	api.Must(404, "POST", key+"/addresses/next", `{}`)
	in.Serve.Restart()
	key = trackAccount(in, `,"gap_limit":1`)
	equal(t, "after the key came back", next(`{}`), want(34, ""))
	api.Must(200, "GET", "/addresses/"+customer(30), "")
}

func TestDescriptorsAreTracked(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--log-level", "debug")
	api, sh := in.API(), shellBeside(t, in)
	add := func(status int, value, members string) harness.Reply {
		return api.Must(status, "POST", "/xpubs", `{"gap_limit":2,"value":"`+value+`"`+members+`}`)
	}
	bare := "/xpubs/" + add(201, accountKey, `,"address_type":"p2pkh"`).Get("item.id").Str
	equal(t, "the first", api.Must(201, "POST", bare+"/addresses/next", `{}`).Get("item.value").Str, "1LqBGSKuX5yYUonjxT5qGfpUsXKYYWeabA")
	add(409, "pkh("+accountKey+"/0/*)", "")
	api.Must(204, "DELETE", bare, "")

	const windows = "item.[next_index,receive_tracked,change_tracked]"
	receiving, change := add(201, "pkh("+accountKey+"/0/*)", ""), add(201, "pkh("+accountKey+"/1/*)", "")
	equal(t, "the same account as a descriptor", receiving.Get(windows).Raw, "[1,3,0]")
	equal(t, "its change", change.Get(windows).Raw, "[0,0,2]")
	changeKey := "/xpubs/" + change.Get("item.id").Str
	api.Must(409, "POST", changeKey+"/addresses/next", `{}`)
	equal(t, "more change", api.Must(200, "PATCH", changeKey, `{"gap_limit":4}`).Get(windows).Raw, "[0,0,4]")

	onLitecoin := sh.json("xpubs", "add", accountKey, "--type", "p2wpkh", "--chain", "Litecoin", "--gap-limit", "1")
	equal(t, "on Litecoin", onLitecoin.Get("first_address").Str[:5], "ltc1q")
	equal(t, "a wrong chain", add(400, "wpkh("+accountKey+"/0/*)", `,"chain_gid":"eip155:1"`).Get("fields.0.name").Str, "chain_gid")
	mistyped := add(400, strings.Replace(receiving.Get("item.value").Str, "/0/", "/2/", 1), "")
	equal(t, "a mistyped descriptor", strings.Contains(mistyped.Get("fields.0.reason").Str, "checksum"), true)

	secret := "xprv" + strings.Repeat("Secret", 17)
	refused := add(400, "wpkh("+secret+"/0/*)", "")
	equal(t, "a private key", strings.Contains(refused.Get("fields.0.reason").Str, "private key"), true)
	in.Serve.Stop()
	equal(t, "it is repeated", strings.Contains(refused.Raw+in.Serve.Output(), "SecretSecret"), false)
}

// handOutTogether has 16 callers get count addresses of one key from two replicas, and checks that none came twice.
func handOutTogether(t testing.TB, members string, count int, started, ended func()) {
	broker := harness.FreeAddr(t)
	harness.NATSServer(t, broker, "sync_interval: always", "")
	in := harness.Separate(t, "nats://"+broker, nil, "api", "api")
	key := trackAccount(in, members)
	var left atomic.Int64
	left.Store(int64(count))
	var given sync.Map
	var callers sync.WaitGroup
	started()
	for caller := range 16 {
		replica := in.API()
		replica.URL = harness.APIURL(in.Services["api"][caller%2])
		callers.Go(func() {
			for n := left.Add(-1); n >= 0; n = left.Add(-1) {
				label := fmt.Sprint("customer ", n)
				reply, err := replica.Try("POST", key+"/addresses/next", `{"label":"`+label+`"}`)
				if err != nil || reply.Status != 201 {
					t.Errorf("%v %s", err, reply.Raw)
					return
				}
				if earlier, isTwice := given.LoadOrStore(reply.Get("item.value").Str, label); isTwice {
					t.Errorf("%s and %s were given %s", earlier, label, reply.Get("item.value"))
				}
			}
		})
	}
	callers.Wait()
	ended()
	checked := 0
	for address, label := range given.Range {
		if got := in.API().Must(200, "GET", fmt.Sprint("/addresses/", address), "").Get("item.label").Str; got != label {
			t.Errorf("%s's address has the label %q", label, got)
		}
		checked++
		if checked == 200 {
			break
		}
	}
	if got := in.API().Must(200, "GET", key, "").Get("item.next_index").Int(); got != int64(count) {
		t.Errorf("the next index is %d after %d addresses", got, count)
	}
}

func TestTwoReplicasHandOutNoAddressTwice(t *testing.T) {
	t.Parallel()
	// The window is narrower than a group of callers.
	handOutTogether(t, `,"gap_limit":3`, 120, func() {}, func() {})
}

// Handing out never touches the history, so which database it has makes no difference.
func BenchmarkHandOut(b *testing.B) {
	handOutTogether(b, "", b.N, b.ResetTimer, b.StopTimer)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "addresses/s")
}
