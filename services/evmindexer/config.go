package evmindexer

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"math"
	"strings"
	"time"
)

// DefaultPollInterval is the default of [Config.PollInterval].
const DefaultPollInterval = time.Second

const (
	ingestKeyPrefix = "vilna_ing_"
	ingestKeyLength = 40
)

// Config sets up an [Indexer].
type Config struct {
	// RPCURL is the node's HTTP endpoint. It may hold a key, so it is never logged.
	RPCURL string
	// APIURL is Chainbell's API, without /v1.
	APIURL    string
	IngestKey string
	// FromBlock is where to start. Nil resumes from Chainbell's tip, or starts at the node's latest block.
	FromBlock *uint64
	// Mempool also reports pending transactions.
	Mempool bool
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
	if c.Progress == nil {
		c.Progress = io.Discard
	}
}

func (c *Config) validate() error {
	notBase62 := func(r rune) bool { return (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') }
	random, isIngestKey := strings.CutPrefix(c.IngestKey, ingestKeyPrefix)
	switch {
	case c.RPCURL == "":
		return errors.New("--rpc-url is required: the node's JSON-RPC endpoint, such as http://127.0.0.1:8545")
	case c.APIURL == "":
		return errors.New("--api-url is required: Chainbell's API, such as http://127.0.0.1:8080")
	case c.IngestKey == "":
		return errors.New("--ingest-key is required: the ingest_key that the first serve or init printed")
	case !isIngestKey || len(c.IngestKey) != ingestKeyLength || strings.ContainsFunc(random, notBase62):
		return errors.New("--ingest-key must be an ingest key: 40 characters that start with " + ingestKeyPrefix)
	case c.FromBlock != nil && *c.FromBlock > math.MaxInt64:
		return errors.New("--from-block is too large to be a block height")
	case c.PollInterval < 0:
		return errors.New("--poll-interval must be positive")
	}
	return nil
}
