package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/embedded"
	"github.com/chainbell/chainbell/services/internal/integrity"
	"github.com/chainbell/chainbell/services/internal/migrate"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// ConnectTimeout is how long an operator's command waits for the broker, which may be starting beside it.
const ConnectTimeout = time.Minute

// Store is a connection to an installation's broker, with the catalog.
type Store struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog

	// embedded is set when the broker runs in this process.
	embedded *embedded.Server
	// stamp, which is set with it, gives its directory this release's format.
	stamp func() error
	// isAlone is set when no other service can reach it.
	isAlone bool
	// witness is set with it, and reached is how far the last run's witness saw the streams get.
	witness *datadir.Witness
	reached integrity.Sequences
	closers []func()
	// role is empty for an operator's command.
	role Role
	// waiting, if set, hears why the store can't be opened yet.
	waiting func(error)
}

func (s *Store) onClose(close func()) { s.closers = append(s.closers, close) }

// Close undoes everything, last first.
func (s *Store) Close() {
	for _, close := range slices.Backward(s.closers) {
		close()
	}
}

// Open connects an operator's command to the installation: to --nats-url, or else through the `serve` that has the data
// directory, or else to the directory itself. It refuses an earlier format, since only a service upgrades.
func (c Connection) Open(ctx context.Context, log *slog.Logger) (_ *Store, err error) {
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
	settings := &Settings{Connection: c}
	if c.NATSURL != "" {
		return store, store.open(ctx, settings, false, log)
	}
	if !dir.HasBroker() {
		return nil, fmt.Errorf("%s holds no installation: give its --data-dir, or --nats-url", dir)
	}
	if format, err := dir.Format(); err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	} else if 0 < format && format < broker.Format {
		return nil, migrate.OlderFormatError{Found: broker.Found{Format: format}}
	}
	unlock, err := dir.Lock()
	if err == nil {
		store.onClose(unlock)
		return store, store.open(ctx, settings, false, log)
	}
	running, readErr := dir.Running()
	if !errors.Is(err, datadir.ErrInUse) || readErr != nil || running.BrokerSocket == "" {
		return nil, err
	}
	box, err := c.box()
	if err != nil {
		return nil, err
	}
	return store, store.connect(ctx, socket(running.BrokerSocket).config(log), catalog.Config{Box: box, Logger: log})
}

// socket leads to another process's embedded broker.
type socket string

func (s socket) InProcessConn() (net.Conn, error) { return net.Dial("unix", string(s)) }

func (s socket) config(log *slog.Logger) broker.Config {
	return broker.Config{Options: []nats.Option{nats.InProcessServer(s)}, Logger: log}
}

func (c Connection) box() (*secret.Box, error) {
	key := c.EncryptionKey
	if key == "" {
		var err error
		key, err = datadir.Dir(c.DataDir).EncryptionKey()
		if err != nil {
			return nil, err
		}
	}
	box, err := secret.NewBox(key)
	if err != nil {
		return nil, fmt.Errorf("--encryption-key %w", err)
	}
	return box, nil
}

// open connects to the external broker, or starts the embedded one in a data directory that the caller has locked.
func (s *Store) open(ctx context.Context, settings *Settings, withAddresses bool, log *slog.Logger) error {
	box, err := settings.box()
	if err != nil {
		return err
	}
	if settings.NATSURL == "" {
		if err := s.auditDirectory(settings, log); err != nil {
			return err
		}
	}
	cfg, err := s.startBroker(settings, log)
	if err != nil {
		return err
	}
	catalogCfg := catalog.Config{Box: box, WithAddresses: withAddresses, Logger: log}
	if s.witness != nil {
		cfg.Acknowledged, catalogCfg.Revoked = s.witness.Acknowledged, s.witness.Revoke
	}
	cfg.AcceptLoss = settings.AcceptDataLoss
	s.isAlone = s.embedded != nil && !settings.NATSListen.IsValid()
	if err := s.connect(ctx, cfg, catalogCfg); err != nil || s.witness == nil {
		return err
	}
	return errors.Join(s.witness.Started(), s.Catalog.Revoke(ctx, s.witness.Revoked))
}

func (s *Settings) brokerConfig(log *slog.Logger) (broker.Config, error) {
	options, err := s.natsOptions()
	return broker.Config{URL: s.NATSURL, Options: options, Replicas: s.Replicas, MaxStorage: s.MaxStorage, Logger: log}, err
}

// startBroker starts the embedded broker, unless there is an external one, and says how to reach it.
func (s *Store) startBroker(settings *Settings, log *slog.Logger) (_ broker.Config, err error) {
	if settings.NATSURL != "" {
		return settings.brokerConfig(log)
	}
	s.embedded, err = embedded.Start(embedded.Config{
		Dir: datadir.Dir(settings.DataDir).Broker(), SyncInterval: settings.SyncInterval,
		Listen: settings.NATSListen, MaxStorage: settings.MaxStorage, Logger: log,
	})
	if err != nil {
		return broker.Config{}, err
	}
	s.onClose(s.embedded.Stop)
	return s.embedded.BrokerConfig(), nil
}

func (s *Store) connect(ctx context.Context, brokerCfg broker.Config, catalogCfg catalog.Config) (err error) {
	host, _ := os.Hostname() // It only helps people to find the process.
	brokerCfg.Process = broker.Process{Role: string(s.role), Host: host, Keys: catalogCfg.Box.Fingerprints()}
	if s.role == "" {
		s.Broker, err = migrate.OpenCurrent(ctx, brokerCfg)
	} else {
		s.Broker, err = migrate.Open(ctx, migrate.Config{
			Broker: brokerCfg, Box: catalogCfg.Box, IsAlone: s.isAlone, Waiting: s.waiting, BeforeUpgrade: s.stamp,
		})
	}
	if err != nil {
		return err
	}
	s.onClose(s.Broker.Close)
	catalogCfg.Broker = s.Broker
	s.Catalog, err = catalog.Open(ctx, catalogCfg)
	if err != nil {
		return err
	}
	s.onClose(s.Catalog.Close)
	return s.Broker.Retry(ctx, "check the streams for losses", func() error { return s.verifyStreams(broker.HideDeadline(ctx)) })
}
