// Package source is what a family of chains supplies to the indexer.
package source

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
)

var (
	// ErrNoBlock says that the node has no block with a number. That alone doesn't tell a skipped number from a block
	// that is late or pruned, whatever the node's words: only the next block's parent does.
	ErrNoBlock = errors.New("the node has no such block")
	// ErrPruned says that the node has thrown away a block, or what is needed to read it.
	ErrPruned = errors.New("the node has pruned it")
	// ErrNoTraces says that the node doesn't show what contracts pay out, whatever the block.
	ErrNoTraces = errors.New("the node gives no traces")
	// ErrSyncing says that the node is still catching up with its chain, by its own account.
	ErrSyncing = errors.New("the node is syncing")
	// ErrNoTransaction says that the node knows of no block with a txid.
	ErrNoTransaction = errors.New("the node knows of no block that holds this transaction")
)

// Family describes one kind of node.
type Family struct {
	// Window is how many blocks are read at once. It hides the node's latency, and bounds memory.
	Window int
	// MaxInFlight is how many calls a node gets at once for the live chain.
	MaxInFlight int
	// MaxGap is the most numbers in a row that a chain may skip.
	MaxGap uint64
	// ScansForBalances says that a node reads its whole state for any look-up, so they are gathered and made once a day.
	ScansForBalances bool
	// Sources returns what makes a Source of each of one chain's nodes.
	Sources func(Options) func(*rpc.Client) Source
}

// Options are the settings that concern reading.
type Options struct {
	Log *slog.Logger
	// PollInterval is the unit of a source's own waits. It is a second unless the operator has set it.
	PollInterval time.Duration
	// Mempool asks for [Transaction.Spends] in blocks too.
	Mempool bool
	// NoTraces goes without what contracts pay out. Where that loses something, a block is [Block.Untraced].
	NoTraces bool
}

// Source reads one node. It is safe for concurrent use, and Chain is called first.
type Source interface {
	Chain(ctx context.Context) (Chain, error)
	// Latest may leave out all but the number, for a block that is announced but can't be read yet.
	Latest(ctx context.Context) (Header, error)
	// Finalized needs only the number too. It gives [rpc.ErrRefused] or [rpc.ErrNotYet] on a chain without finality.
	Finalized(ctx context.Context) (Header, error)
	Header(ctx context.Context, number uint64) (Header, error)
	// Block returns a whole block or an error, which is [rpc.ErrNotYet] if the node's answers disagree, and
	// [ErrNoTraces] if no block of this node would be whole.
	Block(ctx context.Context, number uint64) (Block, error)
	// Locate returns the number of the block that holds a transaction.
	Locate(ctx context.Context, txid string) (uint64, error)
}

// What only some sources can do.
type (
	// Slotted is a source whose numbers are not heights.
	Slotted interface {
		NumberAt(ctx context.Context, height uint64) (uint64, error)
	}
	// Forks finds a replaced block, if the node saw it and has kept it.
	Forks interface {
		HeaderByHash(ctx context.Context, hash string) (Header, error)
	}
	// Tracer gives [ErrNoTraces] unless the node shows what contracts pay out, or the chain needs no traces. It is
	// asked before the node's first block is read, and after any failure, but never with [Options.NoTraces].
	Tracer interface {
		CheckTraces(ctx context.Context, latest Header) error
	}
	// Syncer gives [ErrSyncing] while the node says that it is catching up. One that refuses the question is not.
	Syncer interface {
		CheckSynced(ctx context.Context) error
	}
	// Watcher starts to follow the node's mempool.
	Watcher interface{ Watch() Mempool }
)

// Mempool belongs to one goroutine.
type Mempool interface {
	// Poll returns what has changed since the last call that succeeded.
	Poll(ctx context.Context) (Changes, error)
}

// Changes are a mempool's news.
type Changes struct {
	// Pending may hold transactions with no activity, which matter only for what they replace.
	Pending []Transaction
	// Gone have been mined, replaced or evicted.
	Gone []string
	// More says that not all new transactions have been read yet.
	More bool
}

// Chain says which chain a node serves, and how to register it if Chainbell lacks it.
type Chain struct {
	GID          string
	Registration ingest.Blockchain
	// PrefersFinality replaces the registration's count of blocks if the node reports finality. A listed chain never has it.
	PrefersFinality bool
	// BlockTime is the usual wait for a block, or zero if the chain is not listed.
	BlockTime time.Duration
}

// Header identifies a block and links it to its parent.
type Header struct {
	// Number is how the node is asked for the block, and Height is what Chainbell is told. They differ only on Solana,
	// where the number is the slot.
	Number, Height uint64
	Hash, Parent   string
	// ParentNumber is set where the node gives it.
	ParentNumber *uint64
	// Time is zero where the node doesn't give it.
	Time time.Time
}

// Block is a block as records.
type Block struct {
	Header
	Transactions []Transaction
	// Unclassified counts what looked like a movement of value but could not be read as one.
	Unclassified int
	// Untraced says that what contracts paid out may be missing.
	Untraced bool
	// ReadFrom and ReadUntil are for its trace. The indexer sets them, not a source.
	ReadFrom, ReadUntil time.Time
}
