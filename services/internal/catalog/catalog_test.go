package catalog

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// mirrors returns a function that opens one more replica's mirror of a new catalog.
func mirrors(t *testing.T) func() *Catalog {
	server := brokertest.Server(t)
	box, _ := secret.NewBox(secret.NewEncryptionKey())
	return func() *Catalog {
		c, err := Open(t.Context(), Config{Broker: brokertest.Connect(t, server), Box: box, WithAddresses: true, Logger: brokertest.Logger(t)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
		return c
	}
}

func TestUpdatesFromTwoReplicasLoseNothing(t *testing.T) {
	open := mirrors(t)
	replicas := []*Catalog{open(), open()}
	if err := replicas[0].Channels.Create(t.Context(), &Channel{ID: "c"}); err != nil {
		t.Fatal(err)
	}
	if err := replicas[1].Channels.Create(t.Context(), &Channel{ID: "c"}); !errors.Is(err, ErrExists) {
		t.Errorf("a second create: %v", err)
	}
	var writers sync.WaitGroup
	for i := range 40 {
		writers.Go(func() {
			if _, err := replicas[i%2].Channels.Update(t.Context(), "c", func(c *Channel) error { c.Epoch++; return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	for _, c := range append(replicas, open()) {
		if err := c.Sync(t.Context()); err != nil || c.Channels.Get("c").Epoch != 40 {
			t.Errorf("epoch %d (%v)", c.Channels.Get("c").Epoch, err)
		}
	}
}

func TestOneOfSeveralInstallsWins(t *testing.T) {
	open := mirrors(t)
	var wins atomic.Int32
	var installing sync.WaitGroup
	for _, c := range []*Catalog{open(), open(), open()} {
		installing.Go(func() {
			if _, err := c.Install(t.Context(), func(Credentials) error { return nil }); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, ErrExists) {
				t.Error(err)
			}
		})
	}
	installing.Wait()
	if c := open(); wins.Load() != 1 || len(c.Workspaces.All()) != 1 || len(c.Keys.All()) != 3 {
		t.Errorf("%d wins, %d workspaces, %d keys", wins.Load(), len(c.Workspaces.All()), len(c.Keys.All()))
	}
}

func TestAddressesAgreeWithAMap(t *testing.T) {
	open := mirrors(t)
	writer, reader, random := open(), open(), rand.New(rand.NewPCG(5, 6))
	want := map[string]map[string]string{"a": {}, "b": {}, "c": {}}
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
			if err = writer.Addresses.Create(t.Context(), project, address); had {
				wantErr, label = ErrExists, ""
			}
		case 2:
			if _, err = writer.Addresses.Relabel(t.Context(), project, spelled, label); !had {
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
			if label, tracked := labels[value]; slices.Contains(trackers, Tracker{project, label}) != tracked {
				t.Fatalf("step %d: trackers %v, but %s has %q", step, trackers, project, label)
			}
		}
	}

	for _, c := range []*Catalog{reader, open()} {
		for project, labels := range want {
			var got []string
			for page := c.Addresses.List(project, nil, 3); len(page) > 0; page = c.Addresses.List(project, &page[len(page)-1], 3) {
				for _, address := range page {
					got = append(got, address.Label)
				}
			}
			if slices.Sort(got); !slices.Equal(got, slices.Sorted(maps.Values(labels))) || c.Addresses.Count(project) != len(labels) {
				t.Errorf("%s lists %v, want %v", project, got, labels)
			}
		}
	}
}
