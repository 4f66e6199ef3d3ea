package destinations_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
	"github.com/chainbell/chainbell/test/queues"
)

// A sink is where one channel sends. It refuses messages until its Create is called, and has those that it took.
type sink = queues.Queue

// kind is what the suite needs to know of one.
type kind struct {
	// open starts a sink, and leads the link to it.
	open func(t testing.TB, through *link) sink
	// These are parts of the causes that its attempts must give. tooLarge is empty where messages are shortened.
	refused, wrongPassword, tooLarge string
	isChat                           bool
}

func newKinds(t testing.TB) map[string]kind {
	rabbit, nats := queues.StartRabbitMQ(t), queues.StartNATS(t)
	return map[string]kind{
		"webhook": {open: openWebhook, refused: "503", wrongPassword: "401", tooLarge: "413"},
		"nats": {
			refused: "no JetStream stream takes the subject", wrongPassword: "refused the credentials", tooLarge: "max_payload of 200000",
			open: func(t testing.TB, through *link) sink {
				through.leadTo(nats.Address)
				return nats.Queue(t)
			},
		},
		"rabbitmq": {
			refused: "no queue is bound", wrongPassword: "refused the credentials", tooLarge: "larger than configured max size",
			open: func(t testing.TB, through *link) sink {
				if rabbit == nil {
					missing.Program(t, "rabbitmq-server is not installed")
				}
				through.leadTo(rabbit.Address)
				return rabbit.Queue(t)
			},
		},
		"kafka":    {open: openKafka, refused: "NOT_ENOUGH_REPLICAS", wrongPassword: "credentials", tooLarge: "max.message.bytes"},
		"slack":    {open: openSlack, refused: "action_prohibited", wrongPassword: "invalid_token", isChat: true},
		"telegram": {open: openTelegram, refused: "not enough rights", wrongPassword: "bot token", isChat: true},
	}
}

type webhookSink struct {
	inbox
	isOpen atomic.Bool
}

func openWebhook(t testing.TB, through *link) sink {
	s := &webhookSink{}
	receiver := harness.NewReceiver(t).Answering(func(w http.ResponseWriter, r *http.Request, got harness.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != queues.Password:
			w.WriteHeader(http.StatusUnauthorized)
		case !s.isOpen.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case len(got.Body) > queues.MaxMessageBytes:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		default:
			s.add(queues.Message{Header: got.Header, Body: got.Body, Timestamp: got.At})
		}
	})
	through.leadTo(strings.TrimPrefix(receiver.URL, "http://"))
	return s
}

func (s *webhookSink) Create() { s.isOpen.Store(true) }

func (s *webhookSink) Config(address, password string) string {
	return fmt.Sprintf(`"kind":"webhook","url":"http://%s:%s@%s"`, queues.User, password, address)
}

const topic = "deposits"

type kafkaSink struct {
	t        testing.TB
	refusing *kfake.FaultHandle
	reader   *kgo.Client
	read     []queues.Message
}

// advertising is a listener that claims a link's address, so that the broker sends its clients through that.
type advertising struct {
	net.Listener
	address net.Addr
}

func (a advertising) Addr() net.Addr { return a.address }

func openKafka(t testing.TB, through *link) sink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	advertised, err := net.ResolveTCPAddr("tcp", through.address)
	check(t, err)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", queues.User, queues.Password),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return advertising{listener, advertised}, nil }))
	check(t, err)
	t.Cleanup(cluster.Close)
	check(t, cluster.CreateTopic(topic, 3, map[string]string{"max.message.bytes": fmt.Sprint(queues.MaxMessageBytes)}))
	through.leadTo(listener.Addr().String())

	reader, err := kgo.NewClient(kgo.SeedBrokers(listener.Addr().String()), kgo.ConsumeTopics(topic),
		kgo.SASL(scram.Auth{User: queues.User, Pass: queues.Password}.AsSha256Mechanism()),
		kgo.Dialer(func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", listener.Addr().String())
		}))
	check(t, err)
	t.Cleanup(reader.Close)
	cluster.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if acks := request.(*kmsg.ProduceRequest).Acks; acks != -1 {
			t.Errorf("a message asked for %d acknowledgements, not for all", acks)
		}
		return nil, nil, false
	})
	refusing := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicas, Count: -1})
	return &kafkaSink{t: t, refusing: refusing, reader: reader}
}

func (s *kafkaSink) Create() { s.refusing.Remove() }

func (s *kafkaSink) Config(address, password string) string {
	return fmt.Sprintf(`"kind":"kafka","brokers":[%q],"topic":%q,"sasl":{"mechanism":"SCRAM-SHA-256","username":%q,"password":%q}`,
		address, topic, queues.User, password)
}

func (s *kafkaSink) Messages() []queues.Message {
	ctx, cancel := context.WithTimeout(s.t.Context(), 50*time.Millisecond)
	defer cancel()
	for _, record := range s.reader.PollFetches(ctx).Records() {
		header := http.Header{}
		for _, h := range record.Headers {
			header[h.Key] = []string{string(h.Value)}
		}
		s.read = append(s.read, queues.Message{Header: header, Body: record.Value, Key: string(record.Key), Timestamp: record.Timestamp})
	}
	return s.read
}
