package bitcoin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// Bitcoin Core's error codes.
const (
	notFound         = -5
	invalidParameter = -8
	warmingUp        = -28
)

// Family keeps few blocks in memory, since a full one is large, and few calls in flight, since a node queues only 16.
var Family = source.Family{
	Window: 2, MaxInFlight: 8, ScansForBalances: true,
	Sources: func(opts source.Options) func(*rpc.Client) source.Source {
		return func(client *rpc.Client) source.Source { return &node{client: client, opts: opts} }
	},
}

type node struct {
	client *rpc.Client
	opts   source.Options
	chain  atomic.Pointer[Chain]
	// mayBeFork is set for a node with Bitcoin's genesis, until it has shown a block that is Bitcoin's alone.
	mayBeFork atomic.Bool
}

func (s *node) Latest(ctx context.Context) (source.Header, error) {
	height, err := rpc.Call[uint64](ctx, s.client, "getblockcount")
	if err != nil {
		return source.Header{}, err
	}
	hash, err := s.checkedHash(ctx, height)
	return source.Header{Number: height, Height: height, Hash: hash}, err
}

func (*node) Finalized(context.Context) (source.Header, error) {
	return source.Header{}, fmt.Errorf("proof of work has no finality: %w", rpc.ErrRefused)
}

func (s *node) hash(ctx context.Context, height uint64) (string, error) {
	hash, err := rpc.Call[string](ctx, s.client, "getblockhash", height)
	if isOutOfRange(err) || errors.Is(err, rpc.ErrNotYet) {
		err = fmt.Errorf("%w (%w: %w)", source.ErrNoBlock, rpc.ErrNotYet, err)
	}
	return hash, err
}

func isOutOfRange(err error) bool {
	return rpc.Code(err) == invalidParameter || err != nil && rpc.Says(err.Error(), "out of range")
}

// checkedHash gives no hash of a fork's block.
func (s *node) checkedHash(ctx context.Context, height uint64) (string, error) {
	hash, err := s.hash(ctx, height)
	if err != nil {
		return "", err
	}
	return hash, s.refuseFork(ctx, height)
}

func (s *node) Header(ctx context.Context, number uint64) (source.Header, error) {
	hash, err := s.checkedHash(ctx, number)
	if err != nil {
		return source.Header{}, err
	}
	return s.HeaderByHash(ctx, hash)
}

func (s *node) HeaderByHash(ctx context.Context, hash string) (source.Header, error) {
	header, err := rpc.Call[Header](ctx, s.client, "getblockheader", hash, true)
	if rpc.Code(err) == notFound {
		err = fmt.Errorf("%w (%w)", source.ErrNoBlock, err)
	}
	if err == nil {
		err = header.check()
	}
	return header.link(), err
}

func (s *node) Block(ctx context.Context, number uint64) (source.Block, error) {
	hash, err := s.checkedHash(ctx, number)
	if err != nil {
		return source.Block{}, err
	}
	block, err := s.block(ctx, hash)
	switch {
	case isPruned(err):
		return source.Block{}, fmt.Errorf("%w: %w", source.ErrPruned, err)
	case err != nil:
		return source.Block{}, err
	case block.Hash != hash || block.Height != number || len(block.Transactions) == 0 || block.Count != 0 && block.Count != len(block.Transactions):
		return source.Block{}, fmt.Errorf("getblock gave another block, or part of one: %w", rpc.ErrNotYet)
	}
	if err := block.check(); err != nil {
		return source.Block{}, err
	}
	if err := s.findSpent(ctx, block.Transactions); err != nil {
		return source.Block{}, err
	}
	return s.chain.Load().Decode(block, s.opts.Mempool), nil
}

func isPruned(err error) bool { return err != nil && rpc.Says(err.Error(), "pruned", "undo data") }

