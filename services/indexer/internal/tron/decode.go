package tron

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/indexer/internal/token"
	"github.com/chainbell/chainbell/services/internal/family"
)

const transferTopic = "ddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef" // Transfer(address,address,uint256)

var zeroAddress = toAddress(make([]byte, addressBytes))

// movesNothing are the contracts that cost their fee and no more. Any other that is not read is counted: staking, rewards,
// issuing, the built-in exchanges, and whatever Tron adds.
var movesNothing = []string{
	"AccountCreateContract", "AccountUpdateContract", "AccountPermissionUpdateContract", "SetAccountIdContract",
	"VoteWitnessContract", "WitnessUpdateContract", "UpdateBrokerageContract", "UpdateAssetContract",
	"ProposalCreateContract", "ProposalApproveContract", "ProposalDeleteContract",
	"UpdateSettingContract", "UpdateEnergyLimitContract", "ClearABIContract",
	"DelegateResourceContract", "UnDelegateResourceContract",
}

func isCall(kind string) bool { return kind == "TriggerSmartContract" || kind == "CreateSmartContract" }

func tokenPrefix(chainGID string) string { return chainGID + "/trc20:" }

func (b *Block) link() source.Header {
	raw := b.Header.Raw
	return source.Header{
		Number: raw.Number, Height: raw.Number, Hash: b.ID, Parent: cmp.Or(raw.Parent, strings.Repeat("0", 64)),
		Time: source.BlockTime(raw.Milliseconds / 1000),
	}
}

type record struct {
	source.Transaction
	coinGID      string
	unclassified *int
}

// Decode turns a block and its transactions' outcomes into records.
func Decode(chain *family.Chain, block *Block, infos []Info) (source.Block, error) {
	out := source.Block{Header: block.link(), Transactions: make([]source.Transaction, 0, len(block.Transactions))}
	byID := make(map[string]*Info, len(infos))
	for i := range infos {
		byID[infos[i].ID] = &infos[i]
	}
	hasTransactions := out.Number > 0 && strings.Trim(block.Header.Raw.TransactionsRoot, "0") != ""
	if len(byID) > len(block.Transactions) || hasTransactions && len(block.Transactions) == 0 {
		return out, fmt.Errorf("the node left out some of the block's transactions: %w", rpc.ErrNotYet)
	}
	for i := range block.Transactions {
		tx := &block.Transactions[i]
		info := byID[tx.ID]
		if info == nil || info.BlockNumber != out.Number || len(tx.Raw.Contracts) == 0 {
			return out, fmt.Errorf("transaction %s has no outcome in this block (the node needs transHistory.switch on): %w", tx.ID, rpc.ErrNotYet)
		}
		if !isWhole(tx, info) {
			return out, fmt.Errorf("the node left out what transaction %s does, or how it ended: %w", tx.ID, rpc.ErrNotYet)
		}
		r := record{coinGID: chain.Coin.GID, unclassified: &out.Unclassified}
		r.Transaction = source.NewTransaction(chain.GID, family.Tron, tx.ID, &out.Header, block.Header.Raw.Milliseconds/1000)
		kind, p := tx.Raw.Contracts[0].Type, &tx.Raw.Contracts[0].Parameter.Value
		r.Item.Details.IsSuccess = succeeded(tx, info)
		r.Item.Details.Fee.Base = strconv.FormatUint(info.Fee, 10)
		r.Item.Details.Memo = tx.memo()
		if p.Owner != "" { // a shielded transfer has none
			r.Out(source.Fee, r.coinGID, string(p.Owner), r.Item.Details.Fee.Base)
		}
		if r.Item.Details.IsSuccess {
			r.contract(kind, p, info)
			r.logs(info)
			r.internal(info)
			r.wraps(info, chain.Wrapped.GID)
		}
		out.Transactions = append(out.Transactions, r.Transaction)
	}
	return out, nil
}

func (tx *Transaction) memo() string {
	note, err := hex.DecodeString(tx.Raw.Note)
	if err != nil {
		return ""
	}
	return source.Memo(note)
}

// isWhole is false for a transfer with no parties, and for a call with no result: only calls can be mined and fail.
func isWhole(tx *Transaction, info *Info) bool {
	kind, p := tx.Raw.Contracts[0].Type, &tx.Raw.Contracts[0].Parameter.Value
	if kind == "" || strings.HasPrefix(kind, "Transfer") && (p.Owner == "" || p.To == "" || p.Amount == 0) {
		return false
	}
	saysSuccess := info.Receipt.Result == "SUCCESS" || len(tx.Results) > 0 && tx.Results[0].Contract == "SUCCESS"
	return !isCall(kind) || saysSuccess || !succeeded(tx, info)
}

