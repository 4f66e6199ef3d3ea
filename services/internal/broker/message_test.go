package broker_test

import (
	"testing"
	"time"

	"github.com/google/uuid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
	"github.com/chainbell/chainbell/services/internal/retrytimer"
)

func TestARepeatedRetryIsStoredOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		wait time.Duration
		// at is where the retry is by the time it is repeated.
		at string
	}{
		"after it has fired":      {0, broker.SubjectDue},
		"while it waits a minute": {time.Minute, broker.PrefixRetryWait + ">"},
		"while it waits an hour":  {time.Hour, broker.PrefixRetryWait + ">"},
	} {
		t.Run(name, func(t *testing.T) {
			b := brokertest.New(t)
			retry := &pb.Delivery{Notification: &pb.Notification{Id: uuid.NewString(), ChannelId: uuid.NewString()}, Attempt: 2, DueAt: time.Now().Add(tc.wait).UnixNano()}
			for range 2 {
				if err := b.Publish(t.Context(), retrytimer.Message(&pb.Batch{Deliveries: []*pb.Delivery{retry}}, 0)); err != nil {
					t.Fatal(err)
				}
				awaitOnly(t, b, tc.at)
			}
		})
	}
}

// awaitOnly waits until the retries' stream holds one message, on a subject that matches the filter.
func awaitOnly(t *testing.T, b *broker.Broker, filter string) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		subjects, err := b.Subjects(t.Context(), broker.StreamRetries, filter)
		state, infoErr := b.Info(t.Context(), broker.StreamRetries)
		if err == nil && infoErr == nil && len(subjects) == 1 && state.Msgs == 1 {
			return
		}
		if time.Since(began) > 10*time.Second {
			t.Fatalf("the stream holds %d messages, and %s has %v (%v, %v)", state.Msgs, filter, subjects, err, infoErr)
		}
	}
}
