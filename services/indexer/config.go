package indexer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/bitcoin"
	"github.com/chainbell/chainbell/services/indexer/internal/evm"
	"github.com/chainbell/chainbell/services/indexer/internal/solana"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/indexer/internal/tron"
	"github.com/chainbell/chainbell/services/internal/family"
)

const (
	ingestKeyPrefix = "vilna_ing_"
	ingestKeyLength = 40

	tracesOn, tracesOff = "on", "off"
)

var sources = map[string]source.Family{
	family.EVM: evm.Family, family.Bitcoin: bitcoin.Family, family.Solana: solana.Family, family.Tron: tron.Family,
}

// Config sets up an [Indexer].
type Config struct {
	// Family is a name from the registry of families.
	Family string
	// RPCURLs are the nodes' HTTP endpoints, the preferred one first. They may hold keys, so they are never logged.
	RPCURLs []string
	// RPCCookie is the file in which Bitcoin Core keeps its credentials. It serves each URL that has none.
	RPCCookie string
	// RPCRate is the most calls a second to each node. Zero sets no limit but the node's own.
	RPCRate float64
	// BalanceRate is the calls a second for checking balances unasked, and zero turns that off. Nil allows a quarter
	// of the calls that follow the chain.
	BalanceRate *float64
	// Quorum is how many nodes must have a block's hash before it is published. The default is one.
	Quorum int
	// APIURL is Chainbell's API, without /v1.
	APIURL    string
	IngestKey string
	// FromBlock is where to start, unless Chainbell has been past that block. Nil resumes from its tip, or
	// starts at the node's latest block. Like ToBlock, it is a slot on Solana.
	FromBlock *uint64
	// Reread starts at FromBlock whatever Chainbell has.
	Reread bool
	// ToBlock is the last block to publish. Nil follows the chain for ever.
	ToBlock *uint64
	// Mempool also reports pending transactions, and those that are dropped.
	Mempool bool
	// Traces is "on", the default, or "off". It concerns EVM chains and Tron.
	Traces string
	// PollInterval is the wait between looks at the node once the indexer has caught up. Zero looks when a block is due.
	PollInterval time.Duration
	// UnreadAfter is how long a block that no node can read holds up later ones. The default is a minute.
	UnreadAfter time.Duration
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Progress gets a line every few seconds during a backfill. Nil shows none.
	Progress io.Writer
}

func (c *Config) setDefaults() {
	// A node that is named twice must not get two votes.
	var distinct []string
	for _, url := range c.RPCURLs {
		if !slices.Contains(distinct, url) {
			distinct = append(distinct, url)
		}
	}
	c.RPCURLs = distinct
	c.Quorum = cmp.Or(c.Quorum, 1)
	c.UnreadAfter = cmp.Or(c.UnreadAfter, time.Minute)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Traces = cmp.Or(strings.ToLower(strings.TrimSpace(c.Traces)), tracesOn)
	if c.Progress == nil {
		c.Progress = io.Discard
	}
}

func (c *Config) traits() family.Family {
	traits, _ := family.Named(c.Family)
	return traits
}

func (c *Config) validate() error {
	_, known := sources[c.Family]
	notBase62 := func(r rune) bool { return (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') }
	random, isIngestKey := strings.CutPrefix(c.IngestKey, ingestKeyPrefix)
	switch {
	case !known:
		return fmt.Errorf("%.20q is not a family: use one of %s", c.Family, strings.Join(family.Names(), ", "))
	case len(c.RPCURLs) == 0 || slices.Contains(c.RPCURLs, ""):
		return errors.New("--rpc-url is required: the node's endpoint, such as http://127.0.0.1:8545")
	case c.APIURL == "":
		return errors.New("--api-url is required: Chainbell's API, such as http://127.0.0.1:8080")
	case c.IngestKey == "":
		return errors.New("--ingest-key is required: the ingest_key that the first serve or init printed")
	case !isIngestKey || len(c.IngestKey) != ingestKeyLength || strings.ContainsFunc(random, notBase62):
		return errors.New("--ingest-key must be an ingest key: 40 characters that start with " + ingestKeyPrefix)
	case c.FromBlock != nil && *c.FromBlock > math.MaxInt64:
		return errors.New("--from-block is too large to be a block height")
	case c.FromBlock != nil && c.ToBlock != nil && *c.ToBlock < *c.FromBlock:
		return errors.New("--to-block is below --from-block")
	case c.Reread && c.FromBlock == nil:
		return errors.New("--reread needs --from-block")
	case c.Traces != tracesOn && c.Traces != tracesOff:
		return errors.New("--traces must be on, which needs a node with traces, or off, which misses what contracts pay out")
	case c.Mempool && !c.traits().HasMempool:
		return fmt.Errorf("--mempool is not for the %s family", c.Family)
	case c.Quorum < 1 || c.Quorum > len(c.RPCURLs):
		return fmt.Errorf("--quorum must be from 1 to the number of nodes, which is %d", len(c.RPCURLs))
	case !isRate(c.RPCRate):
		return errors.New("--rpc-rate must be a positive number of calls a second")
	case c.BalanceRate != nil && !isRate(*c.BalanceRate):
		return errors.New("--balance-rate must be a number of calls a second, or 0 to check balances only on request")
	case c.PollInterval < 0:
		return errors.New("--poll-interval must be positive")
	}
	return nil
}

func isRate(rate float64) bool { return rate >= 0 && !math.IsInf(rate, 0) }
