// Package retrytimer makes and lists the broker's timers, on which retries wait.
package retrytimer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// farOff is well past the two minutes for which the broker remembers a message's ID.
const farOff = 5 * time.Minute

// Message has the broker's timer hold a batch of one channel's retries until the first is due. epoch is the channel's at
// their failure. A repeat replaces the timer, or is dropped.
func Message(b *pb.Batch, epoch uint64) broker.Message {
	first := b.GetDeliveries()[0]
	name := fmt.Sprintf("%s.%d.%d.%x", first.GetNotification().GetChannelId(), epoch, len(b.GetDeliveries()), digest(b))
	due := time.Unix(0, first.GetDueAt())
	m := broker.BatchMessage(broker.PrefixRetryWait+name, b)
	// The client's own option would cut the time to whole seconds.
	m.Header.Set("Nats-Schedule", "@at "+due.UTC().Format(time.RFC3339Nano))
	m.Header.Set("Nats-Schedule-Target", broker.SubjectDue)
	// An ID costs the broker memory, and matters only if the retry can fire while the ID is still remembered.
	if time.Until(due) < farOff {
		m.ID = name
	}
	return m
}

// digest takes in every member, since attempts that are repeated after a crash may fail in other company.
func digest(b *pb.Batch) []byte {
	h := sha256.New()
	for _, d := range b.GetDeliveries() {
		fmt.Fprintln(h, d.GetNotification().GetId(), d.GetAttempt())
	}
	return h.Sum(nil)[:16]
}

// Timer is what a timer's subject says, which spares reading its batch.
type Timer struct {
	Subject, ChannelID string
	Epoch, Retries     uint64
}

// List lists the timers that have not fired.
func List(ctx context.Context, b *broker.Broker) ([]Timer, error) {
	subjects, err := b.Subjects(ctx, broker.StreamRetries, broker.PrefixRetryWait+">")
	timers := make([]Timer, 0, len(subjects))
	for subject := range subjects {
		t := Timer{Subject: subject}
		// Another program's subject reads as a timer of no channel.
		_, _ = fmt.Sscanf(strings.TrimPrefix(subject, broker.PrefixRetryWait), "%36s.%d.%d", &t.ChannelID, &t.Epoch, &t.Retries)
		timers = append(timers, t)
	}
	return timers, err
}
