package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/layout"
)

const (
	// silentAfter is several of the heartbeats that a stream's leader sends each second.
	silentAfter = 5 * time.Second
	// NoServer stands for the server of a replica that has been placed on none.
	NoServer = "none"
)

// MissingReplicas counts, by server, the streams whose replica there doesn't answer. It is empty if all do.
func MissingReplicas(ctx context.Context, b *broker.Broker) (map[string]int, error) {
	if b.Conn.ConnectedClusterName() == "" {
		return nil, nil
	}
	missing := map[string]int{}
	for _, name := range layout.Streams(b.Stores.Format) {
		stream, err := b.LeaderStream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read the replicas of %s: %w", name, err)
		}
		info := stream.CachedInfo()
		if info.Cluster == nil {
			continue
		}
		for _, follower := range info.Cluster.Replicas {
			if isSilent(follower) {
				missing[follower.Name]++
			}
		}
		if 1+len(info.Cluster.Replicas) < info.Config.Replicas {
			missing[NoServer]++
		}
	}
	return missing, nil
}

// isSilent doesn't go by Offline alone, which a cluster sets only minutes after a crash.
func isSilent(follower *jetstream.PeerInfo) bool {
	isUnheardOf := follower.Active == 0 && !follower.Current
	return follower.Offline || isUnheardOf || follower.Active > silentAfter
}
