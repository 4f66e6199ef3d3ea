package broker_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
)

func TestAFeedEndsWhenItsConsumerWasDeletedBetweenPulls(t *testing.T) {
	t.Parallel()
	b, queue := brokertest.New(t), broker.QueueFailures
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	consumer, err := b.JS.Consumer(ctx, queue.Stream, queue.Name)
	if err := errors.Join(err, b.JS.DeleteConsumer(ctx, queue.Stream, queue.Name)); err != nil {
		t.Fatal(err)
	}
	feed, err := broker.NewFeed(consumer, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer feed.Stop()
	if _, err := feed.Next(ctx); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		t.Errorf("Next() = %v, want that the consumer is gone", err)
	}
}
