package test_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

// headsWith are Ethereum's heads, each with further members.
func headsWith(from, to int, members string) []string {
	heads := harness.Heads("", from, to)
	for i := range heads {
		heads[i] = "{" + members + "," + heads[i][1:]
	}
	return heads
}

func publishHeads(in *harness.Installation, from, to int) {
	for some := range slices.Chunk(harness.Heads("", from, to), 5000) {
		in.Ingest().Heads(some...)
	}
}

func depositIn(n, height int) string {
	return harness.Tx{Txid: harness.Txid(n), Address: wallet, Block: harness.Block{Height: height}}.String()
}

// coverageOf spells what tenants read of Ethereum.
func coverageOf(in *harness.Installation) string {
	in.Settle()
	item := in.API().Must(200, "GET", "/blockchains/eip155:1/coverage", "").Get("item")
	if !item.IsObject() {
		return item.Raw
	}
	said := item.Get("from_height").Raw + "-" + item.Get("to_height").Raw
	for _, gap := range item.Get("gaps").Array() {
		said += fmt.Sprintf(", %s %s-%s", gap.Get("reason"), gap.Get("from_height"), gap.Get("to_height"))
	}
	return said
}

func TestARescansLinksLeaveAGapUntilItIsRead(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	in.API().Track("", wallet)
	fired := triggers(t, in, map[string]string{"network": onNetwork})
	equal(t, "at first", coverageOf(in), "null")
	publishHeads(in, 10, 20)
	publishHeads(in, 120, 140)

	links := slices.Concat(headsWith(5, 9, `"read":"none"`), headsWith(21, 119, `"read":"none"`))
	slices.Reverse(links)
	in.Ingest().Heads(links...)
	in.Serve.Restart()
	equal(t, "after a rescan", coverageOf(in), "10-140, unread 21-119")
	tip := in.Ingest().Must(200, "GET", "/ingest/heads/eip155:1", "").Get("item")
	equal(t, "what an indexer reads", tip.Get("[lowest_missing_height,linked_from,confirmed_height,coverage]").Raw,
		`[21,5,128,{"from_height":10,"to_height":140,"gaps":[{"from_height":21,"to_height":119,"reason":"unread"}]}]`)

	in.Ingest().Publish(depositIn(1, 50))
	publishHeads(in, 21, 100)
	in.Ingest().Heads(headsWith(90, 119, `"read":"no_traces"`)...)
	equal(t, "once read", coverageOf(in), "10-140, no_traces 101-119")
	equal(t, "its deposit", fired(), "network:1")

	for members, field := range map[string]string{`"read":"some"`: "[0].read", `"block_time":1700000000`: "[0].block_time"} {
		refusal := in.Ingest().Must(400, "POST", "/ingest/heads", headsWith(141, 141, members)[0])
		equal(t, members, refusal.Get("fields.0.name").Str, field)
	}
}

func TestAGapOutlastsItsHeadsAndIsFilled(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	in.API().Track("", wallet)
	fired := triggers(t, in, map[string]string{"network": onNetwork})
	publishHeads(in, 1, 20)
	publishHeads(in, 120, 200)
	publishHeads(in, 202, 21_000)
	in.Settle()
	in.Serve.Restart()
	equal(t, "20,000 heads later", coverageOf(in), "1-21000, unread 21-119, unread 201-201")

	in.Ingest().Publish(depositIn(1, 201), depositIn(2, 21), depositIn(3, 119))
	equal(t, "with no heads", fired(), "")
	publishHeads(in, 201, 201)
	equal(t, "the second gap's deposit", fired(), "network:1")
	publishHeads(in, 21, 119)
	equal(t, "the first gap's", fired(), "network:2 network:3")
	equal(t, "filled", coverageOf(in), "1-21000")
}

func TestARewindOfEveryHeadLeavesAGapToFill(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	in.API().Track("", wallet)
	fired := triggers(t, in, map[string]string{"network": onNetwork})
	in.Ingest().Publish(depositIn(1, 102))
	publishHeads(in, 100, 105)
	in.Ingest().Must(204, "DELETE", "/ingest/heads/eip155:1?from_height=100", "")
	in.Serve.Restart()
	equal(t, "with no head", coverageOf(in), "100-105, unread 100-105")

	publishHeads(in, 130, 131)
	from := in.Ingest().Await("/ingest/heads/eip155:1", "item.block_height", "131").Get("item.lowest_missing_height").Int()
	equal(t, "where the indexer goes back to", from, 100)
	publishHeads(in, int(from), 129)
	equal(t, "the waiting deposit", fired(), "network:1")
	equal(t, "filled", coverageOf(in), "100-131")
}

