package evmindexer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/services/evmindexer/internal/evm"
	"github.com/chainbell/chainbell/services/evmindexer/internal/node"
)

const (
	cachedTokens      = 25_000
	concurrentLookUps = 8
	// lookUpBudget bounds how long one block waits for token details. They are optional, and its deposits are not.
	lookUpBudget = 10 * time.Second
	// oddTokenRetry allows for a proxy that is set up later, and for a node that had not seen the contract yet.
	oddTokenRetry = time.Hour
)

type contractCaller interface {
	Call(ctx context.Context, contract evm.Address, data string) (evm.Data, error)
}

// tokenCache remembers what contracts said of themselves. It is safe for concurrent use.
type tokenCache struct {
	node contractCaller
	log  *slog.Logger

	mu      sync.Mutex
	entries recent[evm.Address, tokenEntry]
}

type tokenEntry struct {
	token    evm.Token
	oddUntil time.Time // zero for a token that has details
}

func newTokenCache(node contractCaller, log *slog.Logger) *tokenCache {
	return &tokenCache{node: node, log: log, entries: recent[evm.Address, tokenEntry]{limit: cachedTokens}}
}

// lookUp returns the details of those contracts that have any. It can't fail: a token that the node would not
// describe this time is left out, and is asked about again the next time.
func (c *tokenCache) lookUp(ctx context.Context, contracts []evm.Address) map[evm.Address]evm.Token {
	budget, cancel := context.WithTimeout(ctx, lookUpBudget)
	defer cancel()

	entries := make([]*tokenEntry, len(contracts))
	var group errgroup.Group
	group.SetLimit(concurrentLookUps)
	for i, contract := range contracts {
		if entries[i] = c.cached(contract); entries[i] == nil {
			group.Go(func() (err error) {
				entries[i], err = c.fetch(budget, contract)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil && ctx.Err() == nil {
		c.log.WarnContext(ctx, "a token look-up failed; publishing its amounts without formatted", "error", err)
	}

	tokens := make(map[evm.Address]evm.Token, len(contracts))
	for i, entry := range entries {
		if entry != nil && entry.oddUntil.IsZero() {
			tokens[contracts[i]] = entry.token
		}
	}
	return tokens
}

func (c *tokenCache) cached(contract evm.Address) *tokenEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry, ok := c.entries.get(contract); ok && (entry.oddUntil.IsZero() || time.Now().Before(entry.oddUntil)) {
		return &entry
	}
	return nil
}

func (c *tokenCache) fetch(ctx context.Context, contract evm.Address) (*tokenEntry, error) {
	token, ok, err := c.ask(ctx, contract)
	if err != nil {
		return nil, err
	}
	entry := tokenEntry{token: token}
	if !ok {
		entry.oddUntil = time.Now().Add(oddTokenRetry)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.put(contract, entry)
	return &entry, nil
}

// ask returns false for a fault of the contract, and an error for a fault of the node.
func (c *tokenCache) ask(ctx context.Context, contract evm.Address) (token evm.Token, ok bool, err error) {
	call := func(data string) (result evm.Data) {
		if result, err = c.node.Call(ctx, contract, data); errors.Is(err, node.ErrReverted) {
			err = nil
		}
		return result
	}
	if token.Decimals, ok = evm.ParseDecimals(call(evm.DecimalsCall)); !ok {
		return token, false, err
	}
	if token.Symbol, ok = evm.ParseText(call(evm.SymbolCall)); !ok {
		return token, false, err
	}
	name, _ := evm.ParseText(call(evm.NameCall))
	token.Name = cmp.Or(name, token.Symbol)
	return token, true, err
}
