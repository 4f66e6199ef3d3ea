package catalog

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A project's addresses are stored in pages, under address.<project>.<page number>. A key for each address would cost the
// broker about 200 MB a million.
const addressKind = "address"

// book is one project's pages, by rising number. A page whose addresses have all been deleted is gone.
type book struct {
	projectID string
	pages     []*page
	count     int
}

// find returns the place of a page among the book's, and whether it is there.
func (b *book) find(number int) (int, bool) {
	return slices.BinarySearchFunc(b.pages, number, func(p *page, number int) int { return cmp.Compare(p.number, number) })
}

// place is a page's index times pageSlots, plus a slot.
type place uint32

// index leads from an address's one form to the slots that hold it. Nearly all of it is free of pointers, so the garbage
// collector has nothing to follow.
type index struct {
	// pages has every project's, at the index that a place names, and vacant lists the indexes with none.
	pages  []*page
	vacant []int
	hashes hashes
	seed   maphash.Seed
}

// found is a slot that holds the address sought.
type found struct {
	*page
	at int
	slot
}

// lookUp compares the address itself, so that a collision of hashes finds nothing.
func (x *index) lookUp(form string) iter.Seq[found] {
	return func(yield func(found) bool) {
		var buffer [64]byte
		for at := range x.hashes.lookUp(uint32(maphash.String(x.seed, form))) {
			p, n := x.pages[at/pageSlots], int(at%pageSlots)
			s := p.slot(n)
			if f, _ := s.fields(); string(f.appendForm(buffer[:0])) == form && !yield(found{p, n, s}) {
				return
			}
		}
	}
}

func (x *index) has(form string) bool {
	for range x.lookUp(form) {
		return true
	}
	return false
}

// places lists a page's addresses by their hashes.
func (x *index) places(p *page) iter.Seq2[uint32, place] {
	return func(yield func(uint32, place) bool) {
		var buffer [64]byte
		for i, s := range p.all() {
			if s == "" {
				continue
			}
			f, _ := s.fields()
			if !yield(uint32(maphash.Bytes(x.seed, f.appendForm(buffer[:0]))), place(p.index*pageSlots+i)) {
				return
			}
		}
	}
}

func (x *index) add(p *page) {
	last := len(x.vacant) - 1
	if last >= 0 {
		p.index, x.vacant = x.vacant[last], x.vacant[:last]
	} else {
		p.index = len(x.pages)
		x.pages = append(x.pages, nil)
	}
	x.pages[p.index] = p
	for hash, at := range x.places(p) {
		x.hashes.add(hash, at)
	}
}

func (x *index) remove(p *page) {
	for hash, at := range x.places(p) {
		x.hashes.remove(hash, at)
	}
	x.pages[p.index] = nil
	x.vacant = append(x.vacant, p.index)
}

func pageKey(projectID string, number int) string {
	return addressKind + "." + projectID + "." + strconv.Itoa(number)
}

func (a *Addresses) apply(key string, value []byte, revision uint64) error {
	projectID, digits, _ := strings.Cut(key, ".")
	number, err := strconv.Atoi(digits)
	var p *page
	if err == nil && value != nil {
		p, err = decodePage(value)
	}
	if err != nil {
		return err
	}
	b := a.books[projectID]
	if b == nil {
		b = &book{projectID: strings.Clone(projectID)}
		a.books[b.projectID] = b
	}
	at, replaces := b.find(number)
	end := at
	if replaces {
		old := b.pages[at]
		a.index.remove(old)
		b.count, end = b.count-old.live, at+1
	}
	if p == nil {
		b.pages = slices.Delete(b.pages, at, end)
		if len(b.pages) == 0 {
			delete(a.books, projectID)
		}
		return nil
	}
	p.book, p.number, p.revision = b, number, revision
	a.index.add(p)
	b.pages = slices.Replace(b.pages, at, end, p)
	b.count = b.count + p.live
	return nil
}
