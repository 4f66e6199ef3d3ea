package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/record"
)

// pagesAtOnce bounds the memory of a change that touches many pages.
const pagesAtOnce = 64

// Create tracks an address, or gives ErrExists.
func (a *Addresses) Create(ctx context.Context, projectID string, address Address) error {
	return a.change(ctx, projectID, func(d *draft) error {
		if d.get(address.Value) != nil {
			return ErrExists
		}
		d.set(address.Value, &address)
		return nil
	})
}

// ErrRelabelled means that an address no longer has the label that the caller read.
var ErrRelabelled = errors.New("the address has another label now")

// Relabel replaces the label old, or gives ErrRelabelled or ErrNotFound. It never brings back an address that was
// deleted meanwhile.
func (a *Addresses) Relabel(ctx context.Context, projectID, value, old, label string) (changed Address, err error) {
	err = a.change(ctx, projectID, func(d *draft) error {
		address := d.get(value)
		if address == nil {
			return ErrNotFound
		}
		if address.Label != old {
			return ErrRelabelled
		}
		address.Label = label
		changed = *address
		d.set(value, address)
		return nil
	})
	return changed, err
}

// Put stores many addresses, whatever was there. No two may be the same.
func (a *Addresses) Put(ctx context.Context, projectID string, addresses []Address) error {
	return a.change(ctx, projectID, func(d *draft) error {
		for i := range addresses {
			d.set(addresses[i].Value, &addresses[i])
		}
		return nil
	})
}

// Delete stops tracking addresses.
func (a *Addresses) Delete(ctx context.Context, projectID string, values ...string) error {
	return a.change(ctx, projectID, func(d *draft) error {
		for _, value := range values {
			d.set(value, nil)
		}
		return nil
	})
}

// change plans against the mirror, and plans again if another replica has changed one of the same pages.
func (a *Addresses) change(ctx context.Context, projectID string, plan func(*draft) error) error {
	writer, _ := a.writers.LoadOrStore(projectID, new(sync.Mutex))
	writer.(*sync.Mutex).Lock()
	defer writer.(*sync.Mutex).Unlock()
	for {
		if err := a.catalog.Sync(ctx); err != nil {
			return err
		}
		a.catalog.mu.RLock()
		d := a.newDraft(projectID)
		err := plan(d)
		a.catalog.mu.RUnlock()
		if err != nil {
			return err
		}
		if err = d.store(ctx); err == nil {
			return a.catalog.Sync(ctx)
		} else if !broker.IsConflict(err) {
			return fmt.Errorf("store addresses: %w", err)
		}
	}
}

// draft is the changes to a project's pages.
type draft struct {
	addresses *Addresses
	projectID string
	// known is the project's pages as far as the first that isn't full.
	known []*page
	// free is the position of the next new address.
	free int
	// edits are by page number and slot. A nil address is a deletion.
	edits map[int]map[int]*Address
	// before has each edited page as it stands, or nil for a new one.
	before map[int]*page
}

func (a *Addresses) newDraft(projectID string) *draft {
	d := &draft{addresses: a, projectID: projectID, edits: map[int]map[int]*Address{}, before: map[int]*page{}}
	if b := a.projects[projectID]; b != nil {
		for _, p := range b.pages {
			if p != nil {
				d.free += len(p.slots)
			}
			if d.known = append(d.known, p); !p.isFull() {
				break
			}
		}
	}
	return d
}

func (d *draft) find(value string) (p *page, slot int) {
	return d.addresses.resolve(d.addresses.find(d.projectID, record.NormalAddress(value)))
}

func (d *draft) get(value string) *Address {
	p, slot := d.find(value)
	return p.address(slot)
}

func (d *draft) set(value string, address *Address) {
	var number int
	p, slot := d.find(value)
	switch {
	case p != nil:
		number = p.number
	case address == nil:
		return
	default:
		number, slot = d.free/pageSlots, d.free%pageSlots
		if d.free++; number < len(d.known) {
			p = d.known[number]
		}
	}
	if d.edits[number] == nil {
		d.edits[number], d.before[number] = map[int]*Address{}, p
	}
	d.edits[number][slot] = address
}

// store writes full pages side by side, and each other page only once the one before it is stored.
func (d *draft) store(ctx context.Context) error {
	numbers := slices.Sorted(maps.Keys(d.edits))
	var messages []broker.Message
	for i, number := range numbers {
		message, err := d.encode(number)
		if err != nil {
			return err
		}
		if messages = append(messages, message); len(messages) == pagesAtOnce || i == len(numbers)-1 || !d.before[number].isFull() {
			if err := d.addresses.catalog.broker.Publish(ctx, messages...); err != nil {
				return err
			}
			messages = nil
		}
	}
	return nil
}

func (d *draft) encode(number int) (broker.Message, error) {
	var addresses []*Address
	var revision uint64
	if p := d.before[number]; p != nil {
		revision = p.revision
		for i := range p.slots {
			addresses = append(addresses, p.address(i))
		}
	}
	for slot, address := range d.edits[number] {
		addresses = append(addresses, make([]*Address, max(slot+1-len(addresses), 0))...)
		addresses[slot] = address
	}
	data, err := json.Marshal(addresses)
	return broker.Message{
		Subject: subject(addressKind + "." + d.projectID + "." + strconv.Itoa(number)), Data: data,
		Header: nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(revision, 10)}},
	}, err
}
