// Package payments_test tries invoices and payouts on the real binary, with made-up chains.
package payments_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// trial is a project of its own on a chain of its own, where one block on top confirms.
type trial struct {
	testing.TB
	api, ingest     harness.Client
	projectID       string
	gid, coin, till string
}

func newTrial(t testing.TB, in *harness.Installation, chainID int) *trial {
	x := &trial{TB: t, ingest: in.Ingest(), gid: fmt.Sprint("eip155:", 900_000+chainID), till: harness.Address(chainID)}
	x.coin = x.gid + "/slip44:60"
	x.projectID, x.api = in.NewProject()
	x.api.T = t
	x.ingest.T = t
	x.ingest.Do("PUT", "/ingest/blockchains/"+x.gid, `{"name":"trial","short_name":"trial","family":"evm","confirmation":{"after_blocks":1}}`)
	x.api.Track("till", x.till)
	return x
}

// head is dated at a time, or not at all if that is zero.
func (x *trial) head(block harness.Block, parentBranch string, at time.Time) string {
	head := strings.Replace(block.Head(parentBranch), harness.Ethereum, x.gid, 1)
	if at.IsZero() {
		return head
	}
	return head[:len(head)-1] + `,"block_time":"` + at.Format(time.RFC3339) + `"}`
}

func (x *trial) heads(at time.Time, heights ...int) {
	x.Helper()
	var heads []string
	for _, height := range heights {
		heads = append(heads, x.head(harness.Block{Height: height}, "", at))
	}
	x.ingest.Heads(heads...)
}

// payment is in the mempool at height 0.
func (x *trial) payment(n int, address string, amount, height int) string {
	record := harness.Tx{Chain: x.gid, Txid: harness.Txid(n), Address: address, Block: harness.Block{Height: height}}.String()
	return strings.Replace(record, `"base":"1"`, fmt.Sprintf(`"base":"%d"`, amount), 1)
}

// terms ask for 100 on the till within an hour. Each of members is added, or replaces the one of its name.
func (x *trial) terms(members ...string) string {
	all := members
	for _, usual := range []string{
		`"address":"` + x.till + `"`, `"asset_gid":"` + x.coin + `"`, `"amount":"100"`,
		`"expires_at":"` + time.Now().Add(time.Hour).Format(time.RFC3339) + `"`,
	} {
		name, _, _ := strings.Cut(usual, ":")
		if !strings.Contains(strings.Join(members, ","), name) {
			all = append(all, usual)
		}
	}
	return "{" + strings.Join(all, ",") + "}"
}

// invoice returns the new invoice's path.
func (x *trial) invoice(members ...string) string {
	x.Helper()
	return "/invoices/" + x.api.Must(201, "POST", "/invoices", x.terms(members...)).Get("item.id").Str
}

func (x *trial) listen(eventTypes string) *harness.Receiver {
	receiver := harness.NewReceiver(x.TB)
	x.api.Subscribe(x.api.Channel(receiver.URL), `{"kind":"event"}`, `"filter":{"event_types":[`+eventTypes+`]}`)
	return receiver
}
