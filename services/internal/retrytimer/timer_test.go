package retrytimer

import (
	"testing"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

func TestOnlyTheSameRetriesShareATimersName(t *testing.T) {
	name := func(ids ...string) [2]string {
		b := &pb.Batch{}
		for _, id := range ids {
			b.Deliveries = append(b.Deliveries, &pb.Delivery{Notification: &pb.Notification{Id: id, ChannelId: "channel"}, Attempt: 2})
		}
		m := Message(b, 1)
		return [2]string{m.Subject, m.ID}
	}
	first, repeat, other := name("a", "b"), name("a", "b"), name("a", "c")
	if first != repeat || first[0] == other[0] || first[1] == other[1] {
		t.Errorf("the subjects and ids are %v, %v for a repeat, and %v for other retries", first, repeat, other)
	}
}
