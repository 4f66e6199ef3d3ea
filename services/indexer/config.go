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
)

// DefaultPollInterval is the default of [Config.PollInterval].
const DefaultPollInterval = time.Second

const (
	ingestKeyPrefix = "vilna_ing_"
	ingestKeyLength = 40
)

// Families are the values of [Config.Family].
var Families = []string{"evm", "bitcoin", "solana", "tron"}

var families = map[string]source.Family{"evm": evm.Family, "bitcoin": bitcoin.Family, "solana": solana.Family, "tron": tron.Family}

// HasMempool reports whether a family takes [Config.Mempool].
func HasMempool(family string) bool { return family == "evm" || family == "bitcoin" }

// Config sets up an [Indexer].
type Config struct {
	Family string
	// RPCURLs are the nodes' HTTP endpoints, the preferred one first. They may hold keys, so they are never logged.
	RPCURLs []string
	// RPCCookie is the file in which Bitcoin Core keeps its credentials. It serves each URL that has none.
	RPCCookie string
	// APIURL is Chainbell's API, without /v1.
	APIURL    string
	IngestKey string
	// FromBlock is where to start, unless Chainbell has every block from there to its tip. Nil resumes from that tip, or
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
	// PollInterval is the wait between looks at the node once the indexer has caught up.
	PollInterval time.Duration
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Progress gets a line every few seconds during a backfill. Nil shows none.
	Progress io.Writer
}

func (c *Config) setDefaults() {
	c.PollInterval = cmp.Or(c.PollInterval, DefaultPollInterval)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Traces = cmp.Or(strings.ToLower(c.Traces), "on")
	if c.Progress == nil {
		c.Progress = io.Discard
	}
}

func (c *Config) validate() error {
	_, known := families[c.Family]
	notBase62 := func(r rune) bool { return (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') }
	random, isIngestKey := strings.CutPrefix(c.IngestKey, ingestKeyPrefix)
	switch {
	case !known:
		return fmt.Errorf("%.20q is not a family: use one of %s", c.Family, strings.Join(Families, ", "))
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
	case !slices.Contains([]string{"on", "off"}, c.Traces):
		return errors.New("--traces must be on or off")
	case c.Mempool && !HasMempool(c.Family):
		return errors.New("--mempool is for the evm and bitcoin families")
	case c.PollInterval < 0:
		return errors.New("--poll-interval must be positive")
	}
	return nil
}
