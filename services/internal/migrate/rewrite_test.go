package migrate

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	format2 "github.com/chainbell/chainbell/proto/chainbell/format2/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestJournalsKeepTheirOrderWhereverTheirRewritingStops(t *testing.T) {
	t.Parallel()
	b, ctx := brokertest.New(t), t.Context()
	c := &converter{broker: b}
	var want []int64
	for n := range int64(12) {
		entry := &format2.ChainUpdate{ReportedAt: n, Status: &format2.ChainStatus{}}
		// Format 2 took over for the last ones.
		if n >= 8 {
			entry.Status.TipRank = &n
		}
		must(t, b.Publish(ctx, broker.Message{Subject: broker.SubjectJournal([]string{"eip155:1", "eip155:56"}[n%2]), Body: entry}))
		want = append(want, n)
	}
	// Each run stops at its second entry, and the last two find nothing to do.
	errKilled := errors.New("killed")
	for range len(want) + 2 {
		var calls int
		err := c.rewriteAll(ctx, everyJournal, func(ctx context.Context, msg *jetstream.RawStreamMsg) (proto.Message, bool, error) {
			calls++
			if calls > 1 {
				return nil, false, errKilled
			}
			return rewriteEntry(ctx, msg)
		})
		if !errors.Is(err, errKilled) {
			must(t, err)
		}
	}
	var got []int64
	must(t, b.Scan(ctx, broker.StreamChains, everyJournal, func(msg *jetstream.RawStreamMsg) error {
		var entry format2.ChainUpdate
		err := broker.Decode(msg.Header, msg.Data, &entry)
		if entry.GetStatus().TipRank != nil {
			got = append(got, entry.GetReportedAt())
		} else {
			t.Errorf("entry %d is still of format 1", entry.GetReportedAt())
		}
		return err
	}))
	if !slices.Equal(got, want) {
		t.Errorf("got the entries %v, want %v", got, want)
	}
}

func TestADrainConvertsEachOldMessageOfItsSubjectOnce(t *testing.T) {
	t.Parallel()
	b, ctx := brokertest.New(t), t.Context()
	const stored = 2*stepMessages + 500
	var messages []broker.Message
	var want []uint64
	for n := uint64(1); n <= stored; n++ {
		// Runs of the subject alternate with stretches where it is rare.
		subject := broker.SubjectAttempts
		if n/100%3 > 0 || n%41 == 0 {
			subject = broker.SubjectFailure
			want = append(want, n)
		}
		messages = append(messages, broker.Message{Subject: subject})
	}
	must(t, b.Publish(ctx, append(messages, broker.FailuresMessage(nil))...))

	var got []uint64
	s := span{stream: broker.StreamOutcomes, subject: broker.SubjectFailure}
	must(t, (&converter{broker: b}).drain(ctx, s, func(_ context.Context, _ *output, msg *jetstream.RawStreamMsg) error {
		got = append(got, msg.Sequence)
		return nil
	}))
	if !slices.Equal(got, want) {
		t.Errorf("converted %d messages, want these %d in order", len(got), len(want))
	}
	left, err := b.Subjects(ctx, broker.StreamOutcomes, ">")
	must(t, err)
	if left[broker.SubjectFailure] != 1 || left[broker.SubjectAttempts] != stored-uint64(len(want)) {
		t.Errorf("left %v, want the other subject's and the one of this format", left)
	}
}
