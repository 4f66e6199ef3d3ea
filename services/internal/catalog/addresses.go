package catalog

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/record"
)

const addressKind = "address"

// Address is an address that a project tracks.
type Address struct {
	// Value is spelled as the project first gave it. Look-ups take any spelling of it.
	Value     string    `json:"value"`
	Label     string    `json:"label,omitempty"`
	CreatedAt time.Time `json:"created_at"`
}

// Tracker is a project that tracks an address, with its label for it.
type Tracker struct {
	ProjectID, Label string
}

// Addresses holds the tracked addresses. There may be millions, so each is one small entry.
type Addresses struct {
	catalog *Catalog
	// byValue leads from a normalised address to a list with an entry for each project that tracks it.
	byValue  map[string]*entry
	projects map[string]*book
}

type entry struct {
	book         *book
	next         *entry
	value, label string
	createdAt    int64
}

// book is one project's entries. It is put in order only when listed; a removed entry has no book.
type book struct {
	projectID string
	entries   []*entry
	removed   int
	unsorted  bool
}

func newAddresses(c *Catalog) *Addresses {
	a := &Addresses{catalog: c, byValue: map[string]*entry{}, projects: map[string]*book{}}
	c.kinds[addressKind] = a
	return a
}

// AppendTrackers appends the projects that track a normalised address.
func (a *Addresses) AppendTrackers(trackers []Tracker, normalised string) []Tracker {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	for e := a.byValue[normalised]; e != nil; e = e.next {
		trackers = append(trackers, Tracker{e.book.projectID, e.label})
	}
	return trackers
}

// Get finds one of a project's addresses.
func (a *Addresses) Get(projectID, value string) (Address, bool) {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	if e := a.find(projectID, record.NormalAddress(value)); e != nil {
		return e.address(), true
	}
	return Address{}, false
}

// Count is how many addresses a project tracks.
func (a *Addresses) Count(projectID string) int {
	a.catalog.mu.RLock()
	defer a.catalog.mu.RUnlock()
	if b := a.projects[projectID]; b != nil {
		return len(b.entries) - b.removed
	}
	return 0
}

// List returns up to limit addresses, newest first, that come after the one given; only its CreatedAt and Value count.
func (a *Addresses) List(projectID string, after *Address, limit int) []Address {
	a.catalog.mu.Lock()
	defer a.catalog.mu.Unlock()
	b := a.projects[projectID]
	if b == nil {
		return nil
	}
	if b.unsorted {
		slices.SortFunc(b.entries, compareEntries)
		b.unsorted = false
	}
	end := len(b.entries)
	if after != nil {
		end, _ = slices.BinarySearchFunc(b.entries, &entry{value: after.Value, createdAt: after.CreatedAt.UnixNano()}, compareEntries)
	}
	var page []Address
	for i := end - 1; i >= 0 && len(page) < limit; i-- {
		if e := b.entries[i]; e.book != nil {
			page = append(page, e.address())
		}
	}
	return page
}

// Create tracks an address, or gives ErrExists.
func (a *Addresses) Create(ctx context.Context, projectID string, address Address) error {
	data, err := json.Marshal(address)
	if err != nil {
		return fmt.Errorf("encode an address: %w", err)
	}
	_, err = a.catalog.bucket().Create(ctx, addressKey(projectID, address.Value), data)
	if broker.IsConflict(err) {
		return cmp.Or(a.catalog.Sync(ctx), ErrExists)
	}
	if err != nil {
		return fmt.Errorf("store an address: %w", err)
	}
	return a.catalog.Sync(ctx)
}

