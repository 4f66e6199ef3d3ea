package queues

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chainbell/chainbell/test/harness"
)

const (
	// exchange is one that every RabbitMQ has.
	exchange = "amq.direct"
	// startTime allows for a busy machine, on which a start takes most of a minute.
	startTime = 3 * harness.Timeout
)

// RabbitMQ is a server.
type RabbitMQ struct {
	*harness.Process
	Address string
}

// StartRabbitMQ runs one until the test ends, without waiting for it. It is nil if RabbitMQ is not installed.
func StartRabbitMQ(t testing.TB) *RabbitMQ {
	program, err := exec.LookPath("rabbitmq-server")
	if err != nil {
		return nil
	}
	s := &RabbitMQ{Address: harness.FreeAddr(t)}
	dir := t.TempDir()
	freePort := func() string {
		_, port, _ := net.SplitHostPort(harness.FreeAddr(t))
		return port
	}
	settings := fmt.Sprintf("listeners.tcp.1 = %s\ndefault_user = %s\ndefault_pass = %s\nmax_message_size = %d\n",
		s.Address, User, Password, MaxMessageBytes)
	check(t, os.WriteFile(filepath.Join(dir, "rabbitmq.conf"), []byte(settings), 0o600))
	env := []string{
		"HOME=" + dir, "RABBITMQ_CONFIG_FILE=" + filepath.Join(dir, "rabbitmq.conf"), "RABBITMQ_MNESIA_BASE=" + dir,
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + filepath.Join(dir, "plugins"), "RABBITMQ_LOG_BASE=" + dir, "RABBITMQ_LOGS=-",
		"ERL_CRASH_DUMP_SECONDS=0",
		// Erlang's own two listeners would be on every interface, and its port mapper would outlive the test.
		"RABBITMQ_NODENAME=rabbit@localhost", "RABBITMQ_DIST_PORT=" + freePort(),
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + freePort(),
		"ERL_FLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +S 1 +sbwt none +sbwtdcpu none +sbwtdio none",
		// The script then becomes the server, so that a signal reaches that.
		"RUNNING_UNDER_SYSTEMD=true",
	}
	harness.Start(t, "epmd", env)
	s.Process = harness.Start(t, program, env)
	return s
}

// connect waits for a server that is starting.
func (s *RabbitMQ) connect(t testing.TB) (conn *amqp.Connection, channel *amqp.Channel) {
	dial := func() (*amqp.Connection, error) {
		return amqp.Dial("amqp://" + User + ":" + Password + "@" + s.Address)
	}
	conn, err := backoff.Retry(t.Context(), dial,
		backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)), backoff.WithMaxElapsedTime(startTime))
	check(t, err)
	channel, err = conn.Channel()
	check(t, err)
	return conn, channel
}

// Queue names a quorum queue, once the server is up.
func (s *RabbitMQ) Queue(t testing.TB) Queue {
	conn, _ := s.connect(t)
	conn.Close()
	return &amqpQueue{t: t, server: s, name: newName()}
}

type amqpQueue struct {
	t      testing.TB
	server *RabbitMQ
	name   string
	read   []Message
}

func (q *amqpQueue) Config(address, password string) string {
	return fmt.Sprintf(
		`"kind":"rabbitmq","url":"amqp://%s:%s@%s/%%2F","exchange":%q,"routing_key":%q`,
		User,
		password,
		address,
		exchange,
		q.name,
	)
}

func (q *amqpQueue) Create() {
	conn, channel := q.server.connect(q.t)
	defer conn.Close()
	_, err := channel.QueueDeclare(q.name, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
	check(q.t, err)
	check(q.t, channel.QueueBind(q.name, q.name, exchange, false, nil))
}

func (q *amqpQueue) Messages() []Message {
	conn, channel := q.server.connect(q.t)
	defer conn.Close()
	for {
		m, found, err := channel.Get(q.name, true)
		// A queue is away for a moment after a restart.
		if err != nil || !found {
			return q.read
		}
		if m.DeliveryMode != amqp.Persistent {
			q.t.Errorf("message %s is not persistent", m.MessageId)
		}
		header := http.Header{}
		for name, value := range m.Headers {
			header[name] = []string{fmt.Sprint(value)}
		}
		q.read = append(q.read, Message{header, m.Body, m.MessageId, m.Timestamp})
	}
}
