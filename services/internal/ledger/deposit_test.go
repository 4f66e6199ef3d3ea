package ledger

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/internal/gains"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/record"
)

func parseWithAllPlaces(t *testing.T, raw []byte) (*record.Transaction, View) {
	t.Helper()
	tx, err := record.ParseTransaction(raw)
	if err != nil {
		t.Fatal(err)
	}
	view := View{ChainGID: canonical.Chain(tx.ChainGID), State: stateConfirmed}
	for place := range tx.Activity {
		view.Places = append(view.Places, uint32(place))
	}
	return tx, view
}

func TestDepositsAreThoseOfTheSDKs(t *testing.T) {
	type credit struct{ Key, Amount string }
	var vectors struct {
		Deposits []struct {
			Name string
			Body struct {
				IsTest        bool `json:"is_test"`
				IsTestMessage bool `json:"is_test_message"`
				State         string
				Item          map[string]json.RawMessage
			}
			Deposits []credit
		}
	}
	data, err := os.ReadFile("../../../sdk/vectors.json")
	if err == nil {
		err = json.Unmarshal(data, &vectors)
	}
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, tc := range vectors.Deposits {
		item := tc.Body.Item
		if item == nil || tc.Body.IsTest || tc.Body.IsTestMessage || tc.Body.State != "" {
			continue
		}
		checked++
		t.Run(tc.Name, func(t *testing.T) {
			// The vectors leave out what ingest demands and no deposit depends on.
			details := map[string]json.RawMessage{"family": json.RawMessage(`"evm"`)}
			_ = json.Unmarshal(item["details"], &details)
			item["details"], _ = json.Marshal(details)
			item["created_at"] = json.RawMessage(`"2026-01-01T00:00:00Z"`)
			raw, _ := json.Marshal(map[string]any{"item": item})
			var got []credit
			for _, d := range Deposits(parseWithAllPlaces(t, raw)) {
				if !d.Amount.IsNothing() {
					got = append(got, credit{d.Key, d.Amount.Base})
				}
			}
			if !slices.Equal(got, tc.Deposits) {
				t.Errorf("Deposits() = %v, want %v", got, tc.Deposits)
			}
		})
	}
	if checked < 25 {
		t.Errorf("only %d vectors were checked", checked)
	}
}

// moving makes a record of transfers such as "hot>alice 5". Those of "stranger" are no entries of the project's.
func moving(block string, withEvents bool, transfers ...string) []byte {
	var activity, events []string
	for _, transfer := range transfers {
		var from, to, amount string
		_, _ = fmt.Sscan(strings.Replace(transfer, ">", " ", 1), &from, &to, &amount)
		const entry = `{"address":%q,"asset_gid":"eip155:1/slip44:60","direction":%q,"delta":{"base":%q}}`
		if from != "stranger" {
			activity = append(activity, fmt.Sprintf(entry, from, "out", "-"+amount))
		}
		if to != "stranger" {
			activity = append(activity, fmt.Sprintf(entry, to, "in", amount))
		}
		if withEvents {
			events = append(events, fmt.Sprintf(
				`{"kind":"transfer","asset_gid":"eip155:1/slip44:60","from_address":%q,"to_address":%q,"amount":{"base":%q}}`, from, to, amount))
		}
	}
	return fmt.Appendf(nil, `{"item":{"chain_gid":"eip155:1","txid":"t","created_at":"2026-01-01T00:00:00Z","activity":[%s],
		"details":{"family":"evm","events":[%s],"block":{"block_hash":%q,"block_height":7}}}}`,
		strings.Join(activity, ","), strings.Join(events, ","), block)
}

func TestDepositsByTheProjectsView(t *testing.T) {
	for name, tc := range map[string]struct {
		transfers []string
		noEvents  bool
		view      View
		want      string
	}{
		"a forwarder":            {transfers: []string{"stranger>alice 3", "alice>hot 3"}, want: "alice 3+0 [stranger], hot 0+3 [alice]"},
		"gas money with a gift":  {transfers: []string{"hot>alice 5", "stranger>alice 7"}, want: "alice 7+5 [hot stranger]"},
		"senders with no events": {transfers: []string{"hot>alice 5"}, noEvents: true, want: "alice 0+5 [hot]"},
		"a payout to a customer": {transfers: []string{"hot>alice 5"}, view: View{PaysDeposit: true}, want: "alice 5+0 [hot]"},
		"a payout to a forwarder that passes it back": {
			transfers: []string{"hot>alice 5", "alice>hot 5"}, view: View{PaysDeposit: true}, want: "alice 5+0 [hot]",
		},
		"a payout's change": {
			transfers: []string{"hot>alice 5", "hot>change 2", "hot>hot 1"}, noEvents: true,
			view: View{PaysDeposit: true, ChangeAddresses: []string{"change"}}, want: "alice 5+0 [hot], change 0+2 [hot]",
		},
		"a sender that was tracked later": {
			transfers: []string{"hot>alice 5", "hot>bob 2"},
			view:      View{Eras: []Era{{[]string{"alice"}, []string{"bob", "hot"}}, {Addresses: []string{"bob", "hot"}}}},
			want:      "alice 5+0 [hot], bob 0+2 [hot]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			tx, whole := parseWithAllPlaces(t, moving("b", !tc.noEvents, tc.transfers...))
			tc.view.Places = whole.Places
			var got []string
			for _, d := range Deposits(tx, tc.view) {
				got = append(got, fmt.Sprintf("%s %s+%s %v", d.Address, d.Amount.Base, d.InternalAmount.Base, d.FromAddresses))
			}
			if strings.Join(got, ", ") != tc.want {
				t.Errorf("Deposits() = %q, want %s", got, tc.want)
			}
		})
	}
}

