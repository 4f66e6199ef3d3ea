package integrity_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
	"github.com/chainbell/chainbell/services/internal/integrity"
)

func TestReadingBackGivesUpOnAStreamThatChanges(t *testing.T) {
	const stored = 3000
	b := brokertest.New(t)
	messages := make([]broker.Message, stored)
	for i := range messages {
		messages[i] = broker.Message{Subject: broker.SubjectFailure, Data: []byte("x")}
	}
	if err := b.Publish(t.Context(), messages...); err != nil {
		t.Fatal(err)
	}
	var reads atomic.Int64
	var once sync.Once
	_, err := b.Conn.Subscribe("$JS.API.STREAM.MSG.GET."+broker.StreamOutcomes, func(*nats.Msg) {
		reads.Add(1)
		once.Do(func() {
			if err := b.Publish(t.Context(), messages[0]); err != nil {
				t.Error(err)
			}
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	findings, err := integrity.ReadBack(t.Context(), b, 2*stored, 1<<30)
	if got := reads.Load(); err != nil || len(findings) > 0 || got == 0 || got > stored/2 {
		t.Errorf("%d of %d messages were read, with findings %q and error %v", got, stored, findings, err)
	}
}
