package evm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// refusalsToBelieve is how often in a row a node must refuse a method before it is taken not to have it.
const refusalsToBelieve = 3

// noBlockReceiptsPolls is for how many poll intervals receipts are read one by one before eth_getBlockReceipts is tried again.
const noBlockReceiptsPolls = 60

// executed pairs a block's transactions with their receipts, and leaves out any that ran in another block.
func (s *node) executed(ctx context.Context, block Block) ([]Executed, error) {
	var (
		listed  []Receipt
		listErr error
	)
	if s.noBlockReceipts.Remaining() <= 0 {
		// Providers refuse this method with -32601, -32600, -32001 or an HTTP status, so any failure falls back.
		listed, listErr = rpc.Call[[]Receipt](ctx, s.client, "eth_getBlockReceipts", block.Number)
		if errors.Is(listErr, rpc.ErrRateLimited) {
			return nil, listErr
		}
		if listErr == nil {
			s.blockReceiptsFailures.Store(0)
		}
	}
	// Matching by hash copes with a list that has system receipts added, or some missing.
	byHash := make(map[Hash]*Receipt, len(listed))
	for i := range listed {
		byHash[listed[i].TransactionHash] = &listed[i]
	}
	var unlisted []Hash
	for _, tx := range block.Transactions {
		receipt := byHash[tx.Hash]
		if receipt == nil || receipt.BlockHash != block.Hash {
			unlisted = append(unlisted, tx.Hash)
		}
	}
	single, err := source.Each(ctx, s.client.MaxInFlight(), unlisted, func(ctx context.Context, hash Hash) (*Receipt, error) {
		return s.receipt(ctx, block, hash)
	})
	if err != nil {
		return nil, err
	}
	for i, hash := range unlisted {
		byHash[hash] = single[i]
	}
	if listErr != nil && !errors.Is(listErr, rpc.ErrNotYet) && s.blockReceiptsFailures.Add(1) >= refusalsToBelieve {
		s.noBlockReceipts.Extend(noBlockReceiptsPolls * s.opts.PollInterval)
	}

	txs := make([]Executed, 0, len(block.Transactions))
	for i, tx := range block.Transactions {
		receipt := byHash[tx.Hash]
		if receipt != nil {
			txs = append(txs, Executed{Transaction: tx, Index: i, Receipt: *receipt})
		}
		delete(byHash, tx.Hash) // one that is listed twice ran once
	}
	for hash, receipt := range byHash {
		if receipt.BlockHash == block.Hash && receipt.GasUsed > 0 {
			return nil, fmt.Errorf("the block lacks transaction %s, which has a receipt in it: %w", hash, rpc.ErrNotYet)
		}
	}
	if lacksLogs(block, txs) {
		return nil, fmt.Errorf("a receipt lacks logs that its bloom announces: %w", rpc.ErrNotYet)
	}
	return txs, nil
}

// receipt returns nil for a transaction that ran in another block of the same chain. Chains built on Ethermint have
// listed one in two blocks.
func (s *node) receipt(ctx context.Context, block Block, hash Hash) (*Receipt, error) {
	receipt, err := rpc.Call[Receipt](ctx, s.client, "eth_getTransactionReceipt", hash)
	if errors.Is(err, rpc.ErrNotYet) && block.Number > 0 {
		before, _ := rpc.Call[[]Receipt](ctx, s.client, "eth_getBlockReceipts", block.Number-1) // if it fails, err stands
		i := slices.IndexFunc(before, func(r Receipt) bool { return r.TransactionHash == hash })
		if i >= 0 {
			receipt, err = before[i], nil
		}
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the receipt of %s: %w", hash, err)
	case receipt.TransactionHash == hash && receipt.BlockHash == block.Hash:
		return &receipt, nil
	case receipt.TransactionHash != hash || receipt.BlockNumber == nil || *receipt.BlockNumber == block.Number:
		return nil, fmt.Errorf("the receipt of %s is from another block: %w", hash, rpc.ErrNotYet)
	}
	// Unless both blocks stand, a reorganisation came between the calls.
	if err := s.checkCanonical(ctx, *receipt.BlockNumber, receipt.BlockHash); err != nil {
		return nil, err
	}
	return nil, s.checkCanonical(ctx, block.Number, block.Hash)
}

func (s *node) checkCanonical(ctx context.Context, number Uint, hash Hash) error {
	now, err := s.header(ctx, "eth_getBlockByNumber", number)
	if err == nil && now.Hash != string(hash) {
		err = fmt.Errorf("block %d changed while it was read: %w", number, rpc.ErrNotYet)
	}
	return err
}
