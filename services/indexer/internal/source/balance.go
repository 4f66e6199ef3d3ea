package source

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
)

// Balancer is a source that can look balances up.
type Balancer interface {
	// Balances returns one for each look-up, in order. They are at the confirmed block, if there is one and the node
	// can answer for it, and otherwise at a newer block. An error stands for them all.
	Balances(ctx context.Context, confirmed *Header, lookups []ingest.BalanceLookup) ([]Balance, error)
}

// LongestScan bounds a call to [Balancer.Balances].
const LongestScan = 30 * time.Minute

// Balance is an amount after a block, or the reason why there is none.
type Balance struct {
	Amount *big.Int
	// Block needs only its height and hash.
	Block Header
	Err   error
}

// HasFailed is true of a fault that may pass.
func (b Balance) HasFailed() bool { return b.Err != nil && !IsUnsupported(b.Err) }

// UnsupportedError says why a node can never give a balance. Projects read it, so it never quotes the node.
type UnsupportedError string

func (e UnsupportedError) Error() string { return string(e) }

// The reasons that several families have.
const (
	ErrOtherAddress UnsupportedError = "the address is not one of this chain's"
	ErrOtherAsset   UnsupportedError = "the node has no balances of this kind of asset"
	ErrNotAToken    UnsupportedError = "the token gives no balance"
)

// IsUnsupported reports whether asking the same node again is of no use.
func IsUnsupported(err error) bool {
	_, ok := errors.AsType[UnsupportedError](err)
	return ok
}

// tipAttempts is how often a reading is made before a chain that keeps moving fails it.
const tipAttempts = 3

// AtTip is for a node whose answers name no block. They are of its tip if that is the same before and after read.
func AtTip(ctx context.Context, tip func(context.Context) (Header, error), read func() ([]Balance, error)) ([]Balance, error) {
	before, err := tip(ctx)
	if err != nil {
		return nil, err
	}
	for range tipAttempts {
		balances, err := read()
		if err != nil {
			return nil, err
		}
		after, err := tip(ctx)
		if err != nil {
			return nil, err
		}
		if after.Hash == before.Hash {
			for i := range balances {
				balances[i].Block = after
			}
			return balances, nil
		}
		before = after
	}
	return nil, fmt.Errorf("the chain moved during each reading: %w", rpc.ErrNotYet)
}
