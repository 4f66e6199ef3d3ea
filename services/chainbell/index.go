package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chainbell/chainbell/services/chainbell/internal/cli"
	"github.com/chainbell/chainbell/services/chainbell/internal/node"
	"github.com/chainbell/chainbell/services/evmindexer"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

func indexCommand() *cobra.Command {
	var (
		cfg       evmindexer.Config
		logging   node.Logging
		opsListen string
	)
	evm := &cobra.Command{
		Use: "evm", Short: "Follow an EVM chain by JSON-RPC and publish it to Chainbell", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, flush := logging.Logger()
			defer flush()
			cfg.Logger, cfg.Progress = log, os.Stderr
			indexer, err := evmindexer.New(cfg)
			if err != nil {
				return err
			}
			ops, err := node.StartOps(cmd.Context(), opsListen, "chainbell-evm-indexer", false, log)
			if err != nil {
				return err
			}
			defer ops.Stop()
			ops.SetReady(indexer.Ready)
			return indexer.Run(cmd.Context())
		},
	}
	indexerFlags(evm.Flags(), "", &cfg)
	evm.Flags().StringVar(&cfg.APIURL, "api-url", "http://127.0.0.1:8080", "`URL` of Chainbell's API, without /v1")
	evm.Flags().StringVar(&cfg.IngestKey, "ingest-key", "", "the ingest `key`")
	node.OpsListenFlag(evm.Flags(), &opsListen)
	logging.Flags(evm.Flags())
	return cli.Parent("index", "Run a reference indexer", evm)
}

func indexerFlags(f *pflag.FlagSet, prefix string, cfg *evmindexer.Config) {
	f.StringVar(&cfg.RPCURL, prefix+"rpc-url", "", "`URL` of the EVM node to index")
	f.BoolVar(&cfg.Mempool, prefix+"mempool", false, "report pending transactions too")
	f.DurationVar(&cfg.PollInterval, prefix+"poll-interval", evmindexer.DefaultPollInterval, "`time` between looks at the node")
	f.Func(prefix+"from-block", "decimal `height` to index from; without it, where Chainbell's tip is, or else the node's", func(text string) error {
		// People paste heights from explorers, which group the digits.
		height, err := strconv.ParseUint(strings.NewReplacer(",", "", "_", "", " ", "").Replace(text), 10, 63)
		if err != nil {
			return errors.New("must be a block height in decimal")
		}
		cfg.FromBlock = &height
		return nil
	})
}

// besideIndexer is the indexer that `serve --evm-rpc-url` runs in its own process.
type besideIndexer struct{ evmindexer.Config }

func (b *besideIndexer) flags(f *pflag.FlagSet) { indexerFlags(f, "evm-", &b.Config) }

// prepare checks the flags, and returns what runs the indexer, or nil if there is none.
func (b *besideIndexer) prepare(log *slog.Logger) (func(context.Context, node.Started) error, error) {
	if b.RPCURL == "" {
		return nil, nil
	}
	// It publishes through the API like any other indexer, with a key that lasts as long as the process.
	key, text := catalog.NewKey(catalog.KeyIngest, "serve --evm-rpc-url", "", "", time.Now())
	key.Permissions = []string{"ingest:transaction:write"}
	b.IngestKey, b.APIURL, b.Logger, b.Progress = text, "http://127.0.0.1", log.With("service", "evm-indexer"), os.Stderr
	if _, err := evmindexer.New(b.Config); err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), "--", "--evm-"))
	}
	return func(ctx context.Context, started node.Started) error {
		b.APIURL = started.APIURL
		indexer, err := evmindexer.New(b.Config)
		if err != nil {
			return err
		}
		if err := started.Catalog.Keys.Create(ctx, key); err != nil {
			return err
		}
		err = indexer.Run(ctx)
		revoking, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		return errors.Join(err, started.Catalog.Keys.Delete(revoking, key.Hash))
	}, nil
}
