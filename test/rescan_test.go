package test_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/chainbell/chainbell/test/harness"
)

func claimTurn(in *harness.Installation) (id string, from, to int64) {
	turn := in.Ingest().Must(200, "POST", "/ingest/rescans/actions/claim", `{"chain_gid":"eip155:1"}`).Get("item")
	return turn.Get("id").Str, turn.Get("from_height").Int(), turn.Get("to_height").Int()
}

// doTurn is an indexer whose every turn holds the same records.
func doTurn(in *harness.Installation, records ...string) string {
	id, from, to := claimTurn(in)
	found := in.Ingest().Must(202, "POST", "/ingest/rescans/"+id+"/transactions", "["+strings.Join(records, ",")+"]").Get("found").Int()
	for range 2 {
		in.Ingest().Do("POST", "/ingest/rescans/"+id+"/progress", fmt.Sprintf(`{"from_height":%d,"next_height":%d,"found":%d}`, from, to+1, found))
	}
	return id
}

func TestATurnThatFoundSomethingDoesNotEndDuringABackup(t *testing.T) {
	t.Parallel()
	_, url := harness.NATS(t)
	in := harness.Separate(t, url, nil, "api")
	in.API().Track("mine", wallet)
	in.API().Must(201, "POST", "/rescans", `{"chain_gid":"eip155:1","from_height":100,"to_height":100}`)
	id, _, _ := claimTurn(in)
	conn, err := nats.Connect(url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Request("$KV.CHAINBELL_LEASES.pause", []byte("a backup"), harness.Timeout); err != nil {
		t.Fatal(err)
	}
	in.Ingest().Must(503, "POST", "/ingest/rescans/"+id+"/progress", `{"from_height":100,"next_height":101,"found":1}`)
	equal(t, "the status", in.API().Must(200, "GET", "/rescans/"+id, "").Get("item.status").Str, "running")
}

func TestARescanReachesOnlyItsProject(t *testing.T) {
	t.Parallel()
	in, mine, theirs := harness.Serve(t), harness.NewReceiver(t), harness.NewReceiver(t)
	api, sh, address := in.API(), shellBeside(t, in), harness.Address(1)
	_, other := in.NewProject()
	records := []string{harness.Deposit(1, address), harness.Deposit(2, address), harness.Deposit(3, harness.Address(2))}
	in.Ingest().Publish(records[0])
	in.Settle()
	api.Watch(address, mine.URL)
	in.Ingest().Publish(records[1])
	mine.Await(1)
	other.Watch(address, theirs.URL)

	created := sh.run(0, []string{"rescans", "create", "--chain", "eip155:1", "--from", "0", "--to", "249"})
	sh.says(created.Stderr+created.Stdout, "Warning", "no indexer", "queued")
	id := sh.json("rescans", "list").Get("0.id").Str
	other.Must(404, "GET", "/rescans/"+id, "")
	doTurn(in, records...)
	in.Serve.Restart()
	equal(t, "progress", api.Must(200, "GET", "/rescans/"+id, "").Get(`[item.status,item.blocks_read,item.blocks_total,item.found]`).Raw, `["running",100,250,2]`)
	doTurn(in)
	doTurn(in)
	sh.says(sh.ok("rescans", "show", id), "done", "250 of 250")
	in.Ingest().Must(409, "POST", "/ingest/rescans/"+id+"/transactions", records[0])

	in.Settle()
	got := mine.Expect(2)
	equal(t, "the flags", got[0].Get("is_rescan").Raw+"/"+got[1].Get("[item.txid,is_rescan]").Raw, `/["`+harness.Txid(1)+`",true]`)
	theirs.Expect(0)
	equal(t, "the feed", summary(api.Must(200, "GET", "/transactions/changes", "")), "2:included 1:included")
	equal(t, "the other's feed", summary(other.Must(200, "GET", "/transactions/changes", "")), "")
}

func TestProjectsTakeTurnsAtRescans(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	api := in.API()
	_, other := in.NewProject()
	names := map[string]string{}
	ask := func(c harness.Client, name, what string) string {
		id := c.Must(201, "POST", "/rescans", `{"chain_gid":"eip155:1",`+what+`}`).Get("item.id").Str
		names[id] = name
		return "/rescans/" + id
	}
	const long = `"from_height":1,"to_height":100000`
	first, _, _ := ask(api, "a1", long), ask(api, "a2", long), ask(other, "b", long)
	var order []string
	for range 6 {
		order = append(order, names[doTurn(in)])
	}
	equal(t, "turns", strings.Join(order, " "), "a1 b a2 b a1 b")
	api.Must(204, "DELETE", first, "")
	equal(t, "cancelled", api.Must(200, "GET", first, "").Get("item.status").Str, "cancelled")

	single := ask(api, "txid", `"txid":"0xAB"`)
	id, _, _ := claimTurn(in)
	equal(t, "a short one waits for no long one", names[id], "txid")
	in.Ingest().Must(204, "POST", "/ingest"+single+"/progress", `{"error":"no such transaction"}`)
	equal(t, "failed", api.Must(200, "GET", single, "").Get("[item.status,item.error,item.txid]").Raw, `["failed","no such transaction","0xab"]`)

	for what, field := range map[string]string{
		`"from_height":0,"to_height":100000`: "to_height", `"from_height":2,"to_height":1`: "to_height", `"to_height":1`: "from_height",
		`"txid":"0x1","from_height":1`: "txid", `"txid":"0x1","addresses":["0x` + strings.Repeat("a", 39) + `"]`: "addresses[0]",
	} {
		equal(t, what, api.Must(400, "POST", "/rescans", `{"chain_gid":"eip155:1",`+what+`}`).Get("fields.0.name").Str, field)
	}
}

func TestAnExtendedKeysWindowMovesBeforeTheNextRecord(t *testing.T) {
	t.Parallel()
	const key = "xpub6BosfCnifzxcFwrSzQiqu2DBVTshkCXacvNsWGYJVVhhawA7d4R5WSWGFNbi8Aw6ZRc1brxMyWMzG3DSSSSoekkudhUd9yLb6qx39T9nMdj"
	in := harness.Serve(t)
	api, sh, block := in.API(), shellBeside(t, in), harness.Block{Height: 100}

	// Another project, with a wide window, shows what the addresses are, and then lets go of them.
	_, other := in.NewProject()
	wide := other.Must(201, "POST", "/xpubs", `{"value":"`+key+`","address_type":"evm","gap_limit":20}`).Get("item.id").Str
	page := other.Must(200, "GET", "/addresses?limit=100", "")
	at := func(index int) string { return page.Get(fmt.Sprintf(`items.#(path=="0/%d").value`, index)).Str }
	equal(t, "the window", page.Get("items.#").Int(), 20)
	other.Must(204, "DELETE", "/xpubs/"+wide, "")
	equal(t, "after a deletion", other.Must(200, "GET", "/addresses", "").Get("items.#").Int(), 0)

	api.Track("by hand", at(4))
	id := sh.json("xpubs", "add", key, "--type", "evm", "--gap-limit", "2", "--label", "wallet").Get("id").Str
	sh.says(sh.fails("xpubs", "add", key, "--type", "evm"), "already")
	in.Ingest().Publish(transfer(1, block, true, gets(at(1))), transfer(2, block, true, gets(at(5)), gets(at(3))), transfer(3, block, true, gets(at(8))))
	in.Settle()
	equal(t, "entries found", api.Must(200, "GET", "/transactions/changes", "").Get("items.#.activity.#").Raw, "[1,2]")
	equal(t, "the last address", api.Must(200, "GET", "/addresses/"+at(7), "").Get("[item.xpub_id,item.path,item.label]").Raw, `["`+id+`","0/7","wallet"]`)

	api.Must(201, "POST", "/rescans", `{"chain_gid":"eip155:1","from_height":100,"to_height":100}`)
	doTurn(in, transfer(4, block, true, gets(at(7))), transfer(5, block, true, gets(at(9))))
	equal(t, "after a rescan", sh.json("xpubs", "show", "wallet").Get("receive_tracked").Int(), 12)

	sh.ok("xpubs", "remove", "wallet")
	equal(t, "what is left", api.Must(200, "GET", "/addresses", "").Get("items.#.[label,xpub_id]").Raw, `[["by hand"]]`)

	const secret = "xprv9s21ZrQH143K3QTDL4LXw2F7HEK3wJUD2nW2nRk4stbPy6cq3jPPqjiChkVvvNKmPGJxWUtg6LnF5kejMRNNU3TGtRBeJgk33yuGBxrMPHi" // BIP-32's first vector
	refusal := api.Must(400, "POST", "/xpubs", `{"value":"`+secret+`","address_type":"evm"}`).Get("@this").Raw
	equal(t, "a private key", [2]bool{strings.Contains(refusal, "private key"), strings.Contains(refusal+in.Serve.Output(), secret[10:40])}, [2]bool{true, false})
}
