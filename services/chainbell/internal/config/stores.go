package config

import (
	"fmt"
	"log/slog"

	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// Box holds --encryption-key, or else the data directory's key.
func (c Connection) Box() (*secret.Box, error) {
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

// BrokerConfig says how to reach --nats-url.
func (s *Settings) BrokerConfig(log *slog.Logger) (broker.Config, error) {
	options, err := s.natsOptions()
	return broker.Config{URL: s.NATSURL, Options: options, Replicas: s.Replicas, MaxStorage: s.MaxStorage, Logger: log}, err
}

// HistoryURL is --database-url, or else the data directory's SQLite.
func (s *Settings) HistoryURL() string {
	if s.DatabaseURL != "" {
		return s.DatabaseURL
	}
	return datadir.Dir(s.DataDir).DatabaseURL()
}
