package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chainbell/chainbell/services/chainbell/internal/cli"
	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/node"
	"github.com/chainbell/chainbell/services/indexer"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/family"
)

func indexCommand() *cobra.Command {
	var commands []*cobra.Command
	for _, kind := range family.All() {
		commands = append(commands, familyCommand(kind))
	}
	return cli.Parent("index", "Follow a chain through its node, and publish it to Chainbell", commands...)
}

func familyCommand(kind family.Family) *cobra.Command {
	var (
		cfg       = indexer.Config{Family: kind.Name}
		logging   config.Logging
		opsListen string
	)
	cmd := &cobra.Command{
		Use: kind.Name, Short: "Follow " + kind.Reads, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, flush := logging.Logger()
			defer flush()
			cfg.Logger, cfg.Progress = log, os.Stderr
			ix, err := indexer.New(cfg)
			if err != nil {
				return err
			}
			ops, err := node.StartOps(cmd.Context(), opsListen, "chainbell-"+kind.Name+"-indexer", false, log)
			if err != nil {
				return err
			}
			defer ops.Stop()
			ops.SetReady(ix.Ready)
			ops.SetRemark(ix.Remark)
			return ix.Run(cmd.Context())
		},
	}
	f := cmd.Flags()
	indexerFlags(f, "", kind, &cfg)
	f.Func("rpc-url", "`URL` of the node; repeat it for fallbacks", func(text string) error {
		cfg.RPCURLs = append(cfg.RPCURLs, splitURLs(text)...)
		return nil
	})
	blockFlag(f, "to-block", "after which to stop and exit", kind, &cfg.ToBlock)
	f.StringVar(&cfg.APIURL, "api-url", "http://127.0.0.1:8080", "`URL` of Chainbell's API, without /v1")
	f.StringVar(&cfg.IngestKey, "ingest-key", "", "the ingest `key`")
	config.OpsListenFlag(f, &opsListen)
	logging.Flags(f)
	return cmd
}

// indexerFlags are those that `serve` has too, behind the family's name.
func indexerFlags(f *pflag.FlagSet, prefix string, kind family.Family, cfg *indexer.Config) {
	f.DurationVar(
		&cfg.PollInterval,
		prefix+"poll-interval",
		0,
		"a fixed `time` between looks at the node; without it, when a block is due",
	)
	f.Float64Var(&cfg.RPCRate, prefix+"rpc-rate", 0, "the most `calls` a second to each node; without it, as many as the node takes")
	f.Func(prefix+"balance-rate", "`calls` a second for checking balances unasked, or 0 for none; without it, a quarter of the chain's",
		func(text string) error {
			rate, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err != nil {
				return errors.New("must be a number of calls a second, such as 0.5")
			}
			cfg.BalanceRate = &rate
			return nil
		})
	f.IntVar(&cfg.Quorum, prefix+"quorum", 1, "how many `nodes` must have a block before it is published")
	blockFlag(f, prefix+"from-block", "to index from, unless Chainbell has been past it; without it, Chainbell's tip, or else the node's",
		kind, &cfg.FromBlock)
	f.BoolVar(&cfg.Reread, prefix+"reread", false, "start at --"+prefix+"from-block even if Chainbell has been past it")
	if kind.HasMempool {
		f.BoolVar(&cfg.Mempool, prefix+"mempool", false, "report pending transactions too, and those that are dropped")
	}
	if kind.HasTraces {
		f.StringVar(&cfg.Traces, prefix+"traces", "on", "`on` needs a node that shows what contracts pay out; off misses those deposits")
	}
	if kind.HasCookie {
		f.StringVar(&cfg.RPCCookie, prefix+"rpc-cookie", "", "the node's .cookie `file`, for a URL with no credentials")
	}
}

func blockFlag(f *pflag.FlagSet, name, usage string, kind family.Family, block **uint64) {
	unit := "height"
	if kind.HasSlots {
		unit = "slot"
	}
	f.Func(name, "decimal `"+unit+"` "+usage, func(text string) error {
		// People paste heights from explorers, which group the digits.
		number, err := strconv.ParseUint(strings.NewReplacer(",", "", "_", "", " ", "").Replace(text), 10, 63)
		if err != nil {
			return fmt.Errorf("must be a block %s in decimal", unit)
		}
		*block = &number
		return nil
	})
}

