package solana

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

// The node's error codes.
const (
	blockCleanedUp     = -32001
	blockNotAvailable  = -32004
	unhealthy          = -32005
	slotSkipped        = -32007 // or lost in a jump to a snapshot
	slotNotInStorage   = -32009 // or skipped
	noHistory          = -32011
	statusNotYet       = -32014
	unsupportedVersion = -32015
	invalidParams      = -32602
)

const (
	// maxGap is more slots in a row than the chain has skipped, even over a restart.
	maxGap = 10_000
	// maxVersion is the highest that a transaction's format has room for.
	maxVersion = 127
	idLength   = 32
)

// Family reads by slot.
var Family = source.Family{Window: 4, MaxInFlight: 8, MaxGap: maxGap, Sources: func(source.Options) func(*rpc.Client) source.Source {
	return func(client *rpc.Client) source.Source {
		return &node{client: client, headers: source.Recent[uint64, Header]{Limit: rememberedHeaders}}
	}
}}

type node struct {
	client *rpc.Client
	gid    atomic.Pointer[string]
	// version is the highest version of transaction that the node has been asked for.
	version atomic.Int64

	mu sync.Mutex
	// headers are the complete ones that were last read, by slot.
	headers source.Recent[uint64, Header]
}

type options struct {
	Commitment string `json:"commitment"`
	Encoding   string `json:"encoding,omitempty"`
	Details    string `json:"transactionDetails,omitempty"`
	Rewards    *bool  `json:"rewards,omitempty"`
	Version    *int64 `json:"maxSupportedTransactionVersion,omitempty"`
}

func (s *node) Chain(ctx context.Context) (source.Chain, error) {
	genesis, err := rpc.Call[string](ctx, s.client, "getGenesisHash")
	if err != nil {
		return source.Chain{}, err
	}
	if len(genesis) < idLength {
		return source.Chain{}, errors.New("getGenesisHash: the answer is not a hash")
	}
	gid := "solana:" + genesis[:idLength]
	s.gid.Store(&gid)
	return source.NewChain(family.ChainOf(gid), "solana "+genesis[:8], "sol"+genesis[:8]), nil
}

// CheckSynced goes by getHealth, which fails while the node is behind the cluster.
func (s *node) CheckSynced(ctx context.Context) error {
	_, err := rpc.Call[jsontext.Value](ctx, s.client, "getHealth")
	switch {
	case rpc.Code(err) == unhealthy && !errors.Is(err, rpc.ErrRateLimited):
		return fmt.Errorf("%w: %w", source.ErrSyncing, err)
	case errors.Is(err, rpc.ErrRefused) || errors.Is(err, rpc.ErrNotYet):
		return nil
	}
	return err
}

func (s *node) Latest(ctx context.Context) (source.Header, error) { return s.slot(ctx, "confirmed") }

func (s *node) Finalized(ctx context.Context) (source.Header, error) { return s.slot(ctx, "finalized") }

func (s *node) slot(ctx context.Context, commitment string) (source.Header, error) {
	slot, err := rpc.Call[uint64](ctx, s.client, "getSlot", options{Commitment: commitment})
	return source.Header{Number: slot}, err
}

// versioned raises the version for as long as the node asks. Balances read the same in every version.
func versioned[T any](ctx context.Context, s *node, method string, which any, opts options) (T, error) {
	for {
		version := s.version.Load()
		opts.Commitment, opts.Version = "confirmed", &version
		result, err := rpc.Call[T](ctx, s.client, method, which, opts)
		if rpc.Code(err) != unsupportedVersion || version >= maxVersion {
			return result, err
		}
		s.version.CompareAndSwap(version, version+1)
	}
}

func (s *node) block(ctx context.Context, slot uint64, details string) (Block, error) {
	block, err := s.fetch(ctx, slot, details)
	if err == nil {
		err = s.complete(ctx, slot, &block.Header)
	}
	return block, err
}

// fetch returns a block as the node gives it.
func (s *node) fetch(ctx context.Context, slot uint64, details string) (Block, error) {
	block, err := versioned[Block](ctx, s, "getBlock", slot, options{Encoding: "jsonParsed", Details: details, Rewards: new(false)})
	code := rpc.Code(err)
	switch {
	case code == blockCleanedUp || code == noHistory:
		err = fmt.Errorf("%w: %w", source.ErrPruned, err)
	case code == blockNotAvailable || code == slotSkipped || code == slotNotInStorage || code == statusNotYet || errors.Is(err, rpc.ErrNotYet):
		err = fmt.Errorf("%w (%w)", source.ErrNoBlock, err)
	case err != nil:
	case !isHash(block.Hash) || block.ParentSlot == nil:
		err = fmt.Errorf("getBlock left out the blockhash or the parentSlot: %w", rpc.ErrNotYet)
	case slot > 0 && *block.ParentSlot >= slot:
		err = fmt.Errorf("getBlock gave another block: %w", rpc.ErrNotYet)
	}
	return block, err
}

func (s *node) Header(ctx context.Context, slot uint64) (source.Header, error) {
	block, err := s.block(ctx, slot, "none")
	if err != nil {
		return source.Header{}, err
	}
	return block.link(slot), nil
}

func (s *node) Block(ctx context.Context, slot uint64) (source.Block, error) {
	block, err := s.block(ctx, slot, "full")
	if err == nil && block.Transactions == nil {
		err = fmt.Errorf("getBlock gave no list of transactions: %w", rpc.ErrNotYet)
	}
	if err != nil {
		return source.Block{}, err
	}
	return Decode(*s.gid.Load(), slot, &block)
}

// NumberAt steps back by as many slots as there are heights to go. That can't pass the block, so it needs nothing older,
// and each step leaves only the slots that were skipped.
func (s *node) NumberAt(ctx context.Context, height uint64) (uint64, error) {
	latest, err := s.Latest(ctx)
	if err != nil {
		return 0, err
	}
	for slot, gap, isFirst := latest.Number, 0, true; ; {
		header, err := s.Header(ctx, slot)
		switch {
		case errors.Is(err, source.ErrNoBlock) && slot > 0 && gap < maxGap:
			slot, gap = slot-1, gap+1
		case errors.Is(err, source.ErrNoBlock), err == nil && header.Height < height && !isFirst:
			return 0, fmt.Errorf("the block at height %d: %w", height, source.ErrPruned)
		case err != nil:
			return 0, err
		case header.Height == height:
			return slot, nil
		case header.Height < height:
			return 0, fmt.Errorf("the block at height %d: %w", height, rpc.ErrNotYet)
		default:
			slot, gap, isFirst = *header.ParentNumber-min(header.Height-height-1, *header.ParentNumber), 0, false
		}
	}
}

func (s *node) Locate(ctx context.Context, txid string) (uint64, error) {
	tx, err := versioned[struct {
		Slot uint64 `json:"slot"`
	}](ctx, s, "getTransaction", txid, options{Encoding: "json"})
	code := rpc.Code(err)
	if code == invalidParams || code == noHistory || errors.Is(err, rpc.ErrNotYet) {
		err = source.ErrNoTransaction
	}
	return tx.Slot, err
}
