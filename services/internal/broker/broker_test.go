package broker_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"go.uber.org/goleak"

	"github.com/chainbell/chainbell/services/internal/aside"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
	"github.com/chainbell/chainbell/services/internal/layout"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestReplicasSetUpTogether(t *testing.T) {
	server := brokertest.Server(t)
	var starting sync.WaitGroup
	for range 8 {
		starting.Go(func() {
			b, err := layout.Open(t.Context(), server.BrokerConfig())
			if err != nil {
				t.Error(err)
				return
			}
			defer b.Close()
			if err := b.Publish(t.Context(), broker.Message{Subject: broker.PrefixNotification + "same", Once: true}); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	if state, err := brokertest.Connect(t, server).Info(t.Context(), broker.StreamNotifications); err != nil || state.Msgs != 1 {
		t.Errorf("stored %d of one notification (%v)", state.Msgs, err)
	}
}

func TestWhatCannotWorkIsRefused(t *testing.T) {
	server := brokertest.Server(t)
	open := func(replicas int) string {
		cfg := server.BrokerConfig()
		cfg.Replicas = replicas
		b, err := layout.Open(t.Context(), cfg)
		if err == nil {
			b.Close()
			return ""
		}
		return err.Error()
	}
	if got := open(3); !strings.Contains(got, "--replicas 3 needs a cluster") {
		t.Errorf("three replicas on one server: %q", got)
	}
	b := brokertest.Connect(t, server)
	cfg := b.Stream(broker.StreamRetries).CachedInfo().Config
	cfg.Metadata["chainbell.format"] = "99"
	if _, err := b.JS.UpdateStream(t.Context(), cfg); err != nil {
		t.Fatal(err)
	}
	if got := open(1); !strings.Contains(got, "newer release") {
		t.Errorf("a newer format: %q", got)
	}
}

func TestRouteRetriesFaultsAndSetsPoisonAside(t *testing.T) {
	b := brokertest.New(t)
	for _, text := range []string{"fine", "flaky", "poison", "panic"} {
		if err := b.Publish(t.Context(), broker.Message{Subject: broker.SubjectFailure, Data: []byte(text)}); err != nil {
			t.Fatal(err)
		}
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var seen sync.Map
	var routing sync.WaitGroup
	routing.Go(func() {
		err := b.Route(ctx, broker.QueueFailures, 2, func(msg *message.Message) error {
			_, again := seen.LoadOrStore(string(msg.Payload), true)
			switch text := string(msg.Payload); {
			case text == "flaky" && !again:
				return errors.New("not now")
			case text == "poison":
				return broker.Permanent(errors.New("never\r\nInjected: header"))
			case text == "panic":
				panic("oops")
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})
	err := b.Await(ctx, broker.QueueFailures)
	stop()
	routing.Wait()

	reasons := map[string]string{}
	err = errors.Join(err, aside.List(t.Context(), b, func(a aside.Message) error {
		reasons[a.Subject+" "+string(a.Data)] = a.Reason
		return nil
	}))
	if err != nil || len(reasons) != 2 || reasons[broker.SubjectFailure+" poison"] != "never Injected: header" || !strings.Contains(reasons[broker.SubjectFailure+" panic"], "oops") {
		t.Errorf("set aside %q (%v)", reasons, err)
	}
}