// nextURL finds where one URL of a list ends. A comma alone doesn't tell, since a URL may hold one.
var nextURL = regexp.MustCompile(`(?i)[\s,]+(\w+=)?https?://`)

// splitURLs lets one variable stand for a repeated flag.
func splitURLs(text string) (urls []string) {
	start := 0
	for _, at := range nextURL.FindAllStringIndex(text, -1) {
		urls = append(urls, text[start:at[0]])
		start = at[0]
	}
	urls = append(urls, text[start:])
	for i := range urls {
		urls[i] = strings.Trim(urls[i], ", \t\r\n")
	}
	return slices.DeleteFunc(urls, func(url string) bool { return url == "" })
}

// besideIndexers are those that `serve --node` runs in its own process.
type besideIndexers struct {
	nodes   []string
	configs []*indexer.Config
	running atomic.Pointer[indexer.Group]
}

func (b *besideIndexers) flags(f *pflag.FlagSet) {
	// The value is checked later, since an error here would quote it, with any key that it holds.
	f.Func(
		"node",
		"`FAMILY=URL` of a node to index, where FAMILY is "+strings.Join(
			family.Names(),
			", ",
		)+"; repeat it for more chains, or for fallbacks",
		func(text string) error {
			b.nodes = append(b.nodes, splitURLs(text)...)
			return nil
		},
	)
	for _, kind := range family.All() {
		cfg := &indexer.Config{Family: kind.Name}
		indexerFlags(f, kind.Name+"-", kind, cfg)
		b.configs = append(b.configs, cfg)
	}
}

// prepare checks the flags, and has the node run the indexers, if there are any.
func (b *besideIndexers) prepare(n *node.Node) error {
	for _, value := range b.nodes {
		name, url, _ := strings.Cut(value, "=")
		at := slices.Index(family.Names(), strings.ToLower(strings.TrimSpace(name)))
		if at < 0 {
			return errors.New("--node must be FAMILY=URL, where FAMILY is one of " + strings.Join(family.Names(), ", "))
		}
		cfg := b.configs[at]
		cfg.RPCURLs = append(cfg.RPCURLs, strings.TrimSpace(url))
	}
	// They publish through the API like any other indexer, with a key that lasts as long as the process.
	key, text := catalog.NewKey(catalog.KeyIngest, "serve --node", "", "", time.Now())
	key.Permissions = []string{"ingest:transaction:write"}
	configs := b.inUse(text, "http://127.0.0.1", n.Logger)
	for _, cfg := range configs {
		if _, err := indexer.New(cfg); err != nil {
			return errors.New(strings.NewReplacer("--rpc-url", "--node "+cfg.Family, "--", "--"+cfg.Family+"-").Replace(err.Error()))
		}
	}
	if len(configs) == 0 {
		return nil
	}
	n.BesideProblem = func() error {
		group := b.running.Load()
		if group != nil {
			return group.Problems()
		}
		return nil
	}
	n.Beside = func(ctx context.Context, started node.Started) error {
		group, err := indexer.NewGroup(b.inUse(text, started.APIURL, n.Logger)...)
		if err != nil {
			return err
		}
		if err := started.Catalog.Keys.Create(ctx, key); err != nil {
			return err
		}
		b.running.Store(group)
		err = group.Run(ctx)
		revoking, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		return errors.Join(err, started.Catalog.Keys.Delete(revoking, key.Hash))
	}
	return nil
}

func (b *besideIndexers) inUse(key, apiURL string, log *slog.Logger) (configs []indexer.Config) {
	for _, cfg := range b.configs {
		if len(cfg.RPCURLs) > 0 {
			cfg.IngestKey = key
			cfg.APIURL = apiURL
			cfg.Logger = log.With("service", cfg.Family+"-indexer")
			cfg.Progress = os.Stderr
			configs = append(configs, *cfg)
		}
	}
	return configs
}
