package bitcoin

import (
	"context"
	"encoding/hex"
	"fmt"
	"math/big"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	errNoScan   source.UnsupportedError = "the node has no scantxoutset"
	errUnlisted source.UnsupportedError = "the indexer doesn't know how this chain writes addresses"

	// busyPolls is the wait, in poll intervals, while the node runs another's scan. It runs one at a time.
	busyPolls = 5
)

// scan is the answer of scantxoutset.
type scan struct {
	IsWhole bool `json:"success"`
	// Older nodes name no block.
	Height   uint64    `json:"height"`
	Hash     string    `json:"bestblock"`
	Total    *satoshis `json:"total_amount"`
	Unspents []struct {
		Script string   `json:"scriptPubKey"`
		Amount satoshis `json:"amount"`
	} `json:"unspents"`
}

// Balances scans the unspent outputs, which a node has only for its tip. That takes minutes on Bitcoin, however few
// the addresses are.
func (s *node) Balances(ctx context.Context, _ *source.Header, lookups []ingest.BalanceLookup) ([]source.Balance, error) {
	chain := s.chain.Load()
	if !chain.IsListed {
		return nil, errUnlisted
	}
	balances := make([]source.Balance, len(lookups))
	scripts := make([]string, len(lookups))
	// Scripts are sent and not addresses, since one that the node can't read would fail the whole scan.
	var descriptors []string
	for i, lookup := range lookups {
		scripts[i] = hex.EncodeToString(chain.script(lookup.Address))
		switch {
		case lookup.AssetGID != chain.Coin.GID:
			balances[i].Err = source.ErrOtherAsset
		case scripts[i] == "":
			balances[i].Err = source.ErrOtherAddress
		default:
			descriptors = append(descriptors, "raw("+scripts[i]+")")
		}
	}
	if len(descriptors) == 0 {
		return balances, nil
	}
	found, err := s.scan(ctx, descriptors)
	if err != nil {
		return nil, err
	}
	sums, err := found.sums()
	if err != nil {
		return nil, err
	}
	for i, script := range scripts {
		balances[i].Amount = new(big.Int).SetUint64(uint64(sums[script]))
		balances[i].Block = source.Header{Height: found.Height, Hash: found.Hash}
	}
	return balances, nil
}

func (s *node) scan(ctx context.Context, descriptors []string) (scan, error) {
	for {
		before, err := s.Latest(ctx)
		if err != nil {
			return scan{}, err
		}
		found, err := rpc.Call[scan](rpc.WithHangAfter(ctx, source.LongestScan), s.client, "scantxoutset", "start", descriptors)
		switch {
		case rpc.Code(err) == rpc.MethodNotFound:
			return found, errNoScan
		case err != nil && rpc.Says(err.Error(), "already in progress") && rpc.Sleep(ctx, busyPolls*s.opts.PollInterval):
			continue
		case err != nil || found.Hash != "":
			return found, err
		}
		after, err := s.Latest(ctx)
		if err == nil && after.Hash != before.Hash {
			err = fmt.Errorf("a block came during scantxoutset, which names none: %w", rpc.ErrNotYet)
		}
		found.Height, found.Hash = after.Height, after.Hash
		return found, err
	}
}

// sums adds up the outputs by script. It refuses a scan in which something that is missing would pass for nothing.
func (s scan) sums() (map[string]satoshis, error) {
	sums := map[string]satoshis{}
	var total satoshis
	for _, out := range s.Unspents {
		sums[out.Script] += out.Amount
		total += out.Amount
	}
	if !s.IsWhole || s.Total == nil || *s.Total != total || sums[""] > 0 {
		return nil, fmt.Errorf("scantxoutset was aborted, or left out outputs: %w", rpc.ErrNotYet)
	}
	return sums, nil
}