func TestAStuckGapIsShownUntilItIsSkipped(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	sh := shellBeside(t, in)
	sh.says(sh.ok("blockchains", "coverage", "eip155:1"), "No block")
	publishHeads(in, 10, 20)
	publishHeads(in, 120, 140)
	readiness := func() string {
		answer, err := http.Get("http://" + in.Serve.Ops + "/readyz")
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		body, _ := io.ReadAll(answer.Body)
		equal(t, "the status of /readyz", answer.StatusCode, 200)
		return string(body)
	}
	const remedy = "chainbell blockchains skip eip155:1 --from 21 --to 119"
	harness.Eventually(t, "the gap is in /readyz", func() bool { return strings.Contains(readiness(), remedy) })
	equal(t, "the metric", in.Serve.Metric("chainbell_chain_unread_blocks"), 99)
	equal(t, "its age", in.Serve.Metric("chainbell_chain_unread_age_seconds") >= 10, true)
	sh.says(harness.Run(t, nil, "doctor", "--data-dir", in.DataDir).Stdout, "blocks 21 to 119 are unread", remedy)
	sh.says(sh.ok("blockchains", "coverage", "eip155:1"), "21 to 119, unread")

	sh.says(sh.fails("blockchains", "skip", "eip155:1", "--from", "121", "--to", "125"), "nothing was skipped")
	sh.says(sh.fails("blockchains", "skip", "eip155:1", "--from", "21"), "--to")
	sh.says(sh.ok("blockchains", "skip", "eip155:1", "--from", "0", "--to", "999"), "21 to 119, skipped")
	harness.Eventually(t, "the gap has left /readyz", func() bool { return readiness() == "ok\n" })
	in.Serve.Restart()
	publishHeads(in, 143, 143)
	equal(t, "a gap above the skipped one", coverageOf(in), "10-143, skipped 21-119, unread 141-142")
	equal(t, "the next to fill", in.Ingest().Must(200, "GET", "/ingest/heads/eip155:1", "").Get("item.lowest_missing_height").Int(), 141)
}

func TestTenantsHearOfEachStallOnce(t *testing.T) {
	t.Parallel()
	_, url := harness.NATS(t)
	in := harness.Separate(t, url, nil, harness.AllServices...)
	second := in.Add("producer")
	api, named, unnamed := in.API(), harness.NewReceiver(t), harness.NewReceiver(t)
	api.Subscribe(api.Channel(named.URL), onEvent, `"filter":{"event_types":["chain.stalled","chain.resumed"]}`)
	api.Subscribe(api.Channel(unnamed.URL), onEvent)
	setOutbound(api, unnamed.URL)
	publish := func(height int, lag time.Duration) {
		in.Ingest().Heads(headsWith(height, height, `"block_time":"`+time.Now().Add(-lag).Format(time.RFC3339)+`"`)...)
	}

	publish(100, time.Hour)
	named.Await(1)
	second.Restart()
	publish(101, time.Hour)
	harness.Eventually(t, "the replica sees the stall", func() bool { return second.Metric("chainbell_chain_stalled") == 1 })
	publish(102, 0)
	named.Await(2)
	publish(103, time.Hour)
	named.Await(3)

	in.Settle()
	var got []string
	for _, r := range named.Expect(3) {
		got = append(got, r.Get("event.[eventType,entityType,entityId,data]").Raw)
	}
	const event = `["chain.%s","chain","eip155:1",{"chainGid":"eip155:1","blockHeight":%d,"reason":%q}]`
	want := []string{
		fmt.Sprintf(event, "stalled", 100, "behind"), fmt.Sprintf(event, "resumed", 102, "caught_up"), fmt.Sprintf(event, "stalled", 103, "behind"),
	}
	equal(t, "the events", strings.Join(got, "\n"), strings.Join(want, "\n"))
	unnamed.Expect(0)
}

func TestAChainsOwnRulesOfConfirmation(t *testing.T) {
	t.Parallel()
	const (
		tron, tronWallet = "tron:mainnet", "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t"
		doge, dogeWallet = "bip122:1a91e3dace36e2be3bf030a65679fe82", "DH5yaieqoZN36fDVciNyRueRGvGLR3mr7L"
	)
	in := harness.Serve(t)
	in.Ingest().Must(200, "PUT", "/ingest/blockchains/"+doge, `{"name":"dogecoin","short_name":"doge","family":"bitcoin","confirmation":{"after_blocks":40}}`)
	in.API().Track("", tronWallet, dogeWallet)
	fired := triggers(t, in, map[string]string{"network": onNetwork})
	heads := func(gid string, from, to, finalized int) {
		lines := strings.Join(headsWith(from, to, fmt.Sprintf(`"finalized_height":%d`, finalized)), "\n")
		in.Ingest().Heads(strings.Split(strings.ReplaceAll(lines, harness.Ethereum, gid), "\n")...)
	}
	block := harness.Block{Height: 100}
	reward := harness.Tx{Txid: harness.Txid(2), Address: dogeWallet, Chain: doge, Family: "bitcoin", Block: block}.String()
	in.Ingest().Publish(
		harness.Tx{Txid: harness.Txid(1), Address: tronWallet, Chain: tron, Family: "tron", Block: block}.String(),
		strings.Replace(reward, `"details":{`, `"details":{"is_coinbase":true,`, 1))

	heads(tron, 100, 130, 99)
	heads(doge, 100, 339, 0)
	equal(t, "30 blocks that are not solid, and 239 on a reward", fired(), "")
	heads(tron, 131, 131, 100)
	heads(doge, 340, 340, 0)
	equal(t, "solid, and mature", fired(), "network:1 network:2")
}
