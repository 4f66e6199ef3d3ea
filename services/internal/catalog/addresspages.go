package catalog

import (
	"fmt"
	"hash/maphash"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/internal/record"
)

// A project's addresses are stored under address.<project>.<page number>, each page a JSON array. A key for each address
// would cost the broker about 200 MB a million.
//
// A new address goes at the end of the first page that isn't full, and a deleted one leaves a null. So a full page never
// gains an address, and compare-and-set on that one open page keeps two replicas from both adding the same.
const (
	addressKind = "address"
	// pageSlots is part of the stored format.
	pageSlots = 128
)

// page is one revision of a stored page. Only next ever changes.
type page struct {
	projectID     string
	number, index int
	revision      uint64
	// text holds each slot's value and then its label.
	text  string
	slots []slot
	// next is the place that follows each slot in its list.
	next []place
}

// slot has no value once its address is deleted.
type slot struct {
	start, labelStart, end uint32
	createdAt              int64
}

// place is a page's index times pageSlots, plus a slot.
type place uint32

func (p *page) value(i int) string { return p.text[p.slots[i].start:p.slots[i].labelStart] }
func (p *page) label(i int) string { return p.text[p.slots[i].labelStart:p.slots[i].end] }
func (p *page) place(i int) place  { return place(p.index*pageSlots + i) }
func (p *page) isFull() bool       { return p != nil && len(p.slots) == pageSlots }

func (p *page) holds(i int, normalised string) bool {
	return p.value(i) == normalised || record.NormalAddress(p.value(i)) == normalised
}

// address is nil for a slot with none.
func (p *page) address(i int) *Address {
	if p == nil || i >= len(p.slots) || p.value(i) == "" {
		return nil
	}
	return &Address{Value: p.value(i), Label: p.label(i), CreatedAt: time.Unix(0, p.slots[i].createdAt).UTC()}
}

func parsePage(key string, value []byte) (*page, error) {
	projectID, digits, _ := strings.Cut(key, ".")
	number, err := strconv.ParseUint(digits, 10, 24)
	if err != nil {
		return nil, err
	}
	var addresses []Address
	if err := json.Unmarshal(value, &addresses); err != nil {
		return nil, err
	}
	if len(addresses) > pageSlots {
		return nil, fmt.Errorf("the page has %d addresses", len(addresses))
	}
	p := &page{projectID: strings.Clone(projectID), number: int(number), slots: make([]slot, len(addresses)), next: make([]place, len(addresses))}
	text := make([]byte, 0, len(value))
	for i, address := range addresses {
		start := len(text)
		text = append(append(text, address.Value...), address.Label...)
		p.slots[i] = slot{uint32(start), uint32(start + len(address.Value)), uint32(len(text)), address.CreatedAt.UnixNano()}
	}
	p.text = string(text)
	return p, nil
}

func (a *Addresses) apply(key string, value []byte, revision uint64) error {
	p, err := parsePage(key, value)
	if err != nil {
		return err
	}
	b := a.projects[p.projectID]
	if b == nil {
		b = &book{}
		a.projects[p.projectID] = b
	}
	// Pages come in the order of their last change.
	b.pages = append(b.pages, make([]*page, max(p.number+1-len(b.pages), 0))...)
	if old := b.pages[p.number]; old != nil {
		p.index = old.index
		for i := range old.slots {
			if value := old.value(i); value != "" {
				a.unlink(a.hash(record.NormalAddress(value)), old.place(i))
				b.count--
			}
		}
	} else {
		p.index, a.pages = len(a.pages), append(a.pages, nil)
	}
	p.revision, b.pages[p.number], a.pages[p.index] = revision, p, p
	for i := range p.slots {
		if value := p.value(i); value != "" {
			a.link(p, i, record.NormalAddress(value))
			b.count++
		}
	}
	return nil
}

func (a *Addresses) link(p *page, i int, normalised string) {
	hash := a.hash(normalised)
	// A mirror that is catching up may hear that an address was added again before it hears that it was deleted.
	if stale := a.find(p.projectID, normalised); stale != 0 {
		a.unlink(hash, stale)
	}
	p.next[i], a.byHash[hash] = a.byHash[hash], p.place(i)
}

func (a *Addresses) unlink(hash uint32, gone place) {
	switch at := a.byHash[hash]; {
	case at != gone:
		for at != 0 && *a.next(at) != gone {
			at = *a.next(at)
		}
		if at != 0 {
			*a.next(at) = *a.next(gone)
		}
	case *a.next(gone) != 0:
		a.byHash[hash] = *a.next(gone)
	default:
		delete(a.byHash, hash)
	}
}

// find returns 0 if the project doesn't track the address.
func (a *Addresses) find(projectID, normalised string) place {
	for at := a.byHash[a.hash(normalised)]; at != 0; at = *a.next(at) {
		if p, slot := a.resolve(at); p.projectID == projectID && p.holds(slot, normalised) {
			return at
		}
	}
	return 0
}

func (a *Addresses) resolve(at place) (p *page, slot int) {
	return a.pages[at/pageSlots], int(at % pageSlots)
}

func (a *Addresses) next(at place) *place { return &a.pages[at/pageSlots].next[at%pageSlots] }

func (a *Addresses) hash(normalised string) uint32 { return uint32(maphash.String(a.seed, normalised)) }
