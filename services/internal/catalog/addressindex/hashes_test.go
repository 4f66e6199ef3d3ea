package addressindex

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestHashesAgreeWithAMap(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		// Few hashes, all in one shard and some at either end of it, so that entries repeat, collide and wrap round.
		pool := []uint32{0, 0xffffff00, 0xfffffe00}
		for range 1 + random.IntN(300) {
			pool = append(pool, random.Uint32()<<8)
		}
		var h hashes
		want := map[uint32][]place{}
		for step := range 3000 {
			hash := pool[random.IntN(len(pool))]
			if held := want[hash]; len(held) > 0 && random.IntN(3000) < step {
				i := random.IntN(len(held))
				h.remove(hash, held[i])
				want[hash] = slices.Delete(held, i, i+1)
			} else {
				h.add(hash, place(step))
				want[hash] = append(held, place(step))
			}
			if other := pool[random.IntN(len(pool))]; !slices.Equal(slices.Sorted(h.lookUp(other)), want[other]) {
				t.Fatalf("seed %d, step %d: %x has %v, want %v", seed, step, other, slices.Sorted(h.lookUp(other)), want[other])
			}
		}
		for hash, held := range want {
			for _, at := range held {
				h.remove(hash, at)
			}
		}
		if !reflect.ValueOf(h).IsZero() {
			t.Fatalf("seed %d: %d entries are left", seed, len(h[0].entries))
		}
	}
}
