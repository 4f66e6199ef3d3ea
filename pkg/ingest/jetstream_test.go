package ingest

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func setupBroker(t *testing.T) jetstream.JetStream {
	t.Helper()
	broker := must(server.NewServer(&server.Options{JetStream: true, StoreDir: t.TempDir(), DontListen: true, NoSigs: true}))
	broker.Start()
	t.Cleanup(func() { broker.Shutdown(); broker.WaitForShutdown() })
	if !broker.ReadyForConnections(30 * time.Second) {
		t.Fatal("the broker did not start")
	}
	conn := must(nats.Connect("", nats.InProcessServer(broker)))
	t.Cleanup(conn.Close)
	return must(jetstream.New(conn))
}

var streamConfig = jetstream.StreamConfig{Name: "INGEST", Subjects: []string{"chainbell.v1.ingest.>"}}

func TestJetStreamMessages(t *testing.T) {
	js := setupBroker(t)
	stream := must(js.CreateStream(t.Context(), streamConfig))
	other := RawHead(`{"chain_gid":"tron:mainnet"}`)
	err := NewJetStream(js).Publish(traced(t.Context()),
		padded(MaxRecordBytes), padded(1000), padded(200<<10), head, other, RawEvent(`{}`), RawEvent(`{"a":1}`))
	if err != nil {
		t.Fatal(err)
	}

	var got []string
	for sequence := range must(stream.Info(t.Context())).State.Msgs {
		msg := must(stream.GetMsg(t.Context(), sequence+1))
		if msg.Header.Get("traceparent") != traceparent || len(msg.Data) > maxMessageBytes {
			t.Errorf("a message of %d bytes with header %v", len(msg.Data), msg.Header)
		}
		var (
			chain    chainbellv1.ChainRecords
			outbound chainbellv1.Events
		)
		if msg.Subject == eventsSubject {
			err = proto.Unmarshal(msg.Data, &outbound)
		} else {
			err = proto.Unmarshal(msg.Data, &chain)
		}
		if err != nil {
			t.Fatal(err)
		}
		line := msg.Subject
		for _, record := range chain.GetRecords() {
			line += fmt.Sprintf(" tx=%d,head=%d", len(record.GetTransaction()), len(record.GetHead()))
		}
		for _, event := range outbound.GetEvents() {
			line += " " + string(event)
		}
		got = append(got, line)
	}
	want := []string{
		"chainbell.v1.ingest.chain.eip155:1 tx=786432,head=0 tx=1000,head=0",
		"chainbell.v1.ingest.chain.eip155:1 tx=204800,head=0 tx=0,head=76",
		"chainbell.v1.ingest.chain.tron:mainnet tx=0,head=28",
		`chainbell.v1.ingest.events {} {"a":1}`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("messages = %q; want %q", got, want)
	}
}

func TestJetStreamRetriesAFullStream(t *testing.T) {
	js := setupBroker(t)
	full := streamConfig
	full.MaxMsgs, full.Discard = 1, jetstream.DiscardNew
	stream := must(js.CreateStream(t.Context(), full))
	publisher := NewJetStream(js, WithRetryFor(20*time.Second))
	if err := publisher.Publish(t.Context(), head); err != nil {
		t.Fatal(err)
	}

	attempts := must(js.Conn().SubscribeSync(streamConfig.Subjects[0]))
	done := make(chan error, 1)
	go func() { done <- publisher.Publish(t.Context(), head) }()
	for range 2 {
		if msg := must(attempts.NextMsg(20 * time.Second)); len(msg.Header) != 0 {
			t.Errorf("an untraced message has header %v", msg.Header)
		}
	}
	if err := errors.Join(stream.Purge(t.Context()), <-done); err != nil {
		t.Error(err)
	}
}

func TestJetStreamErrors(t *testing.T) {
	js := setupBroker(t)
	subject, batch := chainSubjectPrefix+"eip155:1", []encoded{must(encode(head))}
	check := func(name string, wantRetry bool) {
		err := jetStreamTransport{js}.send(t.Context(), subject, batch)
		if _, retried := errors.AsType[temporary](err); err == nil || retried != wantRetry {
			t.Errorf("%s: send() = %v, temporary %t", name, err, retried)
		}
	}
	check("before Chainbell has made the stream", true)

	tiny := streamConfig
	tiny.MaxMsgSize = 1
	must(js.CreateStream(t.Context(), tiny))
	check("a message that the stream never takes", false)

	js.Conn().Close()
	check("a closed connection", false)
}
