package history_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

func offering(b history.Batch) history.Batch {
	return with(b, func(_ *pb.Facts, f *pb.TransactionFact) {
		f.Offers = []*pb.DepositOffer{{SubscriptionId: "s", ChannelId: "c", Address: "alice", AssetGid: "eip155:1/erc20:usd"}}
	})
}

// depositsSent lists the webhooks that the history has made, by revision.
func depositsSent(t *testing.T, store *history.Store) (sent []string) {
	for _, id := range listIDs(t, store, scope, history.Filter{}) {
		var d ledger.Deposit
		check(t, json.Unmarshal([]byte(bodyOf(t, store, scope, id)), &d))
		sent = append(sent, fmt.Sprint(d.Revision-ledger.Revision(epoch.UnixNano()), " ", d.State, " ", d.Amount.Base))
	}
	slices.Sort(sent)
	return sent
}

func TestABlockThatTheProducerHasForgottenReversesItsDeposits(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		confirmation := func() history.Batch { return offering(fact(1, "t", confirmed, "b", "alice usd 7")) }
		write(t, store, confirmation(), confirmation())
		write(t, store, blockFact(2, &pb.BlockFact{Hash: "b", State: orphaned}), confirmation())
		equal(t, "webhooks", depositsSent(t, store), []string{"1000000 confirmed 7", "2000000 orphaned 7"})
		counts, err := store.Parked.Count(t.Context(), at(1<<30))
		check(t, err)
		equal(t, "parked", counts["c"].Due, 2)
	})
}

func TestALaterAddressRevisesNoDepositInEitherOrder(t *testing.T) {
	for _, order := range [][2]int{{0, 1}, {1, 0}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			onEachDatabase(t, func(t *testing.T, store *history.Store) {
				facts := []history.Batch{
					offering(fact(1, "t", confirmed, "b", " hot usd -7", "alice usd 7")),
					fact(2, "t", confirmed, "b", "hot usd -7", "alice usd 7"),
				}
				write(t, store, facts[order[0]], facts[order[1]])
				equal(t, "webhooks", len(depositsSent(t, store)), 1)
				equal(t, "eras", get(t, store, "t").View.Eras, []ledger.Era{
					{Addresses: []string{"alice"}, Untracked: []string{"hot"}}, {Addresses: []string{"hot"}},
				})
			})
		})
	}
}
