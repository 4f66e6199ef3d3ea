package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/internal/record"
)

// A flood is floodPublishers sending batches of floodBatch records that nobody tracks, as fast as they are accepted.
const floodPublishers, floodBatch = 4, 1000

// readFlood makes one request's body from a file of records, which it moves to the bench's chain.
func readFlood(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--flood: %w", err)
	}
	records, err := record.Split(data)
	if err != nil || len(records) == 0 {
		return nil, fmt.Errorf("--flood must hold transactions, as ingest takes them: %w", err)
	}
	var body []byte
	for i := range floodBatch {
		tx, err := record.ParseTransaction(records[i%len(records)])
		if err != nil {
			return nil, fmt.Errorf("--flood: record %d: %w", i, err)
		}
		body = append(append(body, bytes.ReplaceAll(tx.Raw, []byte(`"`+tx.ChainGID), []byte(`"`+chainGID))...), '\n')
	}
	return body, nil
}

// flood publishes until published is closed, and returns how many records were accepted.
func (b *bench) flood(ctx context.Context, published <-chan struct{}) (int64, error) {
	var accepted atomic.Int64
	over := errors.New("over")
	err := each(ctx, floodPublishers, 1<<30, func(context.Context, int, *[]byte) error {
		select {
		case <-published:
			return over
		default:
		}
		// The others' requests must not be cut off when this one finds the flood over.
		err := b.system.publish(ctx, 0, b.floodBody)
		accepted.Add(floodBatch)
		return err
	})
	if errors.Is(err, over) {
		err = nil
	}
	return accepted.Load(), err
}

// beside starts the flood and the neighbour for a run. Its result waits for both, once the run's deliveries have come.
func (b *bench) beside(ctx context.Context, r *runReport) (wait func() error) {
	over := make(chan struct{})
	began := time.Now()
	errs := make(chan error, 2)
	go func() { errs <- b.step(ctx, neighbours[b.neighbour].during) }()
	go func() {
		if b.floodBody == nil {
			errs <- nil
			return
		}
		accepted, err := b.flood(ctx, over)
		if err == nil {
			// A delivery behind the flood shows that all of it has been applied.
			_, err = b.deliver(ctx, "the end of the flood", pace{count: 1, batch: 1}, nil)
		}
		r.FloodPerSecond = float64(accepted) / time.Since(began).Seconds()
		errs <- err
	}()
	return func() error {
		close(over)
		return errors.Join(<-errs, <-errs)
	}
}
