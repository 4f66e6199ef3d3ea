//go:build unix

package faults_test

import (
	"fmt"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/queues"
)

// queueTenant is a project that is told of the load's blocks on NATS, and on RabbitMQ where that is installed.
type queueTenant struct {
	*load
	api      harness.Client
	channels []*queueChannel
	// hadOutage is set from the killing of the servers until the next audit.
	hadOutage bool
}

type queueChannel struct {
	harness.Channel
	kind   string
	server *harness.Process
	queue  queues.Queue
}

// addQueues adds that project to the load. rabbit may be nil.
func (l *load) addQueues(nats *queues.NATS, rabbit *queues.RabbitMQ) {
	_, api := l.in.NewProject()
	q := &queueTenant{load: l, api: api}
	api.Track("wallet", wallet)
	add := func(kind string, server *harness.Process, address string, queue queues.Queue) {
		queue.Create()
		created := api.Must(201, "POST", "/channels", `{"config":{`+queue.Config(address, queues.Password)+`}}`)
		channel := harness.Channel{ID: created.Get("item.id").Str, Secret: created.Get("webhook_secret").Str}
		api.Subscribe(channel, harness.OnBlock)
		q.channels = append(q.channels, &queueChannel{channel, kind, server, queue})
	}
	add("NATS", nats.Process, nats.Address, nats.Queue(l.t))
	if rabbit != nil {
		add("RabbitMQ", rabbit.Process, rabbit.Address, rabbit.Queue(l.t))
	} else {
		l.t.Log("RabbitMQ is not installed: no channel sends to it")
	}
	l.queues = q
}

func killQueues(c *cluster) func() {
	q := c.load.queues
	q.hadOutage = true
	for _, channel := range q.channels {
		channel.server.Kill()
		channel.server.Start()
	}
	return func() {}
}

// audit waits for each queue to hold every acknowledged transaction. The load must have stopped.
func (q *queueTenant) audit(fault string) {
	q.t.Helper()
	for _, channel := range q.channels {
		var messages, missing int
		harness.Eventually(q.t, fmt.Sprintf("%s to hold every transaction after: %s", channel.kind, fault), func() bool {
			messages, missing = q.count(channel)
			if missing > 0 && q.hadOutage {
				q.revive(channel)
			}
			return missing == 0
		})
		q.t.Logf("%s: %s holds %d messages, and lacks %d", fault, channel.kind, messages, missing)
	}
	q.hadOutage = false
}

func (q *queueTenant) count(channel *queueChannel) (messages, missing int) {
	held, ids := channel.queue.Messages(), map[string]string{}
	for _, m := range held {
		n, err := webhook.ParseNotification(m.Body)
		if err == nil {
			err = webhook.Verify(m.Body, m.Header.Get("X-Webhook-Signature"), channel.Secret, m.Timestamp)
		}
		if earlier, isRepeat := ids[n.Item.TxID]; err != nil || isRepeat && earlier != n.EventID {
			q.t.Fatalf("%s holds a wrong message: %v: %s", channel.kind, err, m.Body)
		}
		ids[n.Item.TxID] = n.EventID
	}
	for k, e := range q.snapshot() {
		if k.path == pathBlock && e.acknowledged && ids[k.subject] == "" {
			missing++
		}
	}
	return len(held), missing
}

// revive does what the tenant would after an outage that outlasted the suite's ten quick attempts.
func (q *queueTenant) revive(channel *queueChannel) {
	path := "/channels/" + channel.ID
	if q.api.Do("GET", path, "").Get("item.status").Str == "disabled" {
		q.api.Do("POST", path+"/actions/enable", "")
	}
	q.api.Do("POST", path+"/actions/replay", "{}")
}
