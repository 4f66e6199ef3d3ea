package catalog

import (
	"errors"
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

// A paused consumer is as silent as one that was lost with its server.
func TestAChangeOutlastsASilentSubscription(t *testing.T) {
	c := mirrors(t)()
	if err := c.Channels.Create(t.Context(), &Channel{ID: "before"}); err != nil {
		t.Fatal(err)
	}
	name := <-c.broker.Stream(stream).ConsumerNames(t.Context()).Name()
	if _, err := c.broker.JS.PauseConsumer(t.Context(), stream, name, time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	if err := c.Channels.Create(t.Context(), &Channel{ID: "after"}); err != nil || c.Channels.Get("after") == nil {
		t.Errorf("the mirror has %v (%v)", c.Channels.Get("after"), err)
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