func TestQuantityOf(t *testing.T) {
	for want, given := range map[string][2]int{"0.0": {0, 6}, "0.000015": {15, 6}, "-1.5": {-1500, 3}, "20.0": {20, 0}, "3.0": {300, 2}} {
		if got := QuantityOf(big.NewInt(int64(given[0])), &given[1]).Formatted; got != want {
			t.Errorf("QuantityOf(%v) = %s, want %s", given, got, want)
		}
	}
	if got := QuantityOf(big.NewInt(5), nil); got != (Quantity{Base: "5"}) {
		t.Errorf("with unknown decimals it is %v", got)
	}
}

// Whatever happens to a transaction, a receiver that keeps the highest revision holds what is confirmed, and hears of
// nothing twice.
func TestTellKeepsAReceiverRight(t *testing.T) {
	const least = 3
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		offer := &pb.DepositOffer{Address: "alice", AssetGid: "eip155:1/slip44:60", MinAmount: fmt.Sprint(least)}
		var held Deposit
		for step := range 12 {
			amount := random.IntN(5)
			tx, view := parseWithAllPlaces(t, moving(fmt.Sprint("b", random.IntN(2)), true, fmt.Sprint("stranger>alice ", amount)))
			view.State = []string{stateConfirmed, stateConfirmed, stateOrphaned, "dropped"}[random.IntN(4)]
			// The clock may stand still or go back.
			view.Revision = int64(step + 1 - random.IntN(3))
			deposit := ByHolding(Deposits(tx, view))[HoldingOf(offer)]
			for _, notice := range Tell(offer, tx, view, deposit) {
				if notice.Deposit.Revision <= held.Revision || (notice.Event == DepositConfirmed) != (notice.Deposit.State == stateConfirmed) {
					t.Fatalf("seed %d: %+v follows %+v", seed, notice, held)
				}
				held = notice.Deposit
			}
			want, got := "0", "0"
			if view.State == stateConfirmed && (amount >= least || held.Key != "") {
				want = fmt.Sprint(amount)
			}
			if held.State == stateConfirmed {
				got = held.Amount.Base
			}
			if again := Tell(offer, tx, view, deposit); got != want || len(again) > 0 {
				t.Fatalf("seed %d, step %d: the receiver holds %s, want %s; then it hears %v", seed, step, got, want, again)
			}
		}
	}
}

func FuzzDeposits(f *testing.F) {
	f.Add(moving("b", true, "stranger>alice 3", "alice>hot 3"))
	f.Add([]byte(`{"item":{"chain_gid":"eip155:1","txid":"t","created_at":"2026-01-01T00:00:00Z","activity":[{"address":"a",
		"asset_gid":"eip155:1/erc20:x","direction":"in","delta":{"base":"1"}}],"details":{"family":"evm","memo":7,"events":[1,{"amount":[]}]}},
		"references":{"tokens":{"eip155:1/erc20:x":{"decimals":"6","symbol":null}}}}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if _, err := record.ParseTransaction(raw); err != nil {
			return
		}
		tx, view := parseWithAllPlaces(t, raw)
		for _, d := range Deposits(tx, view) {
			_, _, body, err := Notice{DepositConfirmed, d}.Notification(&pb.DepositOffer{})
			if err != nil || !json.Valid(body) || d.Amount.IsNothing() && d.InternalAmount.IsNothing() {
				t.Errorf("the deposit is %s: %v", body, err)
			}
		}
	})
}

func TestADepositOfAnyTimeCanBeSent(t *testing.T) {
	for _, text := range []string{"9999-12-31T23:59:59-05:00", "0000-01-01T00:00:00+05:00"} {
		at, err := time.Parse(time.RFC3339, text)
		if err != nil {
			t.Fatal(err)
		}
		d := Describe(&record.Transaction{CreatedAt: at}, View{}, gains.Gain{Outside: big.NewInt(1), Internal: new(big.Int)})
		_, _, body, err := Notice{DepositConfirmed, d}.Notification(nil)
		if err != nil || !strings.Contains(string(body), text) {
			t.Errorf("a deposit of %s is %s: %v", text, body, err)
		}
	}
}
