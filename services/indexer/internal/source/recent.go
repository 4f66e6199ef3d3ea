package source

// Recent is a map that keeps at least its Limit of most recently used keys, and at most twice that.
type Recent[K comparable, V any] struct {
	Limit        int
	newer, older map[K]V
}

// Get counts as a use.
func (r *Recent[K, V]) Get(key K) (V, bool) {
	if value, ok := r.newer[key]; ok {
		return value, true
	}
	value, ok := r.older[key]
	if ok {
		r.Put(key, value)
	}
	return value, ok
}

// Put adds or replaces a key.
func (r *Recent[K, V]) Put(key K, value V) {
	if r.newer == nil || len(r.newer) >= r.Limit {
		r.newer, r.older = map[K]V{}, r.newer
	}
	r.newer[key] = value
}

// Delete removes a key.
func (r *Recent[K, V]) Delete(key K) {
	delete(r.newer, key)
	delete(r.older, key)
}
