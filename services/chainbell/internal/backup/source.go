package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/integrity"
	"github.com/chainbell/chainbell/services/internal/layout"
	"github.com/chainbell/chainbell/services/internal/migrate"
)

// source is an installation that is open for a backup. The settings' data directory may be a copy of shownDir.
type source struct {
	config.Settings
	*installation.Store
	shownDir string
	format   int
	// key is the fingerprint of the key that seals.
	key string
}

// openSource opens an installation of any format, and changes nothing that its own release would notice.
func openSource(ctx context.Context, s *config.Settings, log *slog.Logger) (*source, error) {
	ctx, cancel := context.WithTimeout(ctx, installation.ConnectTimeout)
	defer cancel()
	src := &source{Settings: *s, shownDir: s.DataDir, format: broker.Format}
	store, err := installation.Open(ctx, s.Connection, log)
	if err == nil {
		src.Store = store
		src.key = store.Catalog.Box.Fingerprints()[0]
		return src, nil
	}
	older, isOlder := errors.AsType[migrate.OlderFormatError](err)
	if !isOlder || older.IsUpgrading {
		return nil, err
	}
	src.Store = &installation.Store{}
	if err := src.attach(ctx, log); err != nil {
		src.Close()
		return nil, err
	}
	return src, nil
}

// attach reaches a broker of an earlier format, and checks it as a start would.
func (s *source) attach(ctx context.Context, log *slog.Logger) error {
	box, err := s.Box()
	if err != nil {
		return err
	}
	s.key = box.Fingerprints()[0]
	cfg, err := s.reach(log)
	if err != nil {
		return err
	}
	// Copying a directory may have used up the time for connecting.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), installation.ConnectTimeout)
	defer cancel()
	s.Broker, err = broker.Dial(ctx, cfg)
	if err != nil {
		return err
	}
	s.OnClose(s.Broker.Close)
	found, err := layout.Attach(ctx, s.Broker)
	if err != nil || found.Format == 0 {
		return cmp.Or(err, errors.New("the broker holds no installation"))
	}
	s.format = found.Format
	if _, err := catalog.CheckKeys(ctx, s.Broker.Bucket(broker.BucketCatalog), box); err != nil {
		return err
	}
	return integrity.CheckWhole(ctx, s.Broker)
}

// reach finds the external broker, or that of a running serve. A stopped one is started on a copy of its directory,
// since starting changes files.
func (s *source) reach(log *slog.Logger) (broker.Config, error) {
	if s.NATSURL != "" {
		return s.BrokerConfig(log)
	}
	dir := datadir.Dir(s.DataDir)
	unlock, err := dir.Lock()
	if err != nil {
		running, _ := dir.Running() // Without it the lock's error stands.
		if !errors.Is(err, datadir.ErrInUse) || running.BrokerSocket == "" {
			return broker.Config{}, err
		}
		return installation.Socket(running.BrokerSocket).BrokerConfig(log), nil
	}
	s.OnClose(unlock)
	audit, err := dir.Audit()
	if err != nil {
		return broker.Config{}, fmt.Errorf("--data-dir: %w", err)
	}
	if len(audit.Losses) > 0 {
		return broker.Config{}, layout.Loss(audit.Losses...)
	}
	if err := s.moveToCopy(); err != nil {
		return broker.Config{}, fmt.Errorf("copy %s, for which TMPDIR may name a place with room: %w", dir, err)
	}
	return s.StartBroker(&s.Settings, log)
}

func (s *source) moveToCopy() error {
	path, err := os.MkdirTemp("", "chainbell-backup-")
	if err != nil {
		return err
	}
	s.OnClose(func() { _ = os.RemoveAll(path) })
	if err := datadir.Dir(s.DataDir).CopyTo(datadir.Dir(path)); err != nil {
		return err
	}
	s.DataDir = path
	audit, err := datadir.Dir(path).Audit()
	if err != nil {
		return err
	}
	return audit.Repair()
}
