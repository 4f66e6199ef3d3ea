package destinations_test

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/queues"
)

const wrongPassword = "wrong-password"

// trial is one kind of channel in one kind of trouble, beside a healthy webhook that is sent the same transactions.
type trial struct {
	*tenant
	kind
	name      string
	link      *link
	sink      sink
	neighbour *harness.Receiver
}

// TestConformance holds every kind to the same promises.
func TestConformance(t *testing.T) {
	t.Parallel()
	kinds := newKinds(t)
	together(t, map[string]func(*trial){
		"healthy": healthy, "down": down, "slow": slow, "hung": hung, "refusing": refusing,
		"wrong credentials": wrongCredentials, "restarted": restarted, "too large": tooLarge,
	}, func(t *testing.T, trouble string, run func(*trial)) {
		// All of an installation's Telegram channels have one server, so each trouble has its own installation.
		telegram := newLink(t)
		in := harness.Serve(t, "--retry-schedule", "1s,1s,2s,4s,8s", "--telegram-api-url", "http://"+telegram.address)
		together(t, kinds, func(t *testing.T, name string, k kind) {
			c := &trial{kind: k, name: name, link: telegram, neighbour: harness.NewReceiver(t)}
			if name != "telegram" {
				c.link = newLink(t)
			}
			c.sink = k.open(t, c.link)
			if trouble != "refusing" {
				c.sink.Create()
			}
			c.tenant = newTenant(t, in, c.sink.Config(c.link.address, queues.Password))
			c.subscribe(c.api.Channel(c.neighbour.URL))
			run(c)
			c.noSecretIn(c.api.Must(200, "GET", "/channels/"+c.channel.ID, "").Raw)
			c.noSecretIn(c.api.Must(200, "GET", "/channels/"+c.channel.ID+"/logs", "").Raw)
			c.noSecretIn(in.Serve.Output())
		})
	})
	t.Run("amqps", func(t *testing.T) { overTLS(t, kinds["rabbitmq"]) })
}

// overTLS is RabbitMQ's alone, since the dispatcher's own tests have the other queues' servers.
func overTLS(t *testing.T, rabbit kind) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})
	c := &trial{kind: rabbit, name: "rabbitmq", link: newLink(t)}
	c.link.tls = &tls.Config{Certificates: donor.TLS.Certificates, MinVersion: tls.VersionTLS12}
	c.sink = rabbit.open(t, c.link)
	c.sink.Create()
	config := strings.Replace(c.sink.Config(c.link.address, queues.Password), "amqp://", "amqps://", 1)
	c.tenant = newTenant(t, harness.Serve(t), config+`,"tls":{"ca":`+harness.Quote(string(authority))+`}`)
	c.arriveAtOnce(c.deposit(0)...)
}

func (c *trial) noSecretIn(text string) {
	c.t.Helper()
	if strings.Contains(text, queues.Password) || strings.Contains(text, wrongPassword) {
		c.t.Errorf("a password is in %.2000s", text)
	}
}

// fails waits for a transaction's first attempt, which must give the cause.
func (c *trial) fails(txid, cause string) gjson.Result {
	c.t.Helper()
	attempt := c.await(txid, "failed").Get("attempts.0")
	contains(c.t, "the cause", attempt.Get("error").Str, cause)
	return attempt
}

// arrive waits until the history and the sink both have the transactions, and returns their notifications.
func (c *trial) arrive(txids ...string) (notifications []gjson.Result) {
	c.t.Helper()
	for _, txid := range txids {
		notifications = append(notifications, c.await(txid, "delivered"))
		c.message(txid)
	}
	return notifications
}

// arriveAtOnce is arrive for transactions that must need one attempt each.
func (c *trial) arriveAtOnce(txids ...string) []gjson.Result {
	c.t.Helper()
	notifications := c.arrive(txids...)
	for _, n := range notifications {
		if n.Get("attempts.#").Int() != 1 {
			c.t.Errorf("it took these attempts: %s", n.Get("attempts").Raw)
		}
	}
	return notifications
}

func (c *trial) message(txid string) (found queues.Message) {
	c.t.Helper()
	harness.Eventually(c.t, txid+" to arrive", func() bool {
		return slices.ContainsFunc(c.sink.Messages(), func(m queues.Message) bool {
			found = m
			return strings.Contains(string(m.Body), txid)
		})
	})
	return found
}

// endure sends through some trouble, and then mends it.
func (c *trial) endure(cause string, mend func()) {
	c.t.Helper()
	txids := c.deposit(0, 0)
	c.neighbour.Await(len(txids))
	c.fails(txids[0], cause)
	mend()
	c.arrive(txids...)
}

