package evm

import (
	"math/big"
	"slices"

	"golang.org/x/crypto/sha3"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/token"
)

// Topics are kept as their 32 bytes.
var (
	transferTopic       = topic("Transfer(address,address,uint256)")
	approvalTopic       = topic("Approval(address,address,uint256)")
	transferSingleTopic = topic("TransferSingle(address,address,address,uint256,uint256)")
	transferBatchTopic  = topic("TransferBatch(address,address,address,uint256[],uint256[])")
	wrapTopic           = topic("Deposit(address,uint256)")
	unwrapTopic         = topic("Withdrawal(address,uint256)")
	// ERC-223 and ERC-677 tokens log this, nearly always beside a plain Transfer.
	transferWithDataTopic = topic("Transfer(address,address,uint256,bytes)")
)

// cryptoKitties predates ERC-721, and indexes none of its Transfer's arguments.
const cryptoKitties Address = "0x06012c8cf97bead5deae237070f9587f8e7a266d"

func topic(signature string) string { return string(keccak([]byte(signature))) }

func keccak(data []byte) []byte {
	hash := sha3.NewLegacyKeccak256()
	hash.Write(data)
	return hash.Sum(nil)
}

func (l Log) is(topic string) bool { return len(l.Topics) > 0 && string(l.Topics[0]) == topic }

// args reads an event of two addresses and a number, however many of them are indexed.
func (l Log) args() (move, bool) {
	words := slices.Clone(l.Topics[1:])
	for i := 0; len(words) < 3 && i < len(l.Data)/wordBytes; i++ {
		words = append(words, l.Data.word(i))
	}
	if len(words) != 3 || !words[0].isAddress() || !words[1].isAddress() || len(words[2]) != wordBytes {
		return move{}, false
	}
	return move{words[0].address(), words[1].address(), words[2].number()}, true
}

// erc20 reads an event in the standard's shape. ERC-721's have the same signatures, but a fourth topic.
func (l Log) erc20(topic string) (move, bool) {
	if !l.is(topic) || len(l.Topics) != 3 {
		return move{}, false
	}
	return l.args()
}

// isUnindexed is true of a Transfer from before the standards, whose number may be an amount or an NFT's id.
func (l Log) isUnindexed() bool {
	return l.is(transferTopic) && len(l.Topics) == 1 && len(l.Data) == 3*wordBytes
}

// Doubtful lists the contracts whose logs are amounts only if they have decimals.
func (c Chain) Doubtful(txs []Executed) (gids []string) {
	for i := range txs {
		for _, log := range txs[i].Receipt.Logs {
			if log.isUnindexed() && !c.isKitties(log) {
				gids = append(gids, c.tokenGID(log.Address))
			}
		}
	}
	slices.Sort(gids)
	return slices.Compact(gids)
}

func (c Chain) isKitties(log Log) bool { return c.id == 1 && log.Address == cryptoKitties }

// tokenLogs adds the fungible transfers, and returns the approvals.
func (r *record) tokenLogs(logs []Log, fungible map[string]ingest.Token) (approvals []Log) {
	var withData []Address
	plain := map[Address]bool{}
	for _, log := range logs {
		switch {
		case log.is(approvalTopic):
			if _, ok := log.erc20(approvalTopic); ok {
				approvals = append(approvals, log)
			}
		case log.is(transferWithDataTopic):
			withData = append(withData, log.Address)
		case log.is(transferTopic) && !r.isERC721(log):
			m, ok := log.args()
			if ok && (len(log.Topics) == 3 || log.isUnindexed() && fungible[r.chain.tokenGID(log.Address)].Decimals > 0) {
				r.token(log.Address, m)
				plain[log.Address] = true
			} else {
				r.unclassified++
			}
		}
	}
	for _, contract := range withData {
		if !plain[contract] {
			r.unclassified++
		}
	}
	return approvals
}

func (r *record) wrapLogs(logs []Log) {
	var wraps []token.Wrap
	for _, log := range logs {
		wrap, ok := token.ReadWrap(log.Topics, log.Data)
		if ok && log.Topics[1].isAddress() {
			wrap.Asset = r.chain.tokenGID(log.Address)
			wrap.Holder = string(log.Topics[1].address())
			wraps = append(wraps, wrap)
		}
	}
	coin := token.WrappedCoin{CoinGID: r.chain.native.GID, TokenGID: r.chain.listed.Wrapped.GID, ZeroAddress: string(zeroAddress)}
	r.unclassified += coin.AddWraps(&r.Transaction, wraps)
}

func (r *record) isERC721(log Log) bool {
	return log.is(transferTopic) && (len(log.Topics) == 4 || log.isUnindexed() && r.chain.isKitties(log))
}

func (r *record) nftLogs(logs []Log) {
	for _, log := range logs {
		switch {
		case r.isERC721(log):
			if m, ok := log.args(); ok {
				r.nft("erc721", log.Address, m.amount, move{m.from, m.to, big.NewInt(1)})
			} else {
				r.unclassified++
			}
		case log.is(transferSingleTopic) || log.is(transferBatchTopic):
			ids, amounts, ok := log.erc1155()
			if !ok {
				r.unclassified++
			}
			for i := range len(ids) / wordBytes {
				r.nft(
					"erc1155",
					log.Address,
					ids.word(i).number(),
					move{log.Topics[2].address(), log.Topics[3].address(), amounts.word(i).number()},
				)
			}
		}
	}
}

func (r *record) nft(standard string, contract Address, id *big.Int, m move) {
	r.Transfer(
		"nft_transfer",
		r.chain.GID+"/"+standard+":"+string(contract)+"/"+id.String(),
		string(m.from),
		string(m.to),
		m.amount.String(),
	)
}

// erc1155 returns two lists of words of one length.
func (l Log) erc1155() (ids, amounts Data, ok bool) {
	if len(l.Topics) != 4 || !l.Topics[2].isAddress() || !l.Topics[3].isAddress() || len(l.Data) < 2*wordBytes {
		return nil, nil, false
	}
	if l.is(transferSingleTopic) {
		return l.Data.word(0), l.Data.word(1), true
	}
	ids, hasIDs := l.Data.list(0)
	amounts, hasAmounts := l.Data.list(1)
	if !hasIDs || !hasAmounts || len(ids) != len(amounts) {
		return nil, nil, false
	}
	return ids, amounts, true
}

// list returns the words of the ABI array that the i-th word points to.
func (d Data) list(i int) (Data, bool) {
	offset := d.word(i).number()
	if offset.Cmp(big.NewInt(int64(len(d)-wordBytes))) > 0 {
		return nil, false
	}
	rest := d[offset.Int64():]
	length := rest.word(0).number()
	if length.Cmp(big.NewInt(int64(len(rest)/wordBytes-1))) > 0 {
		return nil, false
	}
	return rest[wordBytes:][:length.Int64()*wordBytes], true
}
