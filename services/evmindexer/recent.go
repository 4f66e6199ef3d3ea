package evmindexer

// recent is a map that keeps at least its limit of most recently used keys, and at most twice that.
type recent[K comparable, V any] struct {
	limit        int
	newer, older map[K]V
}

func (r *recent[K, V]) get(key K) (V, bool) {
	if value, ok := r.newer[key]; ok {
		return value, true
	}
	value, ok := r.older[key]
	if ok {
		r.put(key, value)
	}
	return value, ok
}

func (r *recent[K, V]) put(key K, value V) {
	if r.newer == nil || len(r.newer) >= r.limit {
		r.newer, r.older = map[K]V{}, r.newer
	}
	r.newer[key] = value
}
