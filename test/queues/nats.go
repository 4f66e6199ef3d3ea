package queues

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/test/harness"
)

// NATS is a server with JetStream.
type NATS struct {
	*harness.Process
	Address string
}

// StartNATS runs one until the test ends.
func StartNATS(t testing.TB) *NATS {
	s := &NATS{Address: harness.FreeAddr(t)}
	settings := fmt.Sprintf("max_payload: %d\nauthorization { user: %s, password: %q, timeout: 30 }", MaxMessageBytes, User, Password)
	s.Process, _ = harness.NATSServer(t, s.Address, "", settings)
	conn, _ := s.connect(t)
	conn.Close()
	return s
}

// connect waits for a server that is starting.
func (s *NATS) connect(t testing.TB) (conn *nats.Conn, streams jetstream.JetStream) {
	var err error
	harness.Eventually(t, "the NATS server", func() bool {
		conn, err = nats.Connect(s.Address, nats.UserInfo(User, Password), nats.NoReconnect())
		return err == nil
	})
	streams, err = jetstream.New(conn, jetstream.WithDefaultTimeout(harness.Timeout))
	check(t, err)
	return conn, streams
}

// Queue names a stream with one subject.
func (s *NATS) Queue(t testing.TB) Queue { return &stream{t: t, server: s, name: newName()} }

// Count is how many messages one of the server's queues holds.
func (s *NATS) Count(queue Queue) int {
	q := queue.(*stream)
	conn, streams := s.connect(q.t)
	defer conn.Close()
	stored, err := streams.Stream(q.t.Context(), q.name)
	check(q.t, err)
	return int(stored.CachedInfo().State.Msgs)
}

type stream struct {
	t      testing.TB
	server *NATS
	name   string
	read   []Message
}

func (q *stream) Config(address, password string) string {
	return fmt.Sprintf(`"kind":"nats","url":"nats://%s","subject":%q,"credentials":"%s:%s"`, address, q.name, User, password)
}

func (q *stream) Create() {
	conn, streams := q.server.connect(q.t)
	defer conn.Close()
	_, err := streams.CreateStream(q.t.Context(), jetstream.StreamConfig{Name: q.name})
	check(q.t, err)
}

func (q *stream) Messages() []Message {
	conn, streams := q.server.connect(q.t)
	defer conn.Close()
	stored, err := streams.Stream(q.t.Context(), q.name)
	check(q.t, err)
	for uint64(len(q.read)) < stored.CachedInfo().State.LastSeq {
		m, err := stored.GetMsg(q.t.Context(), uint64(len(q.read)+1))
		check(q.t, err)
		q.read = append(q.read, Message{http.Header(m.Header), m.Data, m.Header.Get(jetstream.MsgIDHeader), m.Time})
	}
	return q.read
}
