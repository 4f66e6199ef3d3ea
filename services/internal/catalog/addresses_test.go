package catalog

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
)

func numbered(from, to int) (addresses []addressindex.Address) {
	for n := from; n < to; n++ {
		addresses = append(addresses, addressindex.Address{Value: fmt.Sprintf("0x%040x", n), CreatedAt: time.Unix(1, 0).UTC()})
	}
	return addresses
}

func valuesOf(addresses []addressindex.Address) (values []string) {
	for _, address := range addresses {
		values = append(values, address.Value)
	}
	return values
}

func listAll(c *Catalog, project string) []addressindex.Address {
	all, next := c.Addresses.List(project, 0, 3)
	for next != 0 {
		var more []addressindex.Address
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
		filler := numbered(0, addressindex.PageSlots-10)
		if err := errors.Join(writer.Addresses.Put(t.Context(), project, filler), writer.Addresses.delete(t.Context(), project, valuesOf(filler)...)); err != nil {
			t.Fatal(err)
		}
	}
	for step := range 600 {
		project, n, label := string(rune('a'+random.IntN(3))), 0xa0+random.IntN(20), fmt.Sprint(step)
		value, spelled := fmt.Sprintf("0x%x", n), fmt.Sprintf([]string{"0x%x", "0x%X"}[random.IntN(2)], n)
		address := addressindex.Address{Value: spelled, Label: label, CreatedAt: time.Unix(random.Int64N(5), 0)}
		_, had := want[project][value]
		var err, wantErr error
		switch random.IntN(4) {
		case 0:
			err = writer.Addresses.delete(t.Context(), project, spelled)
			delete(want[project], value)
			label = ""
		case 1:
			err = writer.Addresses.Create(t.Context(), project, address)
			if had {
				wantErr, label = ErrExists, ""
			}
		case 2:
			_, err = writer.Addresses.Update(t.Context(), project, spelled, func(a *addressindex.Address) error { a.Label = label; return nil })
			if !had {
				wantErr, label = ErrNotFound, ""
			}
		default:
			err = writer.Addresses.Put(t.Context(), project, []addressindex.Address{address})
		}
		if label != "" {
			want[project][value] = label
		}
		if !errors.Is(err, wantErr) || reader.Sync(t.Context()) != nil {
			t.Fatalf("step %d: %v, want %v", step, err, wantErr)
		}
		trackers := reader.Addresses.AppendTrackers(nil, value)
		for project, labels := range want {
			if label, tracked := labels[value]; slices.Contains(trackers, addressindex.Tracker{ProjectID: project, Label: label}) != tracked {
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
	singles, imported := numbered(0, 2*addressindex.PageSlots), numbered(2*addressindex.PageSlots, 7*addressindex.PageSlots)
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
		t.Errorf("%d addresses are listed and %d creates succeeded, want %d and %d", len(got), created.Load(), 7*addressindex.PageSlots, len(singles))
	}
}

func TestEmptiedPagesAreDeleted(t *testing.T) {
	c := mirrors(t)()
	for round := range 20 {
		batch := numbered(round*1000, (round+1)*1000)
		if err := errors.Join(c.Addresses.Put(t.Context(), "p", batch), c.Addresses.delete(t.Context(), "p", valuesOf(batch)...)); err != nil {
			t.Fatal(err)
		}
	}
	keys, err := c.bucket().Keys(t.Context())
	pages := slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, addressKind+".p.") })
	if err != nil || len(pages) != 1 {
		t.Errorf("the pages %v are left (%v)", pages, err)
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
		if got := a.AppendTrackers(nil, "0xab"); err != nil || !slices.Equal(got, []addressindex.Tracker{{ProjectID: "p", Label: step.want}}) {
			t.Fatalf("after %s: %v (%v), want only %s", step.page, got, err, step.want)
		}
	}
	if a.Count("p") != 1 {
		t.Errorf("%d addresses are counted", a.Count("p"))
	}
}

func TestARemovalCountsFromItsTimeUntilItIsForgotten(t *testing.T) {
	c := mirrors(t)()
	a, ctx := c.Addresses, t.Context()
	alice := addressindex.Address{Value: "0xab", Label: "alice", CreatedAt: time.Now()}
	before := time.Now()
	if err := errors.Join(a.Create(ctx, "p", alice), a.Create(ctx, "q", alice), a.Remove(ctx, "p", alice)); err != nil {
		t.Fatal(err)
	}
	expect := func(what string, at time.Time, want string) {
		t.Helper()
		if got := fmt.Sprint(a.AppendTrackersAt(nil, "0xab", at.UnixNano())); got != want {
			t.Errorf("%s: %s, want %s", what, got, want)
		}
	}
	expect("before the removal", before, "[{p alice  } {q alice  }]")
	expect("after it", time.Now(), "[{q alice  }]")

	alice.Label = "again"
	if err := errors.Join(a.Create(ctx, "p", alice), a.DeleteProject(ctx, "q")); err != nil {
		t.Fatal(err)
	}
	expect("once it is back", before, "[{p again  }]")

	if err := errors.Join(a.Remove(ctx, "p", alice), a.ForgetRemovals(ctx, before)); err != nil || !a.IsLatelyTracked("0xab") {
		t.Fatalf("a recent removal was forgotten: %v", err)
	}
	if err := a.ForgetRemovals(ctx, time.Now()); err != nil || a.IsLatelyTracked("0xab") {
		t.Fatalf("an old removal is remembered: %v", err)
	}
}

func TestChangeStaysChangeOnceItIsRemoved(t *testing.T) {
	c := mirrors(t)()
	change := addressindex.Address{Value: "0xab", XpubID: "x", Path: "1/0"}
	if err := errors.Join(c.Addresses.Create(t.Context(), "p", change), c.Addresses.Remove(t.Context(), "p", change)); err != nil {
		t.Fatal(err)
	}
	if !c.IsChange("p", "0xab") || c.IsChange("q", "0xab") {
		t.Errorf("it is change for its project: %t, and for another: %t", c.IsChange("p", "0xab"), c.IsChange("q", "0xab"))
	}
}
