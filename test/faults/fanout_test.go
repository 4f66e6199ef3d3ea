//go:build unix

package faults_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

// wide is a transaction that pays 1 wei to each address. details holds further members, each followed by a comma.
func wide(n int, details string, addresses []string) string {
	entries := make([]string, len(addresses))
	for i, address := range addresses {
		entries[i] = fmt.Sprintf(`{"chain_gid":"eip155:1","txid":%q,"address":%q,"asset_gid":"eip155:1/slip44:60","direction":"in",`+
			`"delta":{"base":"1"},"created_at":"2026-01-01T00:00:00Z","entry_kind":"native_transfer"}`, harness.Txid(n), address)
	}
	head, rest, _ := strings.Cut(harness.Deposit(n, wallet), `"activity":[`)
	_, tail, _ := strings.Cut(rest, `],"details":{`)
	return head + `"activity":[` + strings.Join(entries, ",") + `],"details":{` + details + tail
}

func TestALargeTransactionIsNotCopiedForEachProject(t *testing.T) {
	t.Parallel()
	const entries, limit = 2200, 600e6
	projects := 200
	if harness.DetectsRaces(t) {
		projects = 20
	}
	shared := make([]string, entries)
	for i := range shared {
		shared[i] = wallet
	}
	var five, airdrop []string
	for n := range 5 {
		five = append(five, wide(n, "", shared))
	}
	const parts = 19
	for part := range parts {
		addresses := make([]string, entries)
		for i := range addresses {
			addresses[i] = harness.Address(1000 + i*parts + part)
		}
		airdrop = append(airdrop, wide(0, fmt.Sprintf(`"abridged":{"part":%d,"parts":%d},`, part+1, parts), addresses))
	}

	for name, c := range map[string]struct {
		records               []string
		address               func(project int) string
		transactions, entries int
	}{
		"one address for all": {five, func(int) string { return wallet }, 5, entries},
		"an airdrop":          {airdrop, func(project int) string { return harness.Address(1000 + project) }, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			in := harness.Serve(t, "--log-level", "warn")
			// The harness's receiver would keep every body.
			var received atomic.Int64
			receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if _, err := io.Copy(io.Discard, r.Body); err == nil {
					received.Add(1)
				}
			}))
			defer receiver.Close()
			var last harness.Client
			for project := range projects {
				_, last = in.NewProject()
				last.Watch(c.address(project), receiver.URL)
			}
			in.Ingest().Publish(c.records...)
			harness.Eventually(t, "every notification", func() bool { return received.Load() >= int64(projects*c.transactions) })
			in.Settle()

			peak := peakMemory(t, in.Serve)
			t.Logf("%d KiB of records, and a peak of %d MB", len(strings.Join(c.records, ""))>>10, peak/1e6)
			if peak > limit && !harness.DetectsRaces(t) {
				t.Errorf("that is past %d MB", int(limit/1e6))
			}
			if got := received.Load(); got != int64(projects*c.transactions) {
				t.Errorf("%d notifications", got)
			}
			if got := last.Must(200, "GET", "/transactions/eip155:1/"+harness.Txid(0), "").Get("item.activity.#").Int(); got != int64(c.entries) {
				t.Errorf("the history has %d entries, want %d", got, c.entries)
			}
		})
	}
}
