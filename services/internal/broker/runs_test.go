package broker_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
)

func TestFirstAttemptsAreStoredOnceAndInOrder(t *testing.T) {
	for _, sync := range []time.Duration{time.Minute, 0} {
		t.Run(fmt.Sprint("sync ", sync), func(t *testing.T) {
			server, err := broker.StartEmbedded(broker.EmbeddedConfig{Dir: t.TempDir(), SyncInterval: sync, Logger: brokertest.Logger(t)})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(server.Stop)
			b := brokertest.Connect(t, server)

			var want []string
			fresh := func(count int) (messages []broker.Message) {
				for range count {
					m := broker.FirstAttempt(&pb.Notification{Id: uuid.NewString()}, 1)
					messages, want = append(messages, m), append(want, m.Subject)
				}
				return messages
			}
			publish := func(parts ...[]broker.Message) {
				t.Helper()
				if err := b.Publish(t.Context(), slices.Concat(parts...)...); err != nil {
					t.Fatal(err)
				}
			}
			first, heard := fresh(1100), b.Conn.Stats().InMsgs
			publish(first)
			if answers := b.Conn.Stats().InMsgs - heard; answers > 20 {
				t.Errorf("%d messages drew %d answers", len(first), answers)
			}
			// A duplicate at the start, in the middle and at the end; one within a run; and a message for another stream.
			publish(first[:1], fresh(20))
			publish(fresh(20), first[1:2], fresh(20))
			publish(fresh(20), first[2:3])
			twice := fresh(20)
			publish(twice, twice)
			publish(fresh(20), []broker.Message{{Subject: broker.SubjectCheck, Data: []byte("x")}}, fresh(20))

			var got []string
			err = b.Scan(t.Context(), broker.StreamNotifications, broker.PrefixNotification+"*", func(msg *jetstream.RawStreamMsg) error {
				got = append(got, msg.Subject)
				return nil
			})
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%d of %d are stored, or their order differs: %v", len(got), len(want), err)
			}
			if checks, err := b.Info(t.Context(), broker.StreamChecks); err != nil || checks.Msgs != 1 {
				t.Errorf("the other stream has %d messages: %v", checks.Msgs, err)
			}
		})
	}
}
