// Package installation opens an installation's broker and catalog, for a service or for an operator's command.
package installation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/embedded"
	"github.com/chainbell/chainbell/services/internal/integrity"
	"github.com/chainbell/chainbell/services/internal/layout"
	"github.com/chainbell/chainbell/services/internal/migrate"
)

// ConnectTimeout is how long an operator's command waits for the broker, which may be starting beside it.
const ConnectTimeout = time.Minute

// Store is a connection to an installation's broker, with the catalog.
type Store struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog

	// Embedded is set when the broker runs in this process.
	Embedded *embedded.Server
	// stamp, which is set with it, gives its directory this release's format.
	stamp func() error
	// isAlone is set when no other service can reach it.
	isAlone bool
	// Witness is set with Embedded, and reached is how far the last run's witness saw the streams get.
	Witness *datadir.Witness
	reached integrity.Sequences
	closers []func()
	// Role is empty for an operator's command.
	Role config.Role
	// Waiting, if set, hears why the store can't be opened yet.
	Waiting func(error)
}

// OnClose adds a step to Close.
func (s *Store) OnClose(close func()) { s.closers = append(s.closers, close) }

// Close undoes everything, last first.
func (s *Store) Close() {
	for _, close := range slices.Backward(s.closers) {
		close()
	}
}

// Open connects an operator's command to the installation: to --nats-url, or else through the `serve` that has the data
// directory, or else to the directory itself. It refuses an earlier format, since only a service upgrades.
func Open(ctx context.Context, c config.Connection, log *slog.Logger) (_ *Store, err error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	store := &Store{}
	dir := datadir.Dir(c.DataDir)
	defer func() {
		if err != nil {
			store.Close()
		}
	}()
	settings := &config.Settings{Connection: c}
	if c.NATSURL != "" {
		return store, store.Start(ctx, settings, false, log)
	}
	if !dir.HasBroker() {
		return nil, fmt.Errorf("%s holds no installation: give its --data-dir, or --nats-url", dir)
	}
	format, err := dir.Format()
	if err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	}
	if 0 < format && format < broker.Format {
		return nil, migrate.OlderFormatError{Found: layout.Found{Format: format}}
	}
	unlock, err := dir.Lock()
	if err == nil {
		store.OnClose(unlock)
		return store, store.Start(ctx, settings, false, log)
	}
	running, readErr := dir.Running()
	if !errors.Is(err, datadir.ErrInUse) || readErr != nil || running.BrokerSocket == "" {
		return nil, err
	}
	box, err := c.Box()
	if err != nil {
		return nil, err
	}
	return store, store.connect(ctx, Socket(running.BrokerSocket).BrokerConfig(log), catalog.Config{Box: box, Logger: log})
}

// Start connects to the external broker, or starts the embedded one in a data directory that the caller has locked.
func (s *Store) Start(ctx context.Context, settings *config.Settings, withAddresses bool, log *slog.Logger) error {
	box, err := settings.Box()
	if err != nil {
		return err
	}
	if settings.NATSURL == "" {
		if err := s.auditDirectory(settings, log); err != nil {
			return err
		}
	}
	cfg, err := s.StartBroker(settings, log)
	if err != nil {
		return err
	}
	catalogCfg := catalog.Config{Box: box, WithAddresses: withAddresses, Logger: log}
	if s.Witness != nil {
		cfg.Acknowledged, catalogCfg.Revoked = s.Witness.Acknowledged, s.Witness.Revoke
	}
	cfg.AcceptLoss = settings.AcceptDataLoss
	s.isAlone = s.Embedded != nil && !settings.NATSListen.IsValid()
	if err := s.connect(ctx, cfg, catalogCfg); err != nil || s.Witness == nil {
		return err
	}
	return errors.Join(s.Witness.Started(), s.Catalog.Revoke(ctx, s.Witness.Revoked))
}

// StartBroker starts the embedded broker, unless there is an external one, and says how to reach it.
func (s *Store) StartBroker(settings *config.Settings, log *slog.Logger) (_ broker.Config, err error) {
	if settings.NATSURL != "" {
		return settings.BrokerConfig(log)
	}
	s.Embedded, err = embedded.Start(embedded.Config{
		Dir: datadir.Dir(settings.DataDir).Broker(), SyncInterval: settings.SyncInterval,
		Listen: settings.NATSListen, MaxStorage: settings.MaxStorage, Logger: log,
	})
	if err != nil {
		return broker.Config{}, err
	}
	s.OnClose(s.Embedded.Stop)
	return s.Embedded.BrokerConfig(), nil
}

func (s *Store) connect(ctx context.Context, brokerCfg broker.Config, catalogCfg catalog.Config) (err error) {
	host, _ := os.Hostname() // It only helps people to find the process.
	brokerCfg.Process = broker.Process{Role: string(s.Role), Host: host, Keys: catalogCfg.Box.Fingerprints()}
	if s.Role == "" {
		s.Broker, err = migrate.OpenCurrent(ctx, brokerCfg)
	} else {
		s.Broker, err = migrate.Open(ctx, migrate.Config{
			Broker: brokerCfg, Box: catalogCfg.Box, IsAlone: s.isAlone, Waiting: s.Waiting, BeforeUpgrade: s.stamp,
		})
	}
	if err != nil {
		return err
	}
	s.OnClose(s.Broker.Close)
	catalogCfg.Broker = s.Broker
	s.Catalog, err = catalog.Open(ctx, catalogCfg)
	if err != nil {
		return err
	}
	s.OnClose(s.Catalog.Close)
	return s.Broker.Retry(ctx, "check the streams for losses", func() error { return s.verifyStreams(broker.HideDeadline(ctx)) })
}