// Relabel changes a label, or gives ErrNotFound. It never brings back an address that was deleted meanwhile.
func (a *Addresses) Relabel(ctx context.Context, projectID, value, label string) (Address, error) {
	key := addressKey(projectID, value)
	for {
		var address Address
		stored, err := a.catalog.bucket().Get(ctx, key)
		if isAbsent(err) || errors.Is(err, jetstream.ErrInvalidKey) {
			return address, ErrNotFound
		}
		if err == nil {
			err = json.Unmarshal(stored.Value(), &address)
		}
		if err != nil {
			return address, fmt.Errorf("read an address: %w", err)
		}
		address.Label = label
		data, err := json.Marshal(address)
		if err != nil {
			return address, fmt.Errorf("encode an address: %w", err)
		}
		if _, err = a.catalog.bucket().Update(ctx, key, data, stored.Revision()); err == nil {
			return address, a.catalog.Sync(ctx)
		} else if !broker.IsConflict(err) {
			return address, fmt.Errorf("store an address: %w", err)
		}
	}
}

// Put stores many addresses at once, whatever was there.
func (a *Addresses) Put(ctx context.Context, projectID string, addresses []Address) error {
	messages := make([]broker.Message, len(addresses))
	for i, address := range addresses {
		data, err := json.Marshal(address)
		if err != nil {
			return fmt.Errorf("encode an address: %w", err)
		}
		messages[i] = broker.Message{Subject: subject(addressKey(projectID, address.Value)), Data: data}
	}
	return a.catalog.write(ctx, messages)
}

// Delete stops tracking addresses.
func (a *Addresses) Delete(ctx context.Context, projectID string, values ...string) error {
	markers := make([]broker.Message, len(values))
	for i, value := range values {
		markers[i] = deletion(addressKey(projectID, value))
	}
	return a.catalog.write(ctx, markers)
}

func addressKey(projectID, value string) string {
	return addressKind + "." + projectID + "." + base64.RawURLEncoding.EncodeToString([]byte(record.NormalAddress(value)))
}

func (a *Addresses) apply(key string, value []byte) error {
	projectID, encoded, _ := strings.Cut(key, ".")
	raw, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return err
	}
	normalised := string(raw)
	if value == nil {
		a.remove(projectID, normalised)
		return nil
	}
	var address Address
	if err := json.Unmarshal(value, &address); err != nil {
		return err
	}
	if address.Value == normalised {
		address.Value = normalised // one copy, not two
	}
	a.remove(projectID, normalised)
	b := a.projects[projectID]
	if b == nil {
		b = &book{projectID: strings.Clone(projectID)}
		a.projects[b.projectID] = b
	}
	e := &entry{book: b, next: a.byValue[normalised], value: address.Value, label: address.Label, createdAt: address.CreatedAt.UnixNano()}
	a.byValue[normalised] = e
	b.unsorted = b.unsorted || len(b.entries) > 0 && compareEntries(b.entries[len(b.entries)-1], e) > 0
	b.entries = append(b.entries, e)
	return nil
}

func (a *Addresses) find(projectID, normalised string) *entry {
	e := a.byValue[normalised]
	for e != nil && e.book.projectID != projectID {
		e = e.next
	}
	return e
}

func (a *Addresses) remove(projectID, normalised string) {
	e := a.find(projectID, normalised)
	if e == nil {
		return
	}
	switch before := a.byValue[normalised]; {
	case before != e:
		for before.next != e {
			before = before.next
		}
		before.next = e.next
	case e.next != nil:
		a.byValue[normalised] = e.next
	default:
		delete(a.byValue, normalised)
	}
	b := e.book
	e.book, e.next = nil, nil
	if b.removed++; 2*b.removed > len(b.entries) {
		b.entries, b.removed = slices.DeleteFunc(b.entries, func(e *entry) bool { return e.book == nil }), 0
	}
}

func (e *entry) address() Address {
	return Address{Value: e.value, Label: e.label, CreatedAt: time.Unix(0, e.createdAt).UTC()}
}

func compareEntries(a, b *entry) int {
	return cmp.Or(cmp.Compare(a.createdAt, b.createdAt), strings.Compare(a.value, b.value))
}
