package test_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

const accountKey = "xpub6BosfCnifzxcFwrSzQiqu2DBVTshkCXacvNsWGYJVVhhawA7d4R5WSWGFNbi8Aw6ZRc1brxMyWMzG3DSSSSoekkudhUd9yLb6qx39T9nMdj"

// customers starts an installation, and returns the first 100 addresses of accountKey, which nobody then tracks.
func customers(t *testing.T) (*harness.Installation, func(index int) string) {
	in := harness.Serve(t)
	_, other := in.NewProject()
	id := other.Must(201, "POST", "/xpubs", `{"value":"`+accountKey+`","address_type":"evm","gap_limit":100}`).Get("item.id").Str
	page := other.Must(200, "GET", "/addresses?limit=100", "")
	other.Must(204, "DELETE", "/xpubs/"+id, "")
	return in, func(index int) string { return page.Get(fmt.Sprintf(`items.#(path=="0/%d").value`, index)).Str }
}

func trackAccount(in *harness.Installation, members string) (path string) {
	return "/xpubs/" + in.API().Must(201, "POST", "/xpubs", `{"value":"`+accountKey+`","address_type":"evm"`+members+`}`).Get("item.id").Str
}

func TestCustomer25MayPayFirst(t *testing.T) {
	t.Parallel()
	in, customer := customers(t)
	fired := triggers(t, in, map[string]string{"block": harness.OnBlock})
	key := trackAccount(in, "")
	in.Ingest().Publish(harness.Deposit(1, customer(25)))
	equal(t, "by default", fired(), "block:1")
	equal(t, "the window", in.API().Must(200, "GET", key, "").Get("item.[gap_limit,receive_tracked]").Raw, "[1000,1026]")
}

func TestAGapLimitIsRaised(t *testing.T) {
	t.Parallel()
	in, customer := customers(t)
	api, sh := in.API(), shellBeside(t, in)
	fired := triggers(t, in, map[string]string{"block": harness.OnBlock})
	key := trackAccount(in, `,"gap_limit":20,"label":"shop"`)
	in.Ingest().Publish(harness.Deposit(1, customer(4)))
	equal(t, "within the limit", fired(), "block:1")

	for _, limit := range []string{"19", "100001", "null"} {
		equal(t, limit, api.Must(400, "PATCH", key, `{"gap_limit":`+limit+`}`).Get("fields.0.name").Str, "gap_limit")
	}
	_, other := in.NewProject()
	other.Must(404, "PATCH", key, `{"gap_limit":50}`)
	equal(t, "raised", sh.json("xpubs", "update", "shop", "--gap-limit", "50").Get("[gap_limit,receive_tracked]").Raw, "[50,55]")
	in.Ingest().Publish(harness.Deposit(2, customer(54)))
	equal(t, "within the new limit", fired(), "block:2")
	equal(t, "the window", api.Must(200, "GET", key, "").Get("item.receive_tracked").Int(), 105)
}

func TestTheOrderInsideABlockHidesNoCustomer(t *testing.T) {
	t.Parallel()
	strangers := func(n int) []string { return harness.Deposits(1000*n, 1000*n+200, harness.Address(7)) }
	for name, publish := range map[string]func(in *harness.Installation, records []string){
		"in one request": func(in *harness.Installation, records []string) {
			in.Ingest().Publish(append(records, strangers(1)...)...)
		},
		"in large requests of their own": func(in *harness.Installation, records []string) {
			for i, record := range records {
				in.Ingest().Publish(append(strangers(i+1), record)...)
				in.Settle()
			}
		},
		"in a rescan": func(in *harness.Installation, records []string) {
			rescan := "/rescans/" + in.API().Must(201, "POST", "/rescans", `{"chain_gid":"eip155:1","from_height":100,"to_height":100}`).Get("item.id").Str
			for in.API().Must(200, "GET", rescan, "").Get("item.status").Str != "done" {
				doTurn(in, records...)
			}
			equal(t, "found", in.API().Must(200, "GET", rescan, "").Get("item.found").Int(), 3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in, customer := customers(t)
			fired := triggers(t, in, map[string]string{"block": harness.OnBlock, "network": onNetwork})
			trackAccount(in, `,"gap_limit":20`)
			var records []string
			for n, index := range []int{99, 44, 25, 10} {
				records = append(records, harness.Deposit(n, customer(index)))
			}
			publish(in, records)
			publishHeads(in, 100, 112)
			equal(t, "all but the one beyond any window", strings.ReplaceAll(fired(), "network", "n"), "block:1 block:2 block:3 n:1 n:2 n:3")
		})
	}
}
