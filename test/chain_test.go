package test_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/test/harness"
)

// triggers subscribes one receiver to several triggers. Its function settles and tells, in order, what fired since the
// last call, as "trigger:last digit of the txid".
func triggers(t *testing.T, in *harness.Installation, kinds map[string]string) (fired func() string) {
	receiver, names, seen := harness.NewReceiver(t), map[string]string{}, 0
	channel := in.API().Channel(receiver.URL)
	for name, trigger := range kinds {
		names[in.API().Subscribe(channel, trigger)] = name
	}
	return func() string {
		in.Settle()
		var all []string
		for _, r := range receiver.Requests()[seen:] {
			txid := r.Get("item.txid").Str
			all = append(all, names[r.Get("subscription_id").Str]+":"+txid[len(txid)-1:])
			seen++
		}
		slices.Sort(all)
		return strings.Join(all, " ")
	}
}

func TestATransactionsLifeThroughAReorganisation(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	api, ingest := in.API(), in.Ingest()
	api.Track("", wallet)
	fired := triggers(t, in, map[string]string{
		"mempool": `{"kind":"mempool"}`, "block": harness.OnBlock, "two": `{"kind":"block","after_blocks":2}`, "network": `{"kind":"network"}`,
	})
	tx := func(n, height int, branch string) string {
		return harness.Tx{Txid: harness.Txid(n), Address: wallet, Block: harness.Block{Height: height, Branch: branch}}.String()
	}
	state := func(n int) string {
		item := api.Must(200, "GET", "/transactions/eip155:1/0x"+strings.ToUpper(harness.Txid(n)[2:]), "").Get("item")
		return item.Get("state").Str + " " + item.Get("depth").Raw
	}

	ingest.Publish(tx(1, 0, ""), tx(1, 0, ""))
	equal(t, "in the mempool", fired(), "mempool:1")
	equal(t, "state", state(1), "mempool null")

	ingest.Heads(harness.Heads("a", 99, 99)...)
	ingest.Publish(tx(1, 100, "a"), tx(2, 100, "a"), tx(1, 0, ""))
	ingest.Heads(harness.Heads("a", 100, 101)...)
	equal(t, "included", fired(), "block:1 block:2")
	equal(t, "state", state(1), "included 1")

	in.Serve.Kill()
	in.Serve.Start()
	in.Serve.AwaitReady()
	ingest.Publish(tx(1, 100, "b"))
	ingest.Heads(harness.Block{Height: 100, Branch: "b"}.Head("a"))
	ingest.Heads(harness.Heads("a", 100, 101)...)
	ingest.Heads(harness.Heads("b", 101, 102)...)
	equal(t, "after the reorganisation", fired(), "two:1")
	equal(t, "states", state(1)+", "+state(2), "included 2, orphaned null")

	ingest.Heads(harness.Heads("a", 102, 102)...)
	equal(t, "after the first branch's return", fired(), "two:2")

	ingest.Heads(harness.Heads("a", 104, 115)...)
	equal(t, "across a gap", fired(), "")
	tip := ingest.Must(200, "GET", "/ingest/heads/eip155:1", "").Get("item")
	equal(t, "tip and gap", tip.Get("block_height").Raw+" "+tip.Get("lowest_missing_height").Raw, "115 103")
	equal(t, "the gap's metric", in.Serve.Metric("chainbell_chain_gaps"), 1)

	in.Serve.Restart()
	ingest.Heads(harness.Heads("a", 103, 103)...)
	equal(t, "once the gap closes", fired(), "network:1 network:2")
	equal(t, "state", state(2), "confirmed 15")

	ingest.Publish(tx(3, 101, "a"), tx(1, 100, "a"), tx(4, 101, "b"))
	equal(t, "reported late", fired(), "block:3 block:4 network:3 two:3")
	_, other := in.NewProject()
	other.Must(404, "GET", "/transactions/eip155:1/"+harness.Txid(1), "")
}

