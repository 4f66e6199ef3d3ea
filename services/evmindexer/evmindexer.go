// Package evmindexer follows an EVM chain by JSON-RPC and publishes it to Chainbell. It is [indexer] for one EVM node.
package evmindexer

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/chainbell/chainbell/services/indexer"
)

// DefaultPollInterval is the default of [Config.PollInterval].
const DefaultPollInterval = indexer.DefaultPollInterval

// Config sets up an [Indexer]. Its fields mean what those of [indexer.Config] do.
type Config struct {
	RPCURL       string
	APIURL       string
	IngestKey    string
	FromBlock    *uint64
	Mempool      bool
	PollInterval time.Duration
	Logger       *slog.Logger
	Progress     io.Writer
}

// Indexer follows one chain.
type Indexer struct{ inner *indexer.Indexer }

// New checks the configuration. It makes no request.
func New(cfg Config) (*Indexer, error) {
	inner, err := indexer.New(indexer.Config{
		Family: "evm", RPCURLs: []string{cfg.RPCURL}, APIURL: cfg.APIURL, IngestKey: cfg.IngestKey, FromBlock: cfg.FromBlock,
		Mempool: cfg.Mempool, PollInterval: cfg.PollInterval, Logger: cfg.Logger, Progress: cfg.Progress,
	})
	if err != nil {
		return nil, err
	}
	return &Indexer{inner}, nil
}

// Run indexes until ctx ends, and then returns nil. It returns an error only if Chainbell refuses it at the start.
func (ix *Indexer) Run(ctx context.Context) error { return ix.inner.Run(ctx) }

// Ready returns nil while the indexer is backfilling or following the chain, and otherwise what is in the way.
func (ix *Indexer) Ready() error { return ix.inner.Ready() }
