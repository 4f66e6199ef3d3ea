package producer

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const replicaKey = "producer."

// replicas says that this replica is alive, and lists all that have said so lately.
func (s *service) replicas(ctx context.Context) ([]string, error) {
	if _, err := s.Broker.Append(ctx, broker.Message{Subject: broker.BucketPrefix(broker.BucketLeases) + replicaKey + s.id}); err != nil {
		return nil, err
	}
	prefix := broker.BucketPrefix(broker.BucketLeases) + replicaKey
	subjects, err := s.Broker.Subjects(ctx, broker.BucketStream(broker.BucketLeases), prefix+"*")
	ids := []string{s.id}
	for subject := range subjects {
		ids = append(ids, strings.TrimPrefix(subject, prefix))
	}
	return ids, err
}

// leave lets the others take over now. If it fails, they do once the entry has expired.
func (s *service) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	subject := broker.BucketPrefix(broker.BucketLeases) + replicaKey + s.id
	_ = s.Broker.Stream(broker.BucketStream(broker.BucketLeases)).Purge(ctx, jetstream.WithPurgeSubject(subject))
}
