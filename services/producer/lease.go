package producer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const replicaKey = "producer."

var errLeaseLost = errors.New("the partition's lease ran out")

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

// lease keeps other replicas off a partition. Should two overlap all the same, the journal's compare-and-set stops one.
type lease struct {
	bucket   jetstream.KeyValue
	key      string
	holder   string
	revision uint64
	// inDoubt is set after a renewal with no answer, which may have been stored all the same.
	inDoubt bool
	// until is by this process's clock, and errs on the early side.
	until atomic.Pointer[time.Time]
}

// acquire waits for the lease.
func (s *service) acquire(ctx context.Context, subject string) (*lease, error) {
	l := &lease{bucket: s.Broker.Bucket(broker.BucketLeases), key: "partition." + broker.Token(subject), holder: s.id}
	for {
		err := l.extend(func() (uint64, error) { return l.bucket.Create(ctx, l.key, []byte(l.holder)) })
		if !broker.IsConflict(err) {
			return l, err
		}
		if !broker.Sleep(ctx, balanceEvery/2) {
			return nil, ctx.Err()
		}
	}
}

func (l *lease) extend(write func() (uint64, error)) error {
	until := time.Now().Add(broker.LeaseTTL)
	revision, err := write()
	if err != nil {
		return fmt.Errorf("write a lease: %w", err)
	}
	l.revision = revision
	l.until.Store(&until)
	return nil
}

func (l *lease) renew(ctx context.Context) error {
	if l.inDoubt {
		if entry, err := l.bucket.Get(ctx, l.key); err == nil && string(entry.Value()) == l.holder {
			l.revision = entry.Revision()
		}
	}
	err := l.extend(func() (uint64, error) { return l.bucket.Update(ctx, l.key, []byte(l.holder), l.revision) })
	l.inDoubt = err != nil
	return err
}

func (l *lease) isValid() bool { return time.Now().Before(*l.until.Load()) }

// keep renews the lease until ctx ends, and then gives it up. It calls lost if the lease goes first.
func (l *lease) keep(ctx context.Context, lost func()) {
	// A write cut short might still be stored, and the lease could then not be given up.
	write := func(do func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), broker.LeaseTTL/3)
		defer cancel()
		return do(ctx)
	}
	for began := time.Now(); broker.Sleep(ctx, broker.LeaseTTL/4-time.Since(began)); {
		began = time.Now()
		if err := write(l.renew); broker.IsConflict(err) || !l.isValid() {
			lost()
			return
		}
	}
	// If this fails, the lease expires.
	_ = write(func(ctx context.Context) error {
		return l.bucket.Delete(ctx, l.key, jetstream.LastRevision(l.revision))
	})
}