// succeeded wants no sign of failure in any of the places that the chain writes. The rest of a transaction's results is
// as it was broadcast, outside its signature, so whoever relays it can write there.
func succeeded(tx *Transaction, info *Info) bool {
	fine := func(result string) bool {
		return result == "" || result == "SUCCESS" || result == "SUCESS" || result == "DEFAULT" //nolint:misspell // The protocol spells it both ways.
	}
	if len(tx.Results) > 0 && !fine(tx.Results[0].Contract) {
		return false
	}
	return fine(info.Result) && fine(info.Receipt.Result)
}

func (r *record) contract(kind string, p *parameters, info *Info) {
	switch kind {
	case "TransferContract":
		r.move(source.NativeTransfer, r.coinGID, p.Owner, p.To, p.Amount)
	case "TransferAssetContract":
		id := p.AssetName
		decoded, err := hex.DecodeString(id)
		if err == nil {
			id = string(decoded)
		}
		r.move(source.TokenTransfer, r.trc10(id), p.Owner, p.To, p.Amount)
	case "TriggerSmartContract", "CreateSmartContract":
		to := cmp.Or(p.Contract, info.Contract)
		r.move(source.NativeTransfer, r.coinGID, p.Owner, to, cmp.Or(p.CallValue, p.NewContract.CallValue))
		r.move(source.TokenTransfer, r.trc10(strings.Trim(string(p.TokenID), `"`)), p.Owner, to, p.CallTokenValue)
	case "ParticipateAssetIssueContract": // how many tokens it bought is in no answer
		r.move(source.NativeTransfer, r.coinGID, p.Owner, p.To, p.Amount)
		*r.unclassified++
	default:
		if !slices.Contains(movesNothing, kind) {
			*r.unclassified++
		}
	}
}

// trc10 returns nothing for a token's name, which stood for its id until 2019.
func (r *record) trc10(id string) string {
	n, err := strconv.ParseUint(strings.Trim(id, "\x00"), 10, 63)
	if err != nil || n <= 1_000_000 {
		return ""
	}
	return r.Item.ChainGID + "/trc10:" + strconv.FormatUint(n, 10)
}

func (r *record) move(kind, asset string, from, to address, amount int64) {
	switch {
	case amount == 0:
	case amount < 0 || asset == "" || from == "" || to == "":
		*r.unclassified++
	default:
		r.Transfer(kind, asset, string(from), string(to), strconv.FormatInt(amount, 10))
	}
}

func (r *record) logs(info *Info) {
	for _, log := range info.Logs {
		if len(log.Topics) == 0 || hex.EncodeToString(log.Topics[0]) != transferTopic {
			continue
		}
		// A fourth topic is a TRC-721 token's id.
		if len(log.Topics) != 3 || len(log.Topics[1]) != wordBytes || len(log.Topics[2]) != wordBytes || len(log.Data) < wordBytes || log.Address == "" {
			*r.unclassified++
			continue
		}
		r.Transfer(source.TokenTransfer, tokenPrefix(r.Item.ChainGID)+string(log.Address), string(toAddress(log.Topics[1])), string(toAddress(log.Topics[2])),
			new(big.Int).SetBytes(log.Data[:wordBytes]).String())
	}
}

func (r *record) wraps(info *Info, wrappedGID string) {
	var wraps []token.Wrap
	for _, log := range info.Logs {
		if wrap, ok := token.ReadWrap(log.Topics, log.Data); ok {
			wrap.Asset = tokenPrefix(r.Item.ChainGID) + string(log.Address)
			wrap.Holder = string(toAddress(log.Topics[1]))
			wraps = append(wraps, wrap)
		}
	}
	coin := token.WrappedCoin{CoinGID: r.coinGID, TokenGID: wrappedGID, ZeroAddress: string(zeroAddress)}
	*r.unclassified += coin.AddWraps(&r.Transaction, wraps)
}

// internal reads only calls that pay. Staking and delegating are listed with an amount and a receiver too, who gets none
// of it. Staking and rewards do change the caller's balance, and are counted.
func (r *record) internal(info *Info) {
	for _, call := range info.Internal {
		note := string(call.Note)
		if call.Rejected || rpc.Says(note, "delegate", "vote") {
			continue
		}
		for _, value := range call.Values {
			if note != "call" && note != "create" && note != "suicide" && value.Amount != 0 {
				*r.unclassified++
				continue
			}
			asset := r.coinGID
			if value.TokenID != "" {
				asset = r.trc10(value.TokenID)
			}
			r.move(source.InternalTransfer, asset, call.From, call.To, value.Amount)
		}
	}
}
