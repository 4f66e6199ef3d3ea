package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// A batch is small enough to be one request, so that a position in a refusal is a position in the batch.
const (
	batchRecords = 1000
	batchBytes   = 1 << 20
	// batchLinger is how long a record from a slow pipe waits for others.
	batchLinger = 200 * time.Millisecond
)

type published struct {
	Transactions int `json:"transactions"`
	Heads        int `json:"heads"`
	Events       int `json:"events"`
}

func (p published) total() int { return p.Transactions + p.Heads + p.Events }

func (p published) String() string {
	parts := []string{
		count(p.Transactions, "transaction", kindTransactions),
		count(p.Heads, "head", kindHeads),
		count(p.Events, "event", kindEvents),
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part[0] == '0' }), ", ")
}

func publishCommand() *cobra.Command {
	var kind string
	kinds := []string{kindTransactions, kindHeads, kindEvents}
	cmd := command(
		"publish FILE",
		"Publish transactions, heads or events from a file of any size; - is standard input",
		cobra.ExactArgs(1),
		func(ctx context.Context, c *call) error {
			if kind != "" && !slices.Contains(kinds, kind) {
				return errors.New("--records must be transactions, heads or events")
			}
			done, err := c.publish(ctx, c.args[0], kind)
			if err != nil {
				return err
			}
			return c.report(done, "Published %s.", done)
		},
		catalog.KeyIngest,
	)
	cmd.ValidArgsFunction = nil
	choice(cmd, &kind, "records", "`kind` of every record: transactions, heads or events; by default each one's shape tells", kinds...)
	return cmd
}

func (c *call) publisher(ctx context.Context) (*ingest.Client, error) {
	key, err := c.key(catalog.KeyIngest)
	if err != nil {
		return nil, err
	}
	// A publisher retries for minutes, which suits a busy API but not a wrong address. Any answer to this will do.
	probe, err := ingest.NewHTTP(c.url(), key, ingest.WithRetryFor(0))
	if err != nil {
		return nil, fmt.Errorf("--api-url: %w", err)
	}
	if _, err := probe.Blockchain(ctx, "eip155:1"); err != nil && status(err) == 0 {
		return nil, err
	}
	return ingest.NewHTTP(c.url(), key, ingest.WithWarnings(func(warning string) { c.note("Warning: %s", warning) }))
}

func (c *call) publish(ctx context.Context, path, kind string) (published, error) {
	publisher, err := c.publisher(ctx)
	if err != nil {
		return published{}, err
	}
	file, err := c.open(ctx, path)
	if err != nil {
		return published{}, err
	}
	defer file.Close()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	records := make(chan fileRecord)
	var readErr error
	go func() {
		defer close(records)
		for r, err := range readRecords(file, kind) {
			readErr = err
			if err != nil {
				return
			}
			select {
			case records <- r:
			case <-ctx.Done():
				readErr = ctx.Err()
				return
			}
		}
	}()
	b := &batcher{publisher: publisher, progress: c.progress()}
	err = b.run(ctx, records)
	if err == nil {
		err = readErr
		if err == nil {
			err = b.flush(ctx)
		}
	}
	switch {
	case err != nil && b.done.total() > 0:
		return b.done, fmt.Errorf("%s: %w\nPublished before that: %s. It is safe to publish the whole file again", file.name, err, b.done)
	case err != nil:
		return b.done, fmt.Errorf("%s: %w", file.name, err)
	case b.done.total() == 0:
		return b.done, fmt.Errorf("%s holds no records", file.name)
	}
	return b.done, nil
}

// batcher publishes records in their order, with neighbours of one kind together.
type batcher struct {
	publisher *ingest.Client
	progress  func(format string, args ...any)
	batch     []fileRecord
	bytes     int
	done      published
}

// run returns nil once records is closed, and leaves the last batch to be flushed.
func (b *batcher) run(ctx context.Context, records <-chan fileRecord) error {
	var linger <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-linger:
			if err := b.flush(ctx); err != nil {
				return err
			}
		case r, more := <-records:
			if !more {
				return nil
			}
			if len(b.batch) > 0 && (r.kind != b.batch[0].kind || len(b.batch) == batchRecords || b.bytes+len(r.raw) > batchBytes) {
				if err := b.flush(ctx); err != nil {
					return err
				}
				if b.done.total() >= batchRecords {
					b.progress("%s so far", b.done)
				}
			}
			if len(b.batch) == 0 {
				linger = time.After(batchLinger)
			}
			b.batch = append(b.batch, r)
			b.bytes += len(r.raw)
		}
	}
}

func (b *batcher) flush(ctx context.Context) error {
	if len(b.batch) == 0 {
		return nil
	}
	records := make([]ingest.Record, len(b.batch))
	for i, r := range b.batch {
		records[i] = r.record()
	}
	if err := b.publisher.Publish(ctx, records...); err != nil {
		return b.locate(err)
	}
	switch b.batch[0].kind {
	case kindTransactions:
		b.done.Transactions += len(records)
	case kindHeads:
		b.done.Heads += len(records)
	case kindEvents:
		b.done.Events += len(records)
	}
	b.batch, b.bytes = b.batch[:0], 0
	return nil
}

// locate turns a refusal's position in the batch, such as [3].item.txid, into a line of the file.
func (b *batcher) locate(err error) error {
	refusal, ok := errors.AsType[*ingest.Error](err)
	if !ok {
		return err
	}
	if len(refusal.Fields) > 0 {
		fault := refusal.Fields[0]
		position, field, _ := strings.Cut(strings.TrimPrefix(fault.Name, "["), "]")
		i, err := strconv.ParseUint(position, 10, 31)
		if err == nil && int(i) < len(b.batch) {
			return fmt.Errorf("line %d: %s", b.batch[i].line, strings.TrimLeft(field+": "+fault.Reason, ".: "))
		}
	}
	return refusal
}
