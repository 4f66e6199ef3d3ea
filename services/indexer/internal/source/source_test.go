package source

import (
	"testing"
)

func TestRecentIsBoundedAndKeepsWhatIsUsed(t *testing.T) {
	cache := Recent[int, int]{Limit: 10}
	for key := range 1000 {
		cache.Put(key, key)
		if _, ok := cache.Get(0); !ok || len(cache.newer)+len(cache.older) > 20 {
			t.Fatalf("after %d keys: kept the used one %t, holds %d", key, ok, len(cache.newer)+len(cache.older))
		}
	}
}
