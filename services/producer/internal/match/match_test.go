package match

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	mine, alsoMine, theirs = "0xaaaa", "0xbbbb", "0xcccc"
	ether, token           = "eip155:1/slip44:60", "eip155:1/erc20:0xdac1"
)

func selects(tx *record.Transaction, own []record.Own, filter catalog.Filter) int {
	s := &catalog.Subscription{Enabled: true, Trigger: catalog.Trigger{Kind: catalog.TriggerBlock}, Filter: filter}
	off := &catalog.Subscription{Trigger: s.Trigger}
	return len(NewIndex([]*catalog.Subscription{s, off}).Select(tx, own, Moment{InBlock: true}))
}

func TestFilters(t *testing.T) {
	tx := &record.Transaction{ChainGID: "eip155:1", Activity: []record.Activity{
		{Address: mine, AssetGID: ether, Direction: "out", Amount: []byte("21000")},
		{Address: alsoMine, AssetGID: token, Direction: "in", Amount: []byte("500")},
		{Address: theirs, AssetGID: ether, Direction: "in", Amount: []byte("21000")},
	}}
	for name, tc := range map[string]struct {
		filter catalog.Filter
		want   int
	}{
		"no filter selects once":          {catalog.Filter{}, 1},
		"two addresses select once":       {catalog.Filter{Addresses: []string{mine, alsoMine, "0xAAAA"}}, 1},
		"hex in another case":             {catalog.Filter{Addresses: []string{"0xBBBB"}, AssetGIDs: []string{"eip155:1/erc20:0xDAC1"}}, 1},
		"an address that isn't tracked":   {catalog.Filter{Addresses: []string{theirs}}, 0},
		"another chain":                   {catalog.Filter{ChainGIDs: []string{"eip155:10"}}, 0},
		"one entry must pass every part":  {catalog.Filter{AssetGIDs: []string{ether}, Direction: "in"}, 0},
		"the least amount itself":         {catalog.Filter{AssetGIDs: []string{token}, MinAmount: "0500"}, 1},
		"below the least amount":          {catalog.Filter{AssetGIDs: []string{token}, MinAmount: "501"}, 0},
		"an outgoing amount, by its size": {catalog.Filter{AssetGIDs: []string{ether}, MinAmount: "9999"}, 1},
	} {
		if got := selects(tx, []record.Own{{Index: 0}, {Index: 1}}, tc.filter); got != tc.want {
			t.Errorf("%s: selected %d, want %d", name, got, tc.want)
		}
	}
}

func TestAmountsCompareAsNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	number := func() *big.Int { return new(big.Int).Lsh(big.NewInt(random.Int64N(20)), random.UintN(4)*90) }
	for range 2000 {
		amount, least := number(), number()
		tx := &record.Transaction{Activity: []record.Activity{{Amount: []byte(strings.TrimLeft(amount.String(), "0"))}}}
		if got := selects(tx, []record.Own{{}}, catalog.Filter{MinAmount: least.String()}) == 1; got != (amount.Cmp(least) >= 0) {
			t.Fatalf("%s >= %s gave %t", amount, least, got)
		}
	}
}

// These ids were computed with Python's uuid module. Receivers have stored ids like them, so they must never change.
func TestEventIDsAreFixed(t *testing.T) {
	tx := &record.Transaction{ChainGID: "eip155:1", Txid: "0xab"}
	for moment, want := range map[Moment]string{
		{InBlock: true}:   "649e96be-7cab-54db-a96b-dc937a988784",
		{Confirmed: true}: "649e96be-7cab-54db-a96b-dc937a988784",
		{Episode: 7}:      "3c697529-d9c0-5fde-b550-c08d4dc425e0",
	} {
		if got := moment.EventID("s", tx); got != want {
			t.Errorf("%+v: id %s, want %s", moment, got, want)
		}
	}
}
