// Package process lists the processes that are using an installation.
package process

import (
	"context"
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

// FollowCatalog makes the consumer of a mirror, which starts at a sequence.
func FollowCatalog(ctx context.Context, b *broker.Broker, from uint64) (jetstream.Consumer, error) {
	self, err := json.Marshal(b.Config.Process)
	if err != nil {
		return nil, err
	}
	return b.JS.OrderedConsumer(ctx, broker.StreamCatalog, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, InactiveThreshold: mirrorLinger,
		Metadata: map[string]string{processKey: string(self)},
	})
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
