package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Every process that uses an installation mirrors its catalog, and the mirror's consumer says who it is. So the broker's
// list of consumers is the list of processes: it needs no heartbeat, works on full storage, and includes format 1.
const (
	processKey = "chainbell.process"
	// mirrorLinger is how long the broker keeps a mirror's consumer after its last pull.
	mirrorLinger = time.Minute
)

// Process is a service or an operator's command. Of one of format 1, only the format is known.
type Process struct {
	ID     string `json:"id"`
	Format int    `json:"format"`
	// Role is the service's command, or empty for an operator's.
	Role string `json:"role,omitempty"`
	Host string `json:"host,omitempty"`
	// Keys are the fingerprints of its encryption keys. The first seals.
	Keys []string `json:"keys,omitempty"`
}

func (p Process) String() string {
	switch {
	case p.Host == "":
		return fmt.Sprintf("a process of format %d", p.Format)
	case p.Role == "":
		return "a command on " + p.Host
	}
	return p.Role + " on " + p.Host
}

// Self is the process that has this connection.
func (b *Broker) Self() Process { return b.cfg.Process }

// Logger is the process's.
func (b *Broker) Logger() *slog.Logger { return b.log }

// FollowCatalog makes the consumer of a mirror, which starts at a sequence.
func (b *Broker) FollowCatalog(ctx context.Context, from uint64) (jetstream.Consumer, error) {
	self, err := json.Marshal(b.Self())
	if err != nil {
		return nil, err
	}
	return b.JS.OrderedConsumer(ctx, streamCatalog, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, InactiveThreshold: mirrorLinger,
		Metadata: map[string]string{processKey: string(self)},
	})
}

// Processes lists the other processes that follow the catalog now. One whose mirror was on a server that has just been
// lost is missing until it has made another, which takes about 10 seconds.
func (b *Broker) Processes(ctx context.Context) ([]Process, error) {
	listed, err := b.list(ctx, "CONSUMER.LIST."+streamCatalog)
	if err != nil {
		return nil, fmt.Errorf("list the running processes: %w", err)
	}
	var processes []Process
	for _, info := range listed.Consumers {
		cfg := info.Config
		// The server forgets a pull as soon as its connection ends. Other programs' consumers have other settings.
		if info.NumWaiting == 0 || cfg.InactiveThreshold != mirrorLinger || cfg.DeliverPolicy != jetstream.DeliverByStartSequencePolicy {
			continue
		}
		p := Process{ID: info.Name, Format: 1}
		if text, ok := cfg.Metadata[processKey]; ok {
			if err := json.Unmarshal([]byte(text), &p); err != nil {
				continue
			}
		}
		if p.ID != b.Self().ID {
			processes = append(processes, p)
		}
	}
	return processes, nil
}
