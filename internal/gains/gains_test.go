package gains

import (
	"math/big"
	"math/rand/v2"
	"testing"
)

// Over random transfers among own addresses and strangers, the amounts add up to the project's net gain, whether the
// transfers are all given, missing or false.
func TestAmountsAreTheProjectsNetGain(t *testing.T) {
	addresses := []string{"own1", "own2", "own3", "stranger1", "stranger2"}
	isOwn := func(address string) bool { return address[0] == 'o' }
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func() Transfer {
			asset := []string{"coin", "token"}[random.IntN(2)]
			return Transfer{addresses[random.IntN(5)], addresses[random.IntN(5)], asset, big.NewInt(random.Int64N(10))}
		}
		var entries []Entry
		var honest, lying []Transfer
		net := map[string]int64{}
		fromStrangers := map[Holding]int64{}
		for range 1 + random.IntN(6) {
			moved := pick()
			honest = append(honest, moved)
			lying = append(lying, pick())
			if isOwn(moved.From) {
				entries = append(entries, Entry{Holding: Holding{moved.From, moved.AssetGID}, Delta: new(big.Int).Neg(moved.Amount)})
				net[moved.AssetGID] -= moved.Amount.Int64()
			} else {
				fromStrangers[Holding{moved.To, moved.AssetGID}] += moved.Amount.Int64()
			}
			if isOwn(moved.To) {
				entries = append(entries, Entry{Holding: Holding{moved.To, moved.AssetGID}, Delta: moved.Amount})
				net[moved.AssetGID] += moved.Amount.Int64()
			}
		}
		for name, transfers := range map[string][]Transfer{"honest": honest, "missing": nil, "lying": lying} {
			credited := map[string]int64{}
			for _, gain := range Split(entries, transfers) {
				credited[gain.AssetGID] += gain.Outside.Int64()
				if name == "honest" && gain.Outside.Int64() > fromStrangers[gain.Holding] {
					t.Fatalf("seed %d: %v is credited %s, and strangers paid it %d", seed, gain.Holding, gain.Outside, fromStrangers[gain.Holding])
				}
			}
			for asset, gained := range net {
				if credited[asset] != max(gained, 0) {
					t.Fatalf("seed %d, %s transfers: %d %s is credited, and the project gained %d", seed, name, credited[asset], asset, gained)
				}
			}
		}
	}
}
