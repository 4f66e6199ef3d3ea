package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/services/evmindexer/internal/evm"
)

// blockReceiptsRetry is how long receipts are read one by one before eth_getBlockReceipts is tried again.
const blockReceiptsRetry = 10 * time.Minute

// Block returns the block at a height, with a receipt for each transaction in the same order.
func (c *Client) Block(ctx context.Context, height uint64) (evm.Block, []evm.Receipt, error) {
	block, err := call[evm.Block](ctx, c, "eth_getBlockByNumber", evm.Uint(height), true)
	if err != nil {
		return evm.Block{}, nil, err
	}
	if block.Hash == "" || uint64(block.Number) != height {
		return evm.Block{}, nil, fmt.Errorf("eth_getBlockByNumber gave another block: %w", ErrNotYet)
	}
	if len(block.Transactions) == 0 {
		return block, nil, nil
	}
	receipts, err := c.receipts(ctx, block)
	return block, receipts, err
}

func (c *Client) receipts(ctx context.Context, block evm.Block) ([]evm.Receipt, error) {
	var (
		listed  []evm.Receipt
		listErr error
	)
	if c.noBlockReceiptsUntil.remaining() <= 0 {
		// Providers refuse this method with -32601, -32600, -32001 or an HTTP status, so any failure falls back.
		listed, listErr = call[[]evm.Receipt](ctx, c, "eth_getBlockReceipts", block.Number)
		if errors.Is(listErr, errRateLimited) {
			return nil, listErr
		}
	}
	// Matching by hash copes with a list that has system receipts added, or some missing.
	byHash := make(map[evm.Hash]evm.Receipt, len(listed))
	for _, receipt := range listed {
		byHash[receipt.TransactionHash] = receipt
	}

	receipts := make([]evm.Receipt, len(block.Transactions))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxInFlight)
	for i, tx := range block.Transactions {
		var ok bool
		if receipts[i], ok = byHash[tx.Hash]; !ok {
			group.Go(func() (err error) {
				receipts[i], err = call[evm.Receipt](ctx, c, "eth_getTransactionReceipt", tx.Hash)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, receipt := range receipts {
		if receipt.BlockHash != block.Hash { // a reorganisation came between the calls
			return nil, fmt.Errorf("a receipt is from another block: %w", ErrNotYet)
		}
	}
	if listErr != nil && !errors.Is(listErr, ErrNotYet) {
		c.noBlockReceiptsUntil.extend(blockReceiptsRetry)
	}
	return receipts, nil
}
