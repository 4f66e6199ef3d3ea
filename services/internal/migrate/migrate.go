// Package migrate opens what an earlier release stored in the broker, and keeps two formats from running together: a
// replica rewrites what it reads, so an older one would drop the fields that it doesn't know.
//
// Only a starting service upgrades, and it needs no database for that. The history's schema migrates when it is opened,
// which callers do only after Open has returned.
package migrate

import (
	"context"
	"errors"
	"fmt"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
	"github.com/chainbell/chainbell/services/internal/layout"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// Config is how a service reaches the broker.
type Config struct {
	Broker broker.Config
	Box    *secret.Box
	// IsAlone says that no other process can reach the broker, so that there is nobody to wait for.
	IsAlone bool
	// Waiting, if set, hears why the broker can't be used yet.
	Waiting func(reason error)
	// BeforeUpgrade, if set, is called once the checks have passed, before the first change.
	BeforeUpgrade func() error
}

func (c Config) say(reason error) {
	c.Broker.Logger.Warn(reason.Error())
	if c.Waiting != nil {
		c.Waiting(reason)
	}
}

// Open connects a service, waits until no process of an older format is running, and brings the broker to this format.
func Open(ctx context.Context, cfg Config) (*broker.Broker, error) {
	return open(ctx, cfg.Broker, func(ctx context.Context, b *broker.Broker, found layout.Found) error {
		// Nothing is changed while they run, so the upgrade can still be called off.
		if err := awaitOlder(ctx, cfg, b, found.Format < broker.Format); err != nil || found.Format == broker.Format {
			return err
		}
		return upgradeOrWait(ctx, cfg, b)
	})
}

// OpenCurrent connects an operator's command. It returns an OlderFormatError where Open would upgrade.
func OpenCurrent(ctx context.Context, cfg broker.Config) (*broker.Broker, error) {
	return open(ctx, cfg, func(_ context.Context, _ *broker.Broker, found layout.Found) error {
		if found.Format < broker.Format {
			return OlderFormatError{found}
		}
		return nil
	})
}

// OlderFormatError is the refusal of a command to work on what an earlier release stored.
type OlderFormatError struct{ layout.Found }

func (e OlderFormatError) Error() string {
	if e.IsUpgrading {
		return fmt.Sprintf("the upgrade from format %d is under way or was cut short: let a service of this release finish it", e.Format)
	}
	return fmt.Sprintf("the installation has format %d, and this command works on format %d: "+
		"use the earlier release's command, or back up and start this release's services, which upgrade it", e.Format, broker.Format)
}

// open calls prepare if there is an installation, before it sets the broker up.
func open(
	ctx context.Context,
	cfg broker.Config,
	prepare func(context.Context, *broker.Broker, layout.Found) error,
) (*broker.Broker, error) {
	b, err := broker.Dial(ctx, cfg)
	if err != nil {
		return nil, err
	}
	ctx = broker.HideDeadline(ctx)
	var found layout.Found
	err = b.Retry(ctx, "read the stored format", func() (err error) {
		found.Format, err = layout.StoredFormat(ctx, b)
		if err == nil && 0 < found.Format && found.Format < broker.Format {
			found, err = layout.Attach(ctx, b)
		}
		return err
	})
	if err == nil && found.Format > 0 {
		err = prepare(ctx, b, found)
	}
	if err == nil {
		err = layout.SetUp(ctx, b)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	// Work flows without it, and services try again.
	if err := capacity.MeasureLimit(ctx, b); err != nil {
		b.Config.Logger.Warn("the broker's storage limit is not known", "error", err)
	}
	return b, nil
}

// upgradeOrWait returns once this process or another has upgraded the broker.
func upgradeOrWait(ctx context.Context, cfg Config, b *broker.Broker) error {
	for hasSaid := false; ; hasSaid = true {
		var isLocked bool
		err := b.Retry(ctx, "upgrade the broker", func() error {
			err := tryUpgrade(ctx, cfg, b)
			isLocked = errors.Is(err, errLocked)
			if isLocked {
				return nil
			}
			if err != nil && cfg.Waiting != nil {
				cfg.Waiting(fmt.Errorf("upgrading the broker: %w", err))
			}
			return err
		})
		if err != nil || !isLocked {
			return err
		}
		if !hasSaid {
			cfg.say(errLocked)
		}
		if !broker.Sleep(ctx, lookEvery) {
			return ctx.Err()
		}
	}
}

func tryUpgrade(ctx context.Context, cfg Config, b *broker.Broker) error {
	format, err := layout.StoredFormat(ctx, b)
	if err != nil || format == broker.Format {
		return err
	}
	if !cfg.IsAlone {
		release, err := lockUpgrade(ctx, b)
		if err != nil {
			return err
		}
		defer release()
	}
	return upgrade(ctx, cfg, b)
}

// Check returns a permanent error if this process must stop because another format is in use. An older process can be
// back without a restart, after a pause or a partition, and knows no better; then the newer one restarts, and waits.
func Check(ctx context.Context, b *broker.Broker, running []broker.Process) error {
	if _, err := layout.StoredFormat(ctx, b); err != nil {
		return err
	}
	older := olderAmong(running)
	if len(older) > 0 {
		return broker.Permanent(fmt.Errorf("%s is running, and formats never run together: stop it", older[0]))
	}
	return nil
}
