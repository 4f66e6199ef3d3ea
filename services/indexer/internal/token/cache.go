package token

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

const (
	cachedTokens      = 25_000
	concurrentLookUps = 16
	// lookUpBudget bounds how long one block waits for token details. They are optional, and its deposits are not.
	lookUpBudget = 4 * time.Second
	// oddTokenRetry allows for a proxy that is set up later, and for a node that had not seen the contract yet.
	oddTokenRetry = time.Hour
)

// Getter is a function of a contract that takes no arguments.
type Getter struct{ Signature, Selector string }

var (
	decimalsGetter = Getter{"decimals()", "0x313ce567"}
	symbolGetter   = Getter{"symbol()", "0x95d89b41"}
	nameGetter     = Getter{"name()", "0x06fdde03"}
)

// Caller calls a getter, and gives [rpc.ErrReverted] if the contract fails.
type Caller func(ctx context.Context, contract string, getter Getter) ([]byte, error)

// Cache remembers what one chain's contracts said of themselves. It is safe for concurrent use.
type Cache struct {
	log      *slog.Logger
	fetches  singleflight.Group
	warnings rate.Sometimes

	mu      sync.Mutex
	entries source.Recent[string, entry]
}

type entry struct {
	token    ingest.Token
	oddUntil time.Time // zero for a token that has details
}

// NewCache returns an empty cache.
func NewCache(log *slog.Logger) *Cache {
	return &Cache{
		log: log, warnings: rate.Sometimes{Interval: time.Minute}, entries: source.Recent[string, entry]{Limit: cachedTokens},
	}
}

// Describe adds formatted amounts and references to records. A token's id is prefix and then its contract, and a coin
// with no symbol is left undescribed.
func (c *Cache) Describe(ctx context.Context, call Caller, prefix string, coin ingest.Token, txs []source.Transaction) {
	var gids []string
	seen := map[string]bool{}
	note := func(gid string) {
		if strings.HasPrefix(gid, prefix) && !seen[gid] {
			seen[gid] = true
			gids = append(gids, gid)
		}
	}
	for i := range txs {
		note(txs[i].Item.Details.FeeAssetGID)
		for _, event := range txs[i].Item.Details.Events {
			note(event.AssetGID)
		}
	}
	tokens := c.LookUp(ctx, call, prefix, gids)
	if coin.Symbol != "" {
		tokens[coin.GID] = coin
	}
	for i := range txs {
		txs[i].Describe(coin.GID, tokens)
	}
}

// LookUp returns the details of those tokens that have any. It can't fail: a token that the node would not describe this
// time is left out unless it is listed, and is asked about again the next time.
func (c *Cache) LookUp(ctx context.Context, call Caller, prefix string, gids []string) map[string]ingest.Token {
	budget, cancel := context.WithTimeout(ctx, lookUpBudget)
	defer cancel()

	var group errgroup.Group
	group.SetLimit(concurrentLookUps)
	for _, gid := range gids {
		if _, ok := c.cached(gid); !ok {
			group.Go(func() error {
				// The blocks that are read together mostly name the same tokens.
				_, err, _ := c.fetches.Do(gid, func() (any, error) { return nil, c.fetch(budget, call, gid, gid[len(prefix):]) })
				return err
			})
		}
	}
	if err := group.Wait(); err != nil && ctx.Err() == nil {
		c.warnings.Do(func() {
			c.log.WarnContext(ctx, "a token look-up failed; publishing amounts of unlisted tokens without formatted", "error", err)
		})
	}

	tokens := make(map[string]ingest.Token, len(gids)+1)
	for _, gid := range gids {
		e, ok := c.cached(gid)
		if ok && e.oddUntil.IsZero() {
			tokens[gid] = e.token
		} else if listed, ok := family.TokenOf(gid); ok {
			tokens[gid] = source.Token(listed)
		}
	}
	return tokens
}

func (c *Cache) cached(gid string) (entry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries.Get(gid)
	return e, ok && (e.oddUntil.IsZero() || time.Now().Before(e.oddUntil))
}

func (c *Cache) fetch(ctx context.Context, call Caller, gid, contract string) error {
	if _, ok := c.cached(gid); ok {
		return nil
	}
	token, ok, err := ask(ctx, call, contract)
	if err != nil {
		return err
	}
	token.GID = gid
	e := entry{token: token}
	if !ok {
		e.oddUntil = time.Now().Add(oddTokenRetry)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Put(gid, e)
	return nil
}

// ask returns false for a fault of the contract, and an error for a fault of the node.
func ask(ctx context.Context, call Caller, contract string) (token ingest.Token, ok bool, err error) {
	get := func(getter Getter) (result []byte) {
		result, err = call(ctx, contract, getter)
		if errors.Is(err, rpc.ErrReverted) {
			err = nil
		}
		return result
	}
	token.Decimals, ok = parseDecimals(get(decimalsGetter))
	if !ok {
		return token, false, err
	}
	token.Symbol, ok = parseText(get(symbolGetter))
	if !ok {
		return token, false, err
	}
	name, _ := parseText(get(nameGetter))
	token.Name = cmp.Or(name, token.Symbol)
	return token, true, err
}
