package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/process"
	"github.com/chainbell/chainbell/services/internal/secret"
)

const (
	// keyCheck holds the digest key, sealed at the first start and opened at every later one.
	keyCheck = "installation.key-check"
	// keysInUse holds the fingerprints of the keys that something may be sealed with, besides the one of keyCheck.
	keysInUse = "installation.keys-in-use"
)

// CheckKeys refuses a box that can't open all that the installation has sealed, and otherwise returns it with the
// installation's digest key. It changes nothing, and gives ErrNotFound before the first start.
func CheckKeys(ctx context.Context, bucket jetstream.KeyValue, box *secret.Box) (*secret.Box, error) {
	entry, err := bucket.Get(ctx, keyCheck)
	if isAbsent(err) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	const remedy = "list the earlier key too, until `chainbell reseal` has finished"
	box, err = box.WithDigestKey(keyCheck, entry.Value())
	if err != nil {
		return nil, broker.Permanent(
			errors.New(
				"--encryption-key is not the key that this installation's secrets are encrypted with; if you are changing it, " + remedy,
			),
		)
	}
	inUse, _, err := readKeysInUse(ctx, bucket)
	for _, name := range inUse {
		if !slices.Contains(box.Fingerprints(), name) {
			return nil, broker.Permanent(
				fmt.Errorf("--encryption-key lacks a key (fingerprint %s) that some secrets are encrypted with: %s", name, remedy),
			)
		}
	}
	return box, err
}

func readKeysInUse(ctx context.Context, bucket jetstream.KeyValue) (names []string, revision uint64, err error) {
	entry, err := bucket.Get(ctx, keysInUse)
	if isAbsent(err) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read the catalog: %w", err)
	}
	return strings.Fields(string(entry.Value())), entry.Revision(), nil
}

func (c *Catalog) checkKeys(ctx context.Context) error {
	box, err := CheckKeys(ctx, c.bucket(), c.Box)
	if errors.Is(err, ErrNotFound) {
		_, err = c.bucket().Create(ctx, keyCheck, c.Box.SealDigestKey(keyCheck))
		return err
	}
	if err == nil {
		c.Box = box
	}
	return err
}

// DeclareKey records the box's first key as in use. A process calls it before it seals anything, so that none can
// later start without that key.
func (c *Catalog) DeclareKey(ctx context.Context) error {
	first := c.Box.Fingerprints()[0]
	return c.broker.Retry(ctx, "declare the encryption key", func() error {
		inUse, revision, err := readKeysInUse(ctx, c.bucket())
		if err != nil || slices.Contains(inUse, first) {
			return err
		}
		_, err = c.bucket().Update(ctx, keysInUse, []byte(strings.Join(append(inUse, first), " ")), revision)
		return err
	})
}

// Reseal moves everything sealed to the box's first key, and counts what it moved. Each value moves by compare-and-set,
// so services may run meanwhile, and it may be cut short and run again. The other keys are needed until it has returned.
func (c *Catalog) Reseal(ctx context.Context) (int64, error) {
	if err := c.checkSealers(ctx); err != nil {
		return 0, err
	}
	if err := c.DeclareKey(ctx); err != nil {
		return 0, err
	}
	var moved atomic.Int64
	// A pass that finds nothing to move also covers a process that came and went with an old key during the one before.
	for before := int64(-1); moved.Load() != before; {
		before = moved.Load()
		if err := errors.Join(c.resealChannels(ctx, &moved), c.resealAnswers(ctx, &moved), c.checkSealers(ctx)); err != nil {
			return moved.Load(), err
		}
	}
	return moved.Load(), c.write(ctx, []broker.Message{
		{Subject: subject(keyCheck), Data: c.Box.SealDigestKey(keyCheck)},
		{Subject: subject(keysInUse), Data: []byte(c.Box.Fingerprints()[0])},
	})
}

// checkSealers refuses while a service would go on sealing with another key, or couldn't open what is moved.
func (c *Catalog) checkSealers(ctx context.Context) error {
	processes, err := process.List(ctx, c.broker)
	var behind []string
	for _, p := range processes {
		if p.Role != "" && (len(p.Keys) == 0 || p.Keys[0] != c.Box.Fingerprints()[0]) {
			behind = append(behind, p.String())
		}
	}
	if len(behind) > 0 {
		return fmt.Errorf(
			"these run with another key first in --encryption-key; restart them with this command's list: %s",
			strings.Join(behind, ", "),
		)
	}
	return err
}

// resealAtOnce hides the broker's round trips without crowding the services out.
const resealAtOnce = 16

func (c *Catalog) resealChannels(ctx context.Context, moved *atomic.Int64) error {
	if err := c.Sync(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(resealAtOnce)
	for _, channel := range c.Channels.All() {
		sealed, err := c.Box.Reseal(channel.ID, channel.Destination)
		if len(channel.Destination) == 0 || sealed == nil && err == nil {
			continue
		}
		group.Go(func() error {
			_, err := c.Channels.Update(ctx, channel.ID, func(stored *Channel) error {
				if len(stored.Destination) == 0 {
					return ErrUnchanged
				}
				sealed, err := c.Box.Reseal(stored.ID, stored.Destination)
				if err == nil && sealed == nil {
					return ErrUnchanged
				}
				stored.Destination = sealed
				return err
			})
			moved.Add(1)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return fmt.Errorf("channel %s: %w", channel.ID, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// resealAnswers moves the stored answers to idempotent requests, each of which is sealed whole for its key.
func (c *Catalog) resealAnswers(ctx context.Context, moved *atomic.Int64) error {
	prefix := broker.BucketPrefix(broker.BucketIdempotency)
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(resealAtOnce)
	err := c.broker.Replay(working, broker.BucketStream(broker.BucketIdempotency), prefix+">", func(m *jetstream.RawStreamMsg) error {
		if len(m.Data) == 0 {
			return nil
		}
		key := strings.TrimPrefix(m.Subject, prefix)
		sealed, err := c.Box.Reseal(key, m.Data)
		if sealed != nil {
			group.Go(func() error {
				moved.Add(1)
				// Whoever came between has sealed it with the first key.
				if _, err := c.broker.Bucket(broker.BucketIdempotency).Update(working, key, sealed, m.Sequence); !broker.IsConflict(err) {
					return err
				}
				return nil
			})
		}
		return err
	})
	return errors.Join(group.Wait(), err)
}
