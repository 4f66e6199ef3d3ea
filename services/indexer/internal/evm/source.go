package evm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/indexer/internal/token"
)

// Family reads nodes with Ethereum's JSON-RPC. Filecoin's skip heights.
var Family = source.Family{
	Window:      8,
	MaxInFlight: 32,
	MaxGap:      256,
	Sources: func(opts source.Options) func(*rpc.Client) source.Source {
		all := &shared{tokens: token.NewCache(opts.Log)}
		return func(client *rpc.Client) source.Source { return &node{client: client, opts: opts, shared: all} }
	},
}

// shared is common to one chain's nodes.
type shared struct {
	tokens *token.Cache
}

type node struct {
	client *rpc.Client
	opts   source.Options
	shared *shared
	chain  atomic.Pointer[Chain]

	// traceMethod is the place in traceMethods of the one that worked last.
	traceMethod           atomic.Int32
	blockReceiptsFailures atomic.Int64
	noBlockReceipts       rpc.Pause
	// noPast is set for a node that lacks the state of confirmed blocks.
	noPast rpc.Pause
}

func (s *node) Chain(ctx context.Context) (source.Chain, error) {
	id, err := rpc.Call[Uint](ctx, s.client, "eth_chainId")
	if err != nil {
		return source.Chain{}, err
	}
	chain := NewChain(uint64(id))
	s.chain.Store(&chain)
	return chain.describe(), nil
}

// CheckSynced goes by eth_syncing, which is false or an object.
func (s *node) CheckSynced(ctx context.Context) error {
	answer, err := rpc.Call[jsontext.Value](ctx, s.client, "eth_syncing")
	if errors.Is(err, rpc.ErrRefused) || errors.Is(err, rpc.ErrNotYet) {
		return nil
	}
	if err != nil || answer.Kind() != '{' && answer.Kind() != 't' {
		return err
	}
	return source.ErrSyncing
}

func (s *node) Latest(ctx context.Context) (source.Header, error) {
	return s.header(ctx, "eth_getBlockByNumber", "latest")
}

func (s *node) Finalized(ctx context.Context) (source.Header, error) {
	return s.header(ctx, "eth_getBlockByNumber", "finalized")
}

func (s *node) Header(ctx context.Context, number uint64) (source.Header, error) {
	header, err := s.header(ctx, "eth_getBlockByNumber", Uint(number))
	if err == nil && header.Number != number {
		err = errAnotherBlock
	}
	return header, noBlock(err)
}

func (s *node) HeaderByHash(ctx context.Context, hash string) (source.Header, error) {
	header, err := s.header(ctx, "eth_getBlockByHash", hash)
	return header, noBlock(err)
}

func (s *node) header(ctx context.Context, method string, block any) (source.Header, error) {
	header, err := rpc.Call[Header](ctx, s.client, method, block, false)
	if err == nil && header.Hash == "" {
		err = fmt.Errorf("%s: %w", method, rpc.ErrNotYet)
	}
	if err == nil && block != "latest" && block != "finalized" {
		err = header.check()
	}
	return header.link(), err
}

// errAnotherBlock is also how some nodes answer for a skipped height.
var errAnotherBlock = fmt.Errorf("eth_getBlockByNumber gave another block: %w", rpc.ErrNotYet)

// noBlock takes any definite no for an absent block, since nodes agree on neither a code nor words for one.
func noBlock(err error) error {
	switch {
	case errors.Is(err, rpc.ErrRefused) && rpc.Says(err.Error(), "pruned"):
		return fmt.Errorf("%w: %w", source.ErrPruned, err)
	case errors.Is(err, rpc.ErrRefused) || errors.Is(err, rpc.ErrNotYet):
		return fmt.Errorf("%w (%w)", source.ErrNoBlock, err)
	}
	return err
}

func (s *node) Block(ctx context.Context, number uint64) (source.Block, error) {
	block, err := rpc.Call[Block](ctx, s.client, "eth_getBlockByNumber", Uint(number), true)
	if err == nil && (block.Hash == "" || uint64(block.Number) != number) {
		err = errAnotherBlock
	}
	if err != nil {
		return source.Block{}, noBlock(err)
	}

	var (
		txs    []Executed
		traces map[Hash]*Trace
	)
	group, reading := errgroup.WithContext(ctx)
	if len(block.Transactions) > 0 || block.GasUsed.Int().Sign() > 0 {
		group.Go(func() (err error) {
			txs, err = s.executed(reading, block)
			return err
		})
	}
	if len(block.Transactions) > 0 {
		group.Go(func() (err error) {
			traces, err = s.traces(reading, block)
			return err
		})
	}
	err = group.Wait()
	if errors.Is(err, source.ErrNoTraces) && s.tracesLaterBlock(ctx, number) {
		// This is no ErrNoTraces, which would hold up the whole chain.
		return source.Block{}, fmt.Errorf("the node traces its latest block, but not this one (%s)", err.Error())
	}
	if err == nil && traces != nil {
		err = attach(txs, traces)
	}
	if err == nil {
		err = checkWhole(block, txs)
	}
	if err != nil {
		return source.Block{}, err
	}
	chain := s.chain.Load()
	decoded := chain.Decode(block, txs, s.shared.tokens.LookUp(ctx, s.call, chain.tokenPrefix(), chain.Doubtful(txs)))
	s.shared.tokens.Describe(ctx, s.call, chain.tokenPrefix(), chain.native, decoded.Transactions)
	decoded.Untraced = s.opts.NoTraces && chain.needsTraces()
	return decoded, nil
}

func (s *node) Locate(ctx context.Context, txid string) (uint64, error) {
	var hash Hash
	if hash.UnmarshalText([]byte(strings.ToLower(txid))) != nil || hash == "" {
		return 0, source.ErrNoTransaction
	}
	receipt, err := rpc.Call[Receipt](ctx, s.client, "eth_getTransactionReceipt", hash)
	if errors.Is(err, rpc.ErrNotYet) || err == nil && receipt.BlockNumber == nil {
		return 0, source.ErrNoTransaction
	}
	if err != nil {
		return 0, err
	}
	return uint64(*receipt.BlockNumber), nil
}

// call reads the latest state, since only an archive node has older ones.
func (s *node) call(ctx context.Context, contract string, getter token.Getter) ([]byte, error) {
	return rpc.Call[Data](ctx, s.client, "eth_call", map[string]string{"to": contract, "data": getter.Selector}, "latest")
}