// block asks for the most that a node may give. Bitcoin Core before 23 takes 3 for 2, others refuse it, and the
// oldest have no numbers for it at all.
func (s *node) block(ctx context.Context, hash string) (block Block, err error) {
	for _, verbosity := range []int{3, 2} {
		block, err = rpc.Call[Block](ctx, s.client, "getblock", hash, verbosity)
		if !errors.Is(err, rpc.ErrRefused) || isPruned(err) {
			if len(block.Transactions) == 0 {
				block.Transactions = block.RawTx
			}
			return block, err
		}
	}
	listed, listErr := rpc.Call[struct {
		Header
		TxIDs []string `json:"tx"`
	}](ctx, s.client, "getblock", hash, true)
	if listErr != nil {
		return block, err
	}
	block.Header = listed.Header
	block.Transactions, err = source.Each(ctx, s.client.MaxInFlight(), listed.TxIDs, s.transaction)
	return block, err
}

func (s *node) transaction(ctx context.Context, txid string) (Transaction, error) {
	tx, err := rpc.Call[Transaction](ctx, s.client, "getrawtransaction", txid, 1)
	if err == nil && tx.TxID != txid {
		err = fmt.Errorf("getrawtransaction gave another transaction: %w", rpc.ErrNotYet)
	}
	return tx, err
}

// findSpent gives each input its Prevout, where the node has not, and checks that nothing else is missing.
func (s *node) findSpent(ctx context.Context, txs []Transaction) error {
	lacking := map[string][]*Input{}
	for i := range txs {
		for j := range txs[i].Inputs {
			in := &txs[i].Inputs[j]
			if in.spendsOutput() && in.Prevout == nil {
				lacking[in.TxID] = append(lacking[in.TxID], in)
			}
		}
	}
	for i := range txs {
		if err := fill(lacking[txs[i].TxID], &txs[i]); err != nil {
			return err
		}
		delete(lacking, txs[i].TxID)
	}
	parents := make([]string, 0, len(lacking))
	for txid := range lacking {
		parents = append(parents, txid)
	}
	_, err := source.Each(ctx, s.client.MaxInFlight(), parents, func(ctx context.Context, txid string) (none struct{}, _ error) {
		parent, err := s.transaction(ctx, txid)
		if rpc.Code(err) == notFound {
			return none, fmt.Errorf(
				"the outputs that it spends are unknown: use Bitcoin Core 23 or later, or -txindex=1; %w, or has no index: %w",
				source.ErrPruned,
				err,
			)
		}
		if err != nil {
			return none, err
		}
		return none, fill(lacking[txid], &parent)
	})
	if err != nil {
		return err
	}
	return checkWhole(txs)
}

// fill copies the outputs, so that the rest of their transaction can be freed.
func fill(inputs []*Input, parent *Transaction) error {
	for _, in := range inputs {
		at := int(in.Vout)
		if at >= len(parent.Outputs) || parent.Outputs[at].N != in.Vout {
			at = slices.IndexFunc(parent.Outputs, func(out Output) bool { return out.N == in.Vout })
		}
		if at < 0 {
			return fmt.Errorf("transaction %s has no output %d: %w", parent.TxID, in.Vout, rpc.ErrNotYet)
		}
		in.Prevout = new(parent.Outputs[at])
	}
	return nil
}

// Locate needs a node with -txindex.
func (s *node) Locate(ctx context.Context, txid string) (uint64, error) {
	tx, err := rpc.Call[Transaction](ctx, s.client, "getrawtransaction", txid, 1)
	code := rpc.Code(err)
	if code == notFound || code == invalidParameter || err == nil && tx.BlockHash == "" {
		return 0, source.ErrNoTransaction
	}
	if err != nil {
		return 0, err
	}
	header, err := s.HeaderByHash(ctx, tx.BlockHash)
	if err != nil {
		return 0, err
	}
	// The index keeps the transactions of replaced blocks.
	hash, err := s.hash(ctx, header.Number)
	if err == nil && hash != tx.BlockHash {
		err = source.ErrNoTransaction
	}
	return header.Number, err
}
