package addressindex

import (
	"fmt"
	"reflect"
	"testing"
)

func TestDeletedAddressesLeaveNothingBehind(t *testing.T) {
	x := New()
	change := func(from, to int, isDeletion bool) {
		d := x.NewDraft("p")
		for n := from; n < to; n++ {
			value := fmt.Sprintf("0x%040x", n)
			if isDeletion {
				d.Set(value, nil)
			} else {
				d.Set(value, &Address{Value: value})
			}
		}
		for page := range d.Writes() {
			if err := x.Apply("p", page.Number, page.Data, page.Revision+1); err != nil {
				t.Fatal(err)
			}
		}
	}
	for round := range 20 {
		change(round*1000, (round+1)*1000, false)
		change(round*1000, (round+1)*1000, true)
	}
	pages := x.books["p"].pages
	if len(pages) > 1 || len(pages[0].slots) > 2*PageSlots || !reflect.ValueOf(x.hashes).IsZero() {
		t.Errorf("%d pages are left, the first of %d bytes, or some hashes", len(pages), len(pages[0].slots))
	}
}