func healthy(c *trial) {
	txid := c.deposit(0)[0]
	n, m := c.arriveAtOnce(txid)[0], c.message(txid)
	id := n.Get("id").Str
	if c.isChat {
		for _, want := range []string{"Received 0.000000000000000001 ETH", "in block 100", "Chain: ethereum", "Alice &lt;!channel&gt; &amp; @bob", "/notifications/" + id} {
			contains(c.t, "the message", string(m.Body), want)
		}
	} else {
		c.verify(m, n)
	}

	// A connection that the server closed while it was idle costs no attempt.
	c.link.down()
	c.link.up()
	c.arriveAtOnce(c.deposit(0)...)

	test := c.api.Must(202, "POST", "/channels/"+c.channel.ID+"/actions/test", "").Get("notification_id").Str
	c.api.Await("/notifications/"+test, "item.status", "delivered")
	c.api.Must(202, "POST", "/notifications/"+id+"/actions/resend", "")
	c.api.Await("/notifications/"+id, "item.attempts.1.is_success", "true")
}

// verify checks a message as its consumer would.
func (c *trial) verify(m queues.Message, n gjson.Result) {
	id, signature := n.Get("id").Str, m.Header.Get("X-Webhook-Signature")
	check(c.t, webhook.Verify(m.Body, signature, c.channel.Secret, m.Timestamp))
	// Hours later the present would not do, and the message's timestamp is still the same.
	if err := webhook.Verify(m.Body, signature, c.channel.Secret, time.Now().Add(5*time.Hour)); !errors.Is(err, webhook.ErrTimestamp) {
		c.t.Errorf("verifying by the clock hours later gave %v", err)
	}
	parsed, err := webhook.ParseNotification(m.Body)
	check(c.t, err)
	if parsed.Version != "v2" || parsed.EventID != id || m.Header.Get("X-Webhook-Event-Id") != id {
		c.t.Errorf("notification %s came as %v %s", id, m.Header, m.Body)
	}
	contains(c.t, "the event", m.Header.Get("X-Webhook-Event"), "transaction.notification")
	contains(c.t, "the delivery id", m.Header.Get("X-Webhook-Delivery-Id"), n.Get("attempts.0.delivery_id").Str)
	if key, isQueue := map[string]string{"nats": id, "rabbitmq": id, "kafka": c.address}[c.name]; isQueue {
		contains(c.t, "the key", m.Key, key)
		contains(c.t, "the trace", strings.Join(m.Header["traceparent"], ""), n.Get("trace_id").Str) //nolint:staticcheck // A queue's names are case-sensitive.
	}
}

func down(c *trial) {
	c.link.down()
	c.endure("connection refused", c.link.up)
}

func slow(c *trial) {
	const delay = 100 * time.Millisecond
	c.link.delay.Store(int64(delay))
	for _, n := range c.arriveAtOnce(c.deposit(0, 0)...) {
		if took := n.Get("attempts.0.duration_ms").Int(); took < delay.Milliseconds() {
			c.t.Errorf("an attempt succeeded after %d ms, before any reply could have come", took)
		}
	}
	c.neighbour.Await(2)
}

// hung hangs a connection that works, and so any that follows it.
func hung(c *trial) {
	c.arrive(c.deposit(0)...)
	c.link.isMute.Store(true)
	txids := c.deposit(0)
	attempt := c.fails(txids[0], "timeout: no reply within 10s")
	gaveUp := attempt.Get("attempted_at").Time().Add(time.Duration(attempt.Get("duration_ms").Int()) * time.Millisecond)
	if !c.neighbour.Await(2)[1].At.Before(gaveUp) {
		c.t.Error("the neighbour waited for the hung attempt")
	}
	c.link.down()
	c.link.isMute.Store(false)
	c.link.up()
	c.arrive(txids...)
}

func refusing(c *trial) { c.endure(c.refused, c.sink.Create) }

func wrongCredentials(c *trial) {
	use := func(password string) {
		c.api.Must(200, "PATCH", "/channels/"+c.channel.ID, `{"config":{`+c.sink.Config(c.link.address, password)+`}}`)
	}
	use(wrongPassword)
	c.endure(c.wrongPassword, func() { use(queues.Password) })
}

// restarted takes the server away after it has a message, and before its answer has come.
func restarted(c *trial) {
	c.arrive(c.deposit(0)...)
	c.link.isMute.Store(true)
	txids := c.deposit(0)
	c.message(txids[0])
	c.link.down()
	c.fails(txids[0], "connection")
	c.neighbour.Await(2)
	c.link.isMute.Store(false)
	c.link.up()
	c.arrive(txids...)
}

// tooLarge sends a large message among others, which together are too large as well.
func tooLarge(c *trial) {
	const fits = queues.MaxMessageBytes * 2 / 3
	txids := c.deposit(fits, 2*queues.MaxMessageBytes, fits)
	c.arriveAtOnce(txids[0], txids[2])
	c.neighbour.Await(len(txids))
	if c.isChat {
		c.arriveAtOnce(txids[1])
		return
	}
	c.fails(txids[1], c.tooLarge)
	if kept := c.await(txids[1], "failed").Get("payload").Raw; len(kept) < 2*queues.MaxMessageBytes {
		c.t.Errorf("the history has only %d bytes of it", len(kept))
	}
}
