// Package addressindex holds tens of millions of tracked addresses in memory, in the pages that they are stored in. It
// finds and lists them, and works out the pages that a change writes. It does no I/O, and its caller locks it.
package addressindex

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"strings"
)

const removedSuffix = "=removed"

// RemovedFrom names the book of the addresses that a project has lately removed. It stands where a project's id would.
// Their CreatedAt is the time of the removal.
func RemovedFrom(projectID string) string { return projectID + removedSuffix }

// book is one project's pages, by rising number. A page whose addresses have all been deleted is gone.
type book struct {
	// name is the project's id, or else RemovedFrom that.
	name, projectID string
	pages           []*page
	count           int
}

func newBook(name string) *book {
	name = strings.Clone(name)
	return &book{name: name, projectID: strings.TrimSuffix(name, removedSuffix)}
}

func (b *book) holdsRemoved() bool { return b.name != b.projectID }

// find returns the place of a page among the book's, and whether it is there.
func (b *book) find(number int) (int, bool) {
	return slices.BinarySearchFunc(b.pages, number, func(p *page, number int) int { return cmp.Compare(p.number, number) })
}

// place is a page's index times pageSlots, plus a slot.
type place uint32

// Index leads from an address's one form to the slots that hold it. Nearly all of it is free of pointers, so the garbage
// collector has nothing to follow.
type Index struct {
	// books are by name.
	books map[string]*book
	// pages has every project's, at the index that a place names, and vacant lists the indexes with none.
	pages  []*page
	vacant []int
	hashes hashes
	seed   maphash.Seed
}

// New returns an empty index.
func New() *Index { return &Index{books: map[string]*book{}, seed: maphash.MakeSeed()} }

// found is a slot that holds the address sought.
type found struct {
	*page
	at int
	slot
}

// lookUp compares the address itself, so that a collision of hashes finds nothing.
func (x *Index) lookUp(form string) iter.Seq[found] {
	return func(yield func(found) bool) {
		var buffer [64]byte
		for at := range x.hashes.lookUp(uint32(maphash.String(x.seed, form))) {
			p, n := x.pages[at/PageSlots], int(at%PageSlots)
			s := p.slot(n)
			f, _ := s.fields()
			if string(f.appendForm(buffer[:0])) == form && !yield(found{p, n, s}) {
				return
			}
		}
	}
}

func (x *Index) has(form string) bool {
	for range x.lookUp(form) {
		return true
	}
	return false
}

// places lists a page's addresses by their hashes.
func (x *Index) places(p *page) iter.Seq2[uint32, place] {
	return func(yield func(uint32, place) bool) {
		var buffer [64]byte
		for i, s := range p.all() {
			if s == "" {
				continue
			}
			f, _ := s.fields()
			if !yield(uint32(maphash.Bytes(x.seed, f.appendForm(buffer[:0]))), place(p.index*PageSlots+i)) {
				return
			}
		}
	}
}

func (x *Index) add(p *page) {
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

func (x *Index) remove(p *page) {
	for hash, at := range x.places(p) {
		x.hashes.remove(hash, at)
	}
	x.pages[p.index] = nil
	x.vacant = append(x.vacant, p.index)
}

// Apply takes in a revision of a stored page. A nil value is its deletion.
func (x *Index) Apply(projectID string, number int, value []byte, revision uint64) (err error) {
	var p *page
	if value != nil {
		p, err = decodePage(value)
	}
	if err != nil {
		return err
	}
	b := x.books[projectID]
	if b == nil {
		b = newBook(projectID)
		x.books[b.name] = b
	}
	at, replaces := b.find(number)
	end := at
	if replaces {
		old := b.pages[at]
		x.remove(old)
		b.count, end = b.count-old.live, at+1
	}
	if p == nil {
		b.pages = slices.Delete(b.pages, at, end)
		if len(b.pages) == 0 {
			delete(x.books, projectID)
		}
		return nil
	}
	p.book, p.number, p.revision = b, number, revision
	x.add(p)
	b.pages = slices.Replace(b.pages, at, end, p)
	b.count += p.live
	return nil
}

// Removers lists the projects that have addresses in their book of removed ones.
func (x *Index) Removers() (projectIDs []string) {
	for _, b := range x.books {
		if b.holdsRemoved() && b.count > 0 {
			projectIDs = append(projectIDs, b.projectID)
		}
	}
	return projectIDs
}
