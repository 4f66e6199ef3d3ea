package catalog

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func numbered(from, to int) (addresses []Address) {
	for n := from; n < to; n++ {
		addresses = append(addresses, Address{Value: fmt.Sprintf("0x%040x", n), CreatedAt: time.Unix(1, 0).UTC()})
	}
	return addresses
}

func valuesOf(addresses []Address) (values []string) {
	for _, address := range addresses {
		values = append(values, address.Value)
	}
	return values
}

func listAll(c *Catalog, project string) []Address {
	all, next := c.Addresses.List(project, 0, 3)
	for next != 0 {
		var more []Address
		more, next = c.Addresses.List(project, next, 3)
		all = append(all, more...)
	}
	return all
}

func TestAddressesAgreeWithAMap(t *testing.T) {
	open := mirrors(t)
	writer, reader, random := open(), open(), rand.New(rand.NewPCG(5, 6))
	want := map[string]map[string]string{"a": {}, "b": {}, "c": {}}
	// Deleted addresses use up most of a page, so that the steps cross into the next.
	for project := range want {
		filler := numbered(0, pageSlots-10)
		if err := errors.Join(writer.Addresses.Put(t.Context(), project, filler), writer.Addresses.Delete(t.Context(), project, valuesOf(filler)...)); err != nil {
			t.Fatal(err)
		}
	}
	for step := range 600 {
		project, n, label := string(rune('a'+random.IntN(3))), 0xa0+random.IntN(20), fmt.Sprint(step)
		value, spelled := fmt.Sprintf("0x%x", n), fmt.Sprintf([]string{"0x%x", "0x%X"}[random.IntN(2)], n)
		address := Address{Value: spelled, Label: label, CreatedAt: time.Unix(random.Int64N(5), 0)}
		_, had := want[project][value]
		var err, wantErr error
		switch random.IntN(4) {
		case 0:
			err = writer.Addresses.Delete(t.Context(), project, spelled)
			delete(want[project], value)
			label = ""
		case 1:
			err = writer.Addresses.Create(t.Context(), project, address)
			if had {
				wantErr, label = ErrExists, ""
			}
		case 2:
			_, err = writer.Addresses.Update(t.Context(), project, spelled, func(a *Address) error { a.Label = label; return nil })
			if !had {
				wantErr, label = ErrNotFound, ""
			}
		default:
			err = writer.Addresses.Put(t.Context(), project, []Address{address})
		}
		if label != "" {
			want[project][value] = label
		}
		if !errors.Is(err, wantErr) || reader.Sync(t.Context()) != nil {
			t.Fatalf("step %d: %v, want %v", step, err, wantErr)
		}
		trackers := reader.Addresses.AppendTrackers(nil, value)
		for project, labels := range want {
			if label, tracked := labels[value]; slices.Contains(trackers, Tracker{ProjectID: project, Label: label}) != tracked {
				t.Fatalf("step %d: trackers %v, but %s has %q", step, trackers, project, label)
			}
		}
	}

	for _, c := range []*Catalog{reader, open()} {
		for project, labels := range want {
			var got []string
			for _, address := range listAll(c, project) {
				got = append(got, address.Label)
			}
			slices.Sort(got)
			if !slices.Equal(got, slices.Sorted(maps.Values(labels))) || c.Addresses.Count(project) != len(labels) {
				t.Errorf("%s lists %v, want %v", project, got, labels)
			}
		}
	}
}

func TestReplicasThatAddTheSameAddressesStoreEachOnce(t *testing.T) {
	open := mirrors(t)
	singles, imported := numbered(0, 2*pageSlots), numbered(2*pageSlots, 7*pageSlots)
	var created atomic.Int32
	var writers sync.WaitGroup
	for _, c := range []*Catalog{open(), open(), open()} {
		writers.Go(func() {
			for i, address := range singles {
				if err := c.Addresses.Create(t.Context(), "p", address); err == nil {
					created.Add(1)
				} else if !errors.Is(err, ErrExists) {
					t.Error(err)
				}
				if i%100 == 0 {
					if err := c.Addresses.Put(t.Context(), "p", imported); err != nil {
						t.Error(err)
					}
				}
			}
		})
	}
	writers.Wait()
	got := valuesOf(listAll(open(), "p"))
	slices.Sort(got)
	if !slices.Equal(got, valuesOf(append(singles, imported...))) || int(created.Load()) != len(singles) {
		t.Errorf("%d addresses are listed and %d creates succeeded, want %d and %d", len(got), created.Load(), 7*pageSlots, len(singles))
	}
}

func TestAnAddressThatIsAddedAgainHasOneTrackerWhileTheMirrorCatchesUp(t *testing.T) {
	a := newAddresses(&Catalog{kinds: map[string]mirrored{}})
	for _, step := range []struct{ key, page, want string }{
		{"p.0", `[{"value":"0xAB","label":"old"}]`, "old"},
		{"p.1", `[{"value":"0xab","label":"new"}]`, "new"},
		{"p.0", `[null]`, "new"},
	} {
		err := a.apply(step.key, []byte(step.page), 1)
		if got := a.AppendTrackers(nil, "0xab"); err != nil || !slices.Equal(got, []Tracker{{ProjectID: "p", Label: step.want}}) {
			t.Fatalf("after %s: %v (%v), want only %s", step.page, got, err, step.want)
		}
	}
	if a.Count("p") != 1 {
		t.Errorf("%d addresses are counted", a.Count("p"))
	}
}

func TestDeletedAddressesLeaveNothingBehind(t *testing.T) {
	c := mirrors(t)()
	for round := range 20 {
		batch := numbered(round*1000, (round+1)*1000)
		if err := errors.Join(c.Addresses.Put(t.Context(), "p", batch), c.Addresses.Delete(t.Context(), "p", valuesOf(batch)...)); err != nil {
			t.Fatal(err)
		}
	}
	pages := c.Addresses.books["p"].pages
	if len(pages) > 1 || len(pages[0].slots) > 2*pageSlots || !reflect.ValueOf(c.Addresses.index.hashes).IsZero() {
		t.Errorf("%d pages are left, the first of %d bytes, or some hashes", len(pages), len(pages[0].slots))
	}
}

// FuzzDecodePage checks that any bytes give a page that can be read and stored again, or an error.
func FuzzDecodePage(f *testing.F) {
	f.Add([]byte(`[{"value":"0xAB","label":"old"},null]`))
	f.Add(encodePage([]*Address{nil, {Value: "0xdAC17F958D2ee523a2206206994597C13D831ec7", Label: "a1"}, {Value: "T", Label: "a2", XpubID: "x", Path: "0/1"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := decodePage(data)
		if err != nil {
			return
		}
		again, err := decodePage(encodePage(p.addresses()))
		if err != nil || !reflect.DeepEqual(again.addresses(), p.addresses()) {
			t.Fatalf("%q changed when stored again: %v", data, err)
		}
	})
}
