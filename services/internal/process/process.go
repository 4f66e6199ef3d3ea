// Package process lists the processes that are using an installation.
package process

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/jsapi"
)

// Every process that uses an installation mirrors its catalog, and the mirror's consumer says who it is. So the broker's
// list of consumers is the list of processes: it needs no heartbeat, works on full storage, and includes format 1.
const (
	processKey = "chainbell.process"
	// mirrorLinger is how long the broker keeps a mirror's consumer after its last pull.
	mirrorLinger = time.Minute
)

// FollowCatalog makes the consumer of a mirror, which starts at a sequence. release removes it in the background, and
// is due after an error too.
//
// Each call takes a new name. A cluster may place a consumer on a server that has just died, and the client's ordered
// consumer would ask for that same one for minutes.
func FollowCatalog(ctx context.Context, b *broker.Broker, from uint64) (_ jetstream.Consumer, release func(), _ error) {
	name := rand.Text()
	release = func() {
		// One that can't be deleted expires.
		go func() { _ = b.JS.DeleteConsumer(ctx, broker.StreamCatalog, name) }()
	}
	self, err := json.Marshal(b.Config.Process)
	if err != nil {
		return nil, release, err
	}
	consumer, err := b.JS.CreateConsumer(ctx, broker.StreamCatalog, jetstream.ConsumerConfig{
		Name: name, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, AckPolicy: jetstream.AckNonePolicy,
		InactiveThreshold: mirrorLinger, Replicas: 1, MemoryStorage: true, Metadata: map[string]string{processKey: string(self)},
	})
	return consumer, release, err
}

// List lists the other processes that follow the catalog now. One whose mirror was on a server that has just been
// lost is missing until it has made another, which takes about 10 seconds.
func List(ctx context.Context, b *broker.Broker) ([]broker.Process, error) {
	consumers, err := jsapi.ListConsumers(ctx, b, broker.StreamCatalog)
	if err != nil {
		return nil, fmt.Errorf("list the running processes: %w", err)
	}
	var processes []broker.Process
	for _, info := range consumers {
		cfg := info.Config
		// The server forgets a pull as soon as its connection ends. Other programs' consumers have other settings.
		if info.NumWaiting == 0 || cfg.InactiveThreshold != mirrorLinger || cfg.DeliverPolicy != jetstream.DeliverByStartSequencePolicy {
			continue
		}
		p := broker.Process{ID: info.Name, Format: 1}
		if text, ok := cfg.Metadata[processKey]; ok {
			if err := json.Unmarshal([]byte(text), &p); err != nil {
				continue
			}
		}
		if p.ID != b.Config.Process.ID {
			processes = append(processes, p)
		}
	}
	return processes, nil
}
