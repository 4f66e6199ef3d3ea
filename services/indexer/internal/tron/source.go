package tron

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/indexer/internal/token"
)

// idDigits is how much of the end of the genesis block's id names a chain.
const idDigits = 8

// Family reads java-tron's HTTP API.
var Family = source.Family{Window: 8, MaxInFlight: 16, Sources: func(opts source.Options) func(*rpc.Client) source.Source {
	tokens := token.NewCache(opts.Log)
	return func(client *rpc.Client) source.Source { return &node{client: client, tokens: tokens} }
}}

var names = map[string]string{"tron:0xcd8690dc": "nile", "tron:0x94a9059e": "shasta"}

type node struct {
	client *rpc.Client
	tokens *token.Cache
	gid    atomic.Pointer[string]
	// noHeaders is set for a node that is too old to give a block without its transactions.
	noHeaders rpc.Pause
}

type byNumber struct {
	Number uint64 `json:"num"`
}

func (s *node) Chain(ctx context.Context) (source.Chain, error) {
	genesis, err := s.Header(ctx, 0)
	if err != nil {
		return source.Chain{}, err
	}
	id := genesis.Hash[max(len(genesis.Hash)-idDigits, 0):]
	gid := "tron:0x" + id
	if id == "2b6653dc" {
		gid = "tron:mainnet"
	}
	s.gid.Store(&gid)
	if name, known := names[gid]; known {
		id = name
	}
	return source.Chain{GID: gid, Registration: ingest.Blockchain{
		Name: "tron " + id, ShortName: "trx" + id, Family: family, Confirmation: ingest.Confirmation{AfterBlocks: new(uint64(19))},
	}}, nil
}

func (s *node) Latest(ctx context.Context) (source.Header, error) {
	return s.header(ctx, "/wallet", nil)
}

func (s *node) Finalized(ctx context.Context) (source.Header, error) {
	return s.header(ctx, "/walletsolidity", nil)
}

func (s *node) Header(ctx context.Context, number uint64) (source.Header, error) {
	header, err := s.header(ctx, "/wallet", &number)
	return header, noBlock(err)
}

// header takes nil for the newest block.
func (s *node) header(ctx context.Context, api string, number *uint64) (source.Header, error) {
	if s.noHeaders.Remaining() <= 0 {
		request := struct {
			Number string `json:"id_or_num,omitempty"`
			Detail bool   `json:"detail"`
		}{}
		if number != nil {
			request.Number = strconv.FormatUint(*number, 10)
		}
		block, err := s.block(ctx, api+"/getblock", request, number)
		if !errors.Is(err, rpc.ErrRefused) && !errors.Is(err, rpc.ErrNotYet) {
			return block.link(), err
		}
	}
	path, request := api+"/getnowblock", any(struct{}{})
	if number != nil {
		path, request = api+"/getblockbynum", byNumber{*number}
	}
	block, err := s.block(ctx, path, request, number)
	if err == nil && s.noHeaders.Remaining() <= 0 {
		s.noHeaders.Extend(time.Minute)
	}
	return block.link(), err
}

func (s *node) block(ctx context.Context, path string, request any, number *uint64) (Block, error) {
	block, err := rpc.Post[Block](ctx, s.client, path, request)
	if err == nil && (block.ID == "" || number != nil && block.Header.Raw.Number != *number) {
		err = fmt.Errorf("%s gave another block: %w", path, rpc.ErrNotYet)
	}
	return block, err
}

func noBlock(err error) error {
	switch {
	case errors.Is(err, rpc.ErrNotYet):
		return fmt.Errorf("%w (%w)", source.ErrNoBlock, err)
	case err != nil && rpc.Says(err.Error(), "lite fullnode"):
		return fmt.Errorf("%w, or needs node.openHistoryQueryWhenLiteFN: %w", source.ErrPruned, err)
	}
	return err
}

func (s *node) HeaderByHash(ctx context.Context, hash string) (source.Header, error) {
	block, err := s.block(ctx, "/wallet/getblockbyid", map[string]string{"value": hash}, nil)
	if errors.Is(err, rpc.ErrRefused) || errors.Is(err, rpc.ErrNotYet) {
		err = fmt.Errorf("%w (%w)", source.ErrNoBlock, err)
	}
	return block.link(), err
}

func (s *node) Block(ctx context.Context, number uint64) (source.Block, error) {
	block, err := s.block(ctx, "/wallet/getblockbynum", byNumber{number}, &number)
	if err != nil {
		return source.Block{}, noBlock(err)
	}
	var infos []Info
	if number == 0 { // its transactions never ran
		block.Transactions = nil
	} else if infos, err = rpc.Post[[]Info](ctx, s.client, "/wallet/gettransactioninfobyblocknum", byNumber{number}); err != nil {
		// Some versions answer {} for an empty block.
		if len(block.Transactions) > 0 || !errors.Is(err, rpc.ErrNotYet) {
			return source.Block{}, err
		}
	}
	// An outcome names its block only by number and time, and a rival block has another time.
	if len(infos) > 0 && infos[0].Milliseconds != block.Header.Raw.Milliseconds {
		if now, err := s.Header(ctx, number); err != nil || now.Hash != block.ID {
			return source.Block{}, fmt.Errorf("the block changed while it was read: %w", rpc.ErrNotYet)
		}
	}
	gid := *s.gid.Load()
	decoded, err := Decode(gid, &block, infos)
	if err == nil {
		s.tokens.Describe(ctx, s.call, tokenPrefix(gid), coin(gid), decoded.Transactions)
	}
	return decoded, err
}

func (s *node) Locate(ctx context.Context, txid string) (uint64, error) {
	var id data
	if txid = strings.TrimPrefix(txid, "0x"); id.UnmarshalText([]byte(txid)) != nil || len(id) != wordBytes {
		return 0, source.ErrNoTransaction
	}
	info, err := rpc.Post[Info](ctx, s.client, "/wallet/gettransactioninfobyid", map[string]string{"value": txid})
	if errors.Is(err, rpc.ErrNotYet) {
		return 0, source.ErrNoTransaction
	}
	return info.BlockNumber, noBlock(err)
}

func (s *node) call(ctx context.Context, contract string, getter token.Getter) ([]byte, error) {
	answer, err := rpc.Post[struct {
		Results []data `json:"constant_result"`
		Outcome struct {
			Code    string `json:"code"`
			Message string `json:"message"`
		} `json:"result"`
	}](ctx, s.client, "/wallet/triggerconstantcontract", map[string]string{
		"owner_address": toAddress(make([]byte, addressBytes)).hex(), "contract_address": address(contract).hex(), "function_selector": getter.Signature,
	})
	switch {
	case err != nil:
		return nil, err
	case len(answer.Results) == 0 || answer.Outcome.Code != "" && answer.Outcome.Code != "SUCCESS" || answer.Outcome.Message != "":
		return nil, rpc.ErrReverted
	}
	return answer.Results[0], nil
}
