package node

import (
	"context"
	"fmt"

	"github.com/chainbell/chainbell/services/evmindexer/internal/evm"
)

// ChainID returns the node's EIP-155 chain id.
func (c *Client) ChainID(ctx context.Context) (uint64, error) {
	id, err := call[evm.Uint](ctx, c, "eth_chainId")
	return uint64(id), err
}

// Latest returns the node's newest block.
func (c *Client) Latest(ctx context.Context) (evm.Header, error) {
	return c.header(ctx, "eth_getBlockByNumber", "latest")
}

// Finalized returns the newest final block. A chain without finality gives [ErrRefused] or [ErrNotYet].
func (c *Client) Finalized(ctx context.Context) (evm.Header, error) {
	return c.header(ctx, "eth_getBlockByNumber", "finalized")
}

// HeaderAt returns the block at a height of the node's chain.
func (c *Client) HeaderAt(ctx context.Context, height uint64) (evm.Header, error) {
	return c.header(ctx, "eth_getBlockByNumber", evm.Uint(height))
}

// HeaderByHash also finds a replaced block, if the node saw it and has kept it.
func (c *Client) HeaderByHash(ctx context.Context, hash evm.Hash) (evm.Header, error) {
	return c.header(ctx, "eth_getBlockByHash", hash)
}

func (c *Client) header(ctx context.Context, method string, block any) (evm.Header, error) {
	header, err := call[evm.Header](ctx, c, method, block, false)
	if err == nil && header.Hash == "" {
		return evm.Header{}, fmt.Errorf("%s: %w", method, ErrNotYet)
	}
	return header, err
}

// Call runs a read-only call on the latest state, since only an archive node has older ones.
func (c *Client) Call(ctx context.Context, contract evm.Address, data string) (evm.Data, error) {
	return call[evm.Data](ctx, c, "eth_call", struct {
		To   evm.Address `json:"to"`
		Data string      `json:"data"`
	}{contract, data}, "latest")
}

// PendingBlock lists the transactions that the node would mine next. Some nodes list their latest block instead.
func (c *Client) PendingBlock(ctx context.Context) ([]evm.Hash, error) {
	block, err := call[struct {
		Transactions []evm.Hash `json:"transactions"`
	}](ctx, c, "eth_getBlockByNumber", "pending", false)
	return block.Transactions, err
}

// NewPendingFilter asks the node to collect the hashes that enter its mempool, and returns the filter's id.
func (c *Client) NewPendingFilter(ctx context.Context) (string, error) {
	return call[string](ctx, c, "eth_newPendingTransactionFilter")
}

// FilterChanges returns the hashes collected since the last call.
func (c *Client) FilterChanges(ctx context.Context, filter string) ([]evm.Hash, error) {
	return call[[]evm.Hash](ctx, c, "eth_getFilterChanges", filter)
}

// Transaction returns a pending or mined transaction.
func (c *Client) Transaction(ctx context.Context, hash evm.Hash) (evm.PendingTransaction, error) {
	return call[evm.PendingTransaction](ctx, c, "eth_getTransactionByHash", hash)
}
