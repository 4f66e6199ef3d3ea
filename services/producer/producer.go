// Package producer turns what is published into facts and notifications. Each chain, and the outbound events, is a partition that
// one replica at a time applies in order.
package producer

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// balanceEvery is how soon a new chain, or a replica's coming or going, is noticed.
const balanceEvery = 500 * time.Millisecond

// Config is what the producer needs. The catalog must mirror addresses.
type Config struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	// Each partition recognises its notifications of the last Window, but at most the last WindowSize. Of older ones only
	// the history can tell.
	Window     time.Duration
	WindowSize int
	Logger     *slog.Logger
}

type service struct {
	Config
	id     string
	gauges chainGauges
	// working holds the partitions that this replica has, or is trying to get, by subject.
	working map[string]context.CancelFunc
	running sync.WaitGroup
	// spare counts down the bytes that may be written before the broker's storage is tight.
	spare capacity.Room
}

// Run produces until ctx ends, and finishes the batches in hand.
func Run(ctx context.Context, cfg Config) error {
	s := &service{Config: cfg, id: uuid.NewString(), working: map[string]context.CancelFunc{}}
	defer s.gauges.register()()
	s.Broker.Every(ctx, balanceEvery, "share the chains out", s.balance)
	s.running.Wait()
	s.leave(ctx)
	return nil
}

// balance starts the partitions that fall to this replica and stops the others.
func (s *service) balance(ctx context.Context) error {
	if err := s.watchStorage(ctx); err != nil {
		return err
	}
	replicas, err := s.replicas(ctx)
	if err != nil {
		return err
	}
	// Subjects that name no known chain get a partition too, which sets their messages aside.
	waiting, err := s.Broker.Subjects(ctx, broker.StreamIngest, broker.PrefixIngest+">")
	if err != nil {
		return err
	}
	subjects := append(slices.Collect(maps.Keys(waiting)), broker.SubjectEvents)
	for _, chain := range s.Catalog.Blockchains.All() {
		subjects = append(subjects, broker.PrefixIngestChain+chain.GID)
	}

	mine := map[string]bool{}
	for _, subject := range subjects {
		// Rendezvous hashing: a replica's coming or going moves only its own share.
		owner := slices.MaxFunc(replicas, func(a, b string) int { return strings.Compare(broker.Token(a+subject), broker.Token(b+subject)) })
		mine[subject] = owner == s.id
		if mine[subject] && s.working[subject] == nil {
			partitionCtx, stop := context.WithCancel(ctx)
			s.working[subject] = stop
			s.running.Go(func() { s.work(partitionCtx, subject) })
		}
	}
	for subject, stop := range s.working {
		if !mine[subject] {
			stop()
			delete(s.working, subject)
		}
	}
	return nil
}
