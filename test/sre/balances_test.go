package sre_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

// reportBalance plays an indexer, with the members that say what its node answered for the wallet's ether.
func reportBalance(in *harness.Installation, members string) {
	in.Ingest().Must(202, "POST", "/ingest/balances",
		fmt.Sprintf(`{"chain_gid":%q,"address":%q,"asset_gid":"%[1]s/slip44:60",%[3]s}`, harness.Ethereum, wallet, members))
}

const failedLookup = `"result":"failed","reason":"the node is away"`

func TestIncidentBalances(t *testing.T) {
	t.Parallel()
	const differs = `{alertname="ChainbellBalancesDiffer", severity="info", chain="eip155:1"}`
	in := harness.Serve(t)
	in.Ingest().Must(200, "PUT", "/ingest/blockchains/"+harness.Ethereum,
		`{"name":"ethereum","short_name":"eth","family":"evm","confirmation":{"after_blocks":1}}`)
	in.API().Track("a wallet that had money before it was tracked", wallet)
	in.Ingest().Heads(harness.Heads("", 10, 12)...)
	awaitMetric(t, "chainbell_balances_differing", 0, in.Serve)
	incident := beforeIncident(t, in.Serve)

	block := harness.Block{Height: 10}
	reportBalance(in, fmt.Sprintf(`"block_height":%d,"block_hash":%q,"amount":"5"`, block.Height, block.Hash()))
	awaitMetric(t, "chainbell_balances_differing", 1, in.Serve)
	incident.watch(func() {})
	incident.expect(20*time.Minute, differs)

	incident.watch(func() { reportBalance(in, failedLookup) })
	incident.expect(25*time.Minute, differs, `{alertname="ChainbellBalanceLookupsFailing", severity="warning", chain="eip155:1"}`)
}