func TestEveryFamilyConfirms(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	fired := triggers(t, in, map[string]string{"network": `{"kind":"network"}`})
	in.Ingest().Must(200, "PUT", "/ingest/blockchains/eip155:8453", `{"name":"base","short_name":"base","family":"evm","confirmation":{"after_blocks":3}}`)
	const solana = "So11111111111111111111111111111111111111112"
	chains := []struct {
		gid, family, tracked, published string
		depth                           int
	}{
		{"eip155:8453", "evm", wallet, wallet, 3},
		{"bip122:000000000019d6689c085ae165831e93", "bitcoin", "BC1QW508D6QEJXTDG4Y5R3ZARVARY0C5XW7KV8F3T4", "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4", 5},
		{"tron:mainnet", "tron", "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t", "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t", 19},
		{"solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp", "solana", solana, solana, 40},
	}
	var last []string
	for i, chain := range chains {
		in.API().Track("", chain.tracked)
		in.Ingest().Publish(
			harness.Tx{Txid: harness.Txid(i), Address: chain.published, Chain: chain.gid, Family: chain.family, Block: harness.Block{Height: 100}}.String(),
			harness.Tx{Txid: harness.Txid(9), Address: strings.ToLower(solana), Chain: chain.gid, Family: chain.family, Block: harness.Block{Height: 100}}.String())
		heads := strings.Split(strings.ReplaceAll(strings.Join(harness.Heads("", 100, 100+chain.depth), "\n"), harness.Ethereum, chain.gid), "\n")
		in.Ingest().Heads(heads[:chain.depth]...)
		last = append(last, heads[chain.depth])
		if chain.family == "solana" {
			last[i] = strings.Replace(heads[3], "{", `{"finalized_height":100,`, 1)
		}
	}
	equal(t, "a block short", fired(), "")
	in.Ingest().Heads(last...)
	equal(t, "confirmed", fired(), "network:0 network:1 network:2 network:3")
}

func TestAChainMovesToAnotherProducer(t *testing.T) {
	t.Parallel()
	_, url := harness.NATS(t)
	in := harness.Separate(t, url, nil, harness.AllServices...)
	in.API().Track("", wallet)
	fired := triggers(t, in, map[string]string{"mempool": `{"kind":"mempool"}`, "two": `{"kind":"block","after_blocks":2}`})
	pending := harness.Tx{Txid: harness.Txid(2), Address: wallet}.String()
	in.Ingest().Publish(harness.Deposit(1, wallet), pending)
	in.Ingest().Heads(harness.Heads("", 100, 101)...)
	equal(t, "before", fired(), "mempool:2")

	in.Services["producer"][0].Kill()
	in.Ingest().Publish(pending)
	in.Ingest().Heads(harness.Heads("", 102, 102)...)
	in.Add("producer")
	equal(t, "after", fired(), "two:1")
}

func TestDuplicatesOlderThanTheWindowAreFoundInTheHistory(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--duplicate-window", "1s")
	receiver := harness.NewReceiver(t)
	in.API().Watch(wallet, receiver.URL)
	first := harness.Deposits(0, 300, wallet)
	in.Ingest().Publish(first...)
	in.Ingest().Heads(harness.Heads("", 100, 100)...)
	receiver.Await(300)
	in.RestartAfterTrim()

	in.Ingest().Publish(first[:100]...)
	// These come again with a new time: in a block that replaces theirs, and in a later one.
	for n := 100; n < 300; n++ {
		if n == 200 {
			in.Ingest().Heads(harness.Block{Height: 100, Branch: "b"}.Head(""))
		}
		in.Ingest().Publish(harness.Tx{Txid: harness.Txid(n), Address: wallet, Block: harness.Block{Height: 99 + n/100, Branch: "b"}}.String())
	}
	in.Ingest().Publish(harness.Tx{Txid: harness.Txid(1000), Address: wallet, Block: harness.Block{Height: 5}, CreatedAt: time.Now().AddDate(-1, 0, 0)}.String())
	in.Settle()
	equal(t, "the old transaction that is new to us", receiver.Expect(301)[300].Get("item.txid").Str, harness.Txid(1000))
}

func TestAChangeAppliesToWhatIsPublishedNext(t *testing.T) {
	t.Parallel()
	_, url := harness.NATS(t)
	in := harness.Separate(t, url, nil, harness.AllServices...)
	api, receiver := in.API(), harness.NewReceiver(t)
	api.Subscribe(api.Channel(receiver.URL), harness.OnBlock)
	for n := range 200 {
		api.Must(201, "POST", "/addresses", fmt.Sprintf(`{"value":%q}`, harness.Address(n)))
		in.Ingest().Publish(harness.Deposit(n, harness.Address(n)))
	}
	receiver.Await(200)
	api.Must(204, "DELETE", "/addresses/"+harness.Address(7), "")
	in.Ingest().Publish(harness.Deposit(1000, harness.Address(7)))
	in.Settle()
	receiver.Expect(200)
}

func TestAnIndexersRegistrationNeverReplacesTheOperators(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	indexer, err := ingest.NewHTTP(in.URL, in.IngestKey)
	if err != nil {
		t.Fatal(err)
	}
	for _, blocks := range []uint64{30, 12} {
		chain := ingest.Blockchain{Name: "base", ShortName: "base", Family: "evm", Confirmation: ingest.Confirmation{AfterBlocks: &blocks}}
		inForce, err := indexer.AddBlockchain(t.Context(), "eip155:8453", chain)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "the policy in force", *inForce.Confirmation.AfterBlocks, 30)
	}
}
