package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// Table holds one kind of object, as JSON.
type Table[T any] struct {
	catalog  *Catalog
	kind     string
	identify func(*T) (id, owner string)
	rows     map[string]*T
	owned    map[string]map[string]*T
	// versions has, for each owner, the count of changes to the table at that owner's last.
	versions map[string]uint64
	changes  uint64
}

func newTable[T any](c *Catalog, kind string, identify func(*T) (id, owner string)) *Table[T] {
	t := &Table[T]{
		catalog:  c,
		kind:     kind,
		identify: identify,
		rows:     map[string]*T{},
		owned:    map[string]map[string]*T{},
		versions: map[string]uint64{},
	}
	c.kinds[kind] = t
	return t
}

// Get returns the object, or nil.
func (t *Table[T]) Get(id string) *T {
	t.catalog.mu.RLock()
	defer t.catalog.mu.RUnlock()
	return t.rows[id]
}

// Of returns an owner's objects, in no order.
func (t *Table[T]) Of(owner string) []*T {
	t.catalog.mu.RLock()
	defer t.catalog.mu.RUnlock()
	return slices.Collect(maps.Values(t.owned[owner]))
}

// All returns every object, in no order.
func (t *Table[T]) All() []*T {
	t.catalog.mu.RLock()
	defer t.catalog.mu.RUnlock()
	return slices.Collect(maps.Values(t.rows))
}

// Count is how many objects an owner has.
func (t *Table[T]) Count(owner string) int {
	t.catalog.mu.RLock()
	defer t.catalog.mu.RUnlock()
	return len(t.owned[owner])
}

// Changes counts the changes to the table.
func (t *Table[T]) Changes() uint64 {
	t.catalog.mu.RLock()
	defer t.catalog.mu.RUnlock()
	return t.changes
}

// Version changes whenever an owner's objects do, so that an index built from them can tell when it is out of date.
// It is 0 for an owner with none.
func (t *Table[T]) Version(owner string) uint64 {
	t.catalog.mu.RLock()
	defer t.catalog.mu.RUnlock()
	return t.versions[owner]
}

// Create stores a new object. An id that is in use, or was within MarkerLife, gives ErrExists.
func (t *Table[T]) Create(ctx context.Context, row *T) error {
	err := t.store(ctx, row, jetstream.WithExpectLastSequencePerSubject(0))
	if broker.IsConflict(err) {
		err = t.catalog.Sync(ctx)
		if err == nil {
			err = ErrExists
		}
	}
	return err
}

// Put stores the object, whatever was there.
func (t *Table[T]) Put(ctx context.Context, row *T) error { return t.store(ctx, row) }

// Update calls change on a private copy of the stored object and stores the result. If another change comes between,
// it does so again. An error from change is returned as it is.
func (t *Table[T]) Update(ctx context.Context, id string, change func(*T) error) (*T, error) {
	for {
		entry, err := t.catalog.bucket().Get(ctx, t.key(id))
		if isAbsent(err) || errors.Is(err, jetstream.ErrInvalidKey) {
			return nil, ErrNotFound
		}
		if err != nil {
			return nil, fmt.Errorf("read a %s: %w", t.kind, err)
		}
		row := new(T)
		if err := json.Unmarshal(entry.Value(), row); err != nil {
			return nil, fmt.Errorf("read a %s: %w", t.kind, err)
		}
		if err := change(row); errors.Is(err, ErrUnchanged) {
			return row, t.catalog.Sync(ctx)
		} else if err != nil {
			return nil, err
		}
		err = t.store(ctx, row, jetstream.WithExpectLastSequencePerSubject(entry.Revision()))
		if !broker.IsConflict(err) {
			return row, err
		}
	}
}

// Delete removes objects by ids that came from this table.
func (t *Table[T]) Delete(ctx context.Context, ids ...string) error {
	markers := make([]broker.Message, len(ids))
	for i, id := range ids {
		markers[i] = deletion(t.key(id))
	}
	return t.catalog.write(ctx, markers)
}

func (t *Table[T]) store(ctx context.Context, row *T, opts ...jetstream.PublishOpt) error {
	data, err := json.Marshal(row)
	if err != nil {
		return fmt.Errorf("encode a %s: %w", t.kind, err)
	}
	id, _ := t.identify(row)
	if _, err := t.catalog.broker.Append(ctx, broker.Message{Subject: subject(t.key(id)), Data: data}, opts...); err != nil {
		return fmt.Errorf("store a %s: %w", t.kind, err)
	}
	return t.catalog.Sync(ctx)
}

// key spells the colon of a chain's id as "=", which no id holds and a key may.
func (t *Table[T]) key(id string) string { return t.kind + "." + strings.ReplaceAll(id, ":", "=") }

func (t *Table[T]) apply(key string, value []byte, _ uint64) error {
	if value == nil {
		t.remove(strings.ReplaceAll(key, "=", ":"))
		return nil
	}
	row := new(T)
	if err := json.Unmarshal(value, row); err != nil {
		return err
	}
	t.set(row)
	return nil
}

func (t *Table[T]) set(row *T) {
	id, owner := t.identify(row)
	if t.owned[owner] == nil {
		t.owned[owner] = map[string]*T{}
	}
	t.rows[id], t.owned[owner][id] = row, row
	t.changes++
	t.versions[owner] = t.changes
}

func (t *Table[T]) remove(id string) {
	row := t.rows[id]
	if row != nil {
		_, owner := t.identify(row)
		delete(t.owned[owner], id)
		delete(t.rows, id)
		t.changes++
		t.versions[owner] = t.changes
		if len(t.owned[owner]) == 0 {
			delete(t.owned, owner)
			delete(t.versions, owner)
		}
	}
}

func (c *Catalog) bucket() jetstream.KeyValue { return c.broker.Bucket(broker.BucketCatalog) }

func (c *Catalog) write(ctx context.Context, messages []broker.Message) error {
	if err := c.broker.Publish(ctx, messages...); err != nil {
		return fmt.Errorf("change the catalog: %w", err)
	}
	return c.Sync(ctx)
}

func subject(key string) string { return broker.BucketPrefix(broker.BucketCatalog) + key }

// deletion is a bucket's delete marker. Markers stay for MarkerLife, so that a mirror that was away learns of the deletion.
func deletion(key string) broker.Message {
	return broker.Message{Subject: subject(key), Header: nats.Header{"KV-Operation": {"DEL"}}}
}

func isAbsent(err error) bool { return errors.Is(err, jetstream.ErrKeyNotFound) }
