package match

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

const (
	mine, alsoMine, theirs = "0xaaaa", "0xbbbb", "0xcccc"
	ether, token           = "eip155:1/slip44:60", "eip155:1/erc20:0xdac1"
)

func selects(tx *record.Transaction, own []record.Own, filter catalog.Filter) int {
	s := &catalog.Subscription{Enabled: true, Trigger: catalog.Trigger{Kind: catalog.TriggerBlock}, Filter: filter}
	off := &catalog.Subscription{Trigger: s.Trigger}
	selected, _ := NewIndex("eip155:1", []*catalog.Subscription{s, off}, unedited).Select(tx, own, Reported(chain.Progress{}))
	return len(selected)
}

func unedited(*catalog.Subscription) bool { return false }

func TestFilters(t *testing.T) {
	tx := &record.Transaction{Failed: true, Activity: []record.Activity{
		{Address: mine, AssetGID: ether, Direction: "out", Amount: []byte("21000")},
		{Address: alsoMine, AssetGID: token, Direction: "in", Amount: []byte("500"), EntryKind: "token_transfer"},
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
		"a listed asset from its minimum": {catalog.Filter{MinAmounts: map[string]string{"eip155:1/erc20:0xDAC1": "500"}}, 1},
		"a listed asset below it":         {catalog.Filter{MinAmounts: map[string]string{token: "501", ether: "21001"}}, 0},
		"only assets that are not listed": {catalog.Filter{MinAmounts: map[string]string{"eip155:1/erc20:0xfa4e": "0"}}, 0},
		"a kind of entry":                 {catalog.Filter{EntryKinds: []string{"token_transfer"}}, 1},
		"another kind of entry":           {catalog.Filter{EntryKinds: []string{"nft_transfer"}}, 0},
		"a failed transaction":            {catalog.Filter{OnlySuccessful: true}, 0},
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
	for moment, want := range map[Moment]string{
		Reported(chain.Progress{}):            "649e96be-7cab-54db-a96b-dc937a988784",
		{To: chain.Progress{Confirmed: true}}: "649e96be-7cab-54db-a96b-dc937a988784",
		{Episode: 7}:                          "3c697529-d9c0-5fde-b550-c08d4dc425e0",
	} {
		if got := moment.EventID("s", "eip155:1", "0xab").String(); got != want {
			t.Errorf("%+v: id %s, want %s", moment, got, want)
		}
	}
}

func TestAnIndexWantsOnlyItsOwnMomentsAndChain(t *testing.T) {
	at := func(depth int64) chain.Progress { return chain.Progress{Depth: depth} }
	x := NewIndex("tron:mainnet", []*catalog.Subscription{
		{Enabled: true, Trigger: catalog.Trigger{Kind: catalog.TriggerBlock, AfterBlocks: 6}, Filter: catalog.Filter{ChainGIDs: []string{"tron:728126428"}}},
		{Enabled: true, Trigger: catalog.Trigger{Kind: catalog.TriggerBlock, AfterBlocks: 900}, Filter: catalog.Filter{ChainGIDs: []string{"eip155:1"}}},
		{Trigger: catalog.Trigger{Kind: catalog.TriggerBlock, AfterBlocks: 200}},
		{Enabled: true, Trigger: catalog.Trigger{Kind: catalog.TriggerDropped}},
	}, unedited)
	for moment, want := range map[Moment]bool{
		{From: at(5), To: at(6)}: true, {From: at(6), To: at(1000)}: false, {From: at(0), To: at(5)}: false,
		Dropped(1, ""): true, Failed(1): true, Orphaned("b"): false, {Episode: 1}: false,
	} {
		if x.Wants(moment) != want {
			t.Errorf("Wants(%+v) is %t", moment, !want)
		}
	}
	if !x.Awaits(at(199)) || x.Awaits(at(200)) {
		t.Error("want a block kept for the disabled subscription, and no longer")
	}
}

func TestASkipNamesTheFilterThatTheClosestEntryFailed(t *testing.T) {
	tx := &record.Transaction{Failed: true, Activity: []record.Activity{
		{Address: mine, AssetGID: ether, Direction: "out", Amount: []byte("21000"), EntryKind: "fee"},
		{Address: alsoMine, AssetGID: token, Direction: "in", Amount: []byte("500"), EntryKind: "token_transfer"},
	}}
	both := []record.Own{{Index: 0}, {Index: 1}}
	for name, tc := range map[string]struct {
		filter catalog.Filter
		own    []record.Own
		paused bool
		want   []Skip
	}{
		"one entry passes":    {filter: catalog.Filter{Direction: "in"}, own: both},
		"the direction":       {filter: catalog.Filter{Direction: "in"}, own: both[:1], want: []Skip{{"s", "direction", "in"}}},
		"the closer entry":    {filter: catalog.Filter{Direction: "in", MinAmounts: map[string]string{token: "501"}}, own: both, want: []Skip{{"s", "min_amount", "501"}}},
		"the asset":           {filter: catalog.Filter{AssetGIDs: []string{ether}}, own: both[1:], want: []Skip{{"s", "asset_gids", token}}},
		"the kind":            {filter: catalog.Filter{EntryKinds: []string{"x"}}, own: both[:1], want: []Skip{{"s", "entry_kinds", "fee"}}},
		"the failure":         {filter: catalog.Filter{OnlySuccessful: true}, own: both, want: []Skip{{"s", "only_successful", ""}}},
		"another address":     {filter: catalog.Filter{Addresses: []string{theirs}}, own: both, want: []Skip{{"s", "addresses", ""}}},
		"another chain":       {filter: catalog.Filter{ChainGIDs: []string{"eip155:10"}}, want: []Skip{{"s", "chain_gids", ""}}},
		"paused":              {paused: true, want: []Skip{{"s", "paused", ""}}},
		"none of its entries": {want: []Skip{{"s", "no_activity", ""}}},
	} {
		s := &catalog.Subscription{ID: "s", Enabled: !tc.paused, Trigger: catalog.Trigger{Kind: catalog.TriggerBlock}, Filter: tc.filter}
		waiting := &catalog.Subscription{ID: "waiting", Trigger: catalog.Trigger{Kind: catalog.TriggerNetwork}}
		selected, skips := NewIndex("eip155:1", []*catalog.Subscription{s, waiting}, unedited).Select(tx, tc.own, Reported(chain.Progress{}))
		if !slices.Equal(skips, tc.want) || len(selected)+len(skips) != 1 {
			t.Errorf("%s: selected %d and skipped %v, want the skips %v", name, len(selected), skips, tc.want)
		}
	}
}
