package ledger

import (
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/chainbell/chainbell/internal/gains"
	"github.com/chainbell/chainbell/services/internal/record"
)

// maxMemo bounds the bytes of a memo that each of a transaction's deposits repeats.
const maxMemo = 4096

// Deposit is what one tracked address gained in one asset in one transaction, fees aside.
type Deposit struct {
	Key            string    `json:"key" doc:"chain_gid/txid/address/asset_gid, each in its one form. Hold one credit for each key."`
	Revision       int64     `json:"revision" doc:"Rises with every change, also across a restore. Keep the highest of each key."`
	State          string    `json:"state" enum:"mempool,included,confirmed,orphaned,dropped,reversed" doc:"Its transaction's state. Credit only a confirmed one. A webhook says reversed of one that was corrected to nothing."`
	ChainGID       string    `json:"chain_gid" doc:"The chain."`
	Txid           string    `json:"txid" doc:"The transaction, in its one form."`
	BlockHeight    *uint64   `json:"block_height" doc:"Null for a transaction from the mempool."`
	CreatedAt      time.Time `json:"created_at" doc:"The transaction's own time."`
	Address        string    `json:"address" doc:"The project's address, in its one form."`
	Label          string    `json:"label" doc:"That address's label."`
	Asset          Asset     `json:"asset" doc:"What was gained."`
	Amount         Quantity  `json:"amount" doc:"What came from outside the project, and is safe to credit."`
	InternalAmount Quantity  `json:"internal_amount" doc:"What came from the project's own addresses, or from a conversion."`
	FromAddresses  []string  `json:"from_addresses" doc:"The first 20 addresses that sent it."`
	Memo           *string   `json:"memo" doc:"The transaction's memo, cut to 4 KiB, or null."`
}

// Holding is the deposit's address and asset.
func (d *Deposit) Holding() gains.Holding {
	return gains.Holding{Address: d.Address, AssetGID: d.Asset.GID}
}

// View is one project's view of a transaction: all that its deposits depend on beside the record.
type View struct {
	// ChainGID is the chain's own id, where the record may have an alias.
	ChainGID string
	State    string
	Revision int64
	// Places are those of the project's entries in the record's activity, in order.
	Places []uint32
	// Eras is empty unless the project's addresses changed between two reports of the transaction.
	Eras []Era
	// PaysDeposit says that the project has registered it as a payout to one of its own customers.
	PaysDeposit bool
	// ChangeAddresses are those that gain nothing by that.
	ChangeAddresses []string
}

// Era is the addresses whose deposits were first worked out together, and the project's other addresses in the
// transaction that it did not track then. Both are sorted.
type Era struct{ Addresses, Untracked []string }

// Revision turns a fact's time into a deposit's revision. Microseconds are exact in any JSON parser.
func Revision(unixNano int64) int64 { return unixNano / int64(time.Microsecond) }

// Key names a deposit.
func Key(chainGID, txid string, h gains.Holding) string {
	return chainGID + "/" + txid + "/" + h.Address + "/" + h.AssetGID
}

// Deposits returns a project's deposits in a transaction, in the order of their first entries and with no labels.
func Deposits(tx *record.Transaction, v View) []Deposit {
	entries := make([]gains.Entry, 0, len(v.Places))
	for _, place := range v.Places {
		a := &tx.Activity[place]
		if !a.IsFee() {
			holding := gains.Holding{Address: a.Address, AssetGID: a.AssetGID}
			entries = append(entries, gains.Entry{Holding: holding, Delta: a.Delta(), IsConversion: a.IsConversion})
		}
	}
	found := map[gains.Holding]gains.Gain{}
	if len(v.Eras) == 0 {
		for _, gain := range gains.Split(entries, transfersTo(tx, entries)) {
			found[gain.Holding] = gain
		}
	}
	for _, era := range v.Eras {
		own := without(entries, func(e gains.Entry) bool { return has(era.Untracked, e.Address) })
		for _, gain := range gains.Split(own, transfersTo(tx, own)) {
			if has(era.Addresses, gain.Address) {
				found[gain.Holding] = gain
			}
		}
	}
	if v.PaysDeposit {
		for _, gain := range paidOut(tx, entries) {
			if !has(v.ChangeAddresses, gain.Address) {
				found[gain.Holding] = gain
			}
		}
	}

	deposits := make([]Deposit, 0, len(found))
	for _, e := range entries {
		if gain, ok := found[e.Holding]; ok {
			deposits = append(deposits, Describe(tx, v, gain))
			delete(found, e.Holding)
		}
	}
	return deposits
}

// Describe makes a deposit of a gain.
func Describe(tx *record.Transaction, v View, gain gains.Gain) Deposit {
	d := Deposit{
		Key: Key(v.ChainGID, tx.Txid, gain.Holding), Revision: v.Revision, State: v.State, ChainGID: v.ChainGID, Txid: tx.Txid,
		CreatedAt: inUTC(tx.CreatedAt), Address: gain.Address, Asset: AssetOf(tx, gain.AssetGID), FromAddresses: tx.Senders(gain.Holding),
	}
	d.Amount = QuantityOf(gain.Outside, d.Asset.Decimals)
	d.InternalAmount = QuantityOf(gain.Internal, d.Asset.Decimals)
	if tx.Block.Hash != "" {
		d.BlockHeight = new(tx.Block.Height)
	}
	if tx.Memo != "" {
		d.Memo = new(strings.ToValidUTF8(tx.Memo[:min(len(tx.Memo), maxMemo)], ""))
	}
	return d
}

// inUTC leaves a time in its zone if its year would otherwise be one that RFC 3339 can't spell.
func inUTC(at time.Time) time.Time {
	if at.UTC().Year() < 0 || at.UTC().Year() > 9999 {
		return at
	}
	return at.UTC()
}

func transfersTo(tx *record.Transaction, entries []gains.Entry) (transfers []gains.Transfer) {
	isListed := make(map[gains.Holding]bool, len(entries))
	for _, e := range entries {
		if !isListed[e.Holding] {
			isListed[e.Holding] = true
			transfers = append(transfers, tx.TransfersTo(e.Holding)...)
		}
	}
	return transfers
}

// paidOut returns what a payout's receivers gain if its money counts as coming from outside. Its payers are the holdings
// that spend before they receive, or that lose on the whole.
func paidOut(tx *record.Transaction, entries []gains.Entry) []gains.Gain {
	spendsFirst := map[gains.Holding]bool{}
	net := map[gains.Holding]*big.Int{}
	for _, e := range entries {
		if net[e.Holding] == nil {
			net[e.Holding] = new(big.Int)
			spendsFirst[e.Holding] = e.Delta.Sign() < 0
		}
		net[e.Holding].Add(net[e.Holding], e.Delta)
	}
	isPayer := func(h gains.Holding) bool { return spendsFirst[h] || net[h] != nil && net[h].Sign() < 0 }
	entries = without(entries, func(e gains.Entry) bool { return isPayer(e.Holding) && e.Delta.Sign() < 0 })
	transfers := slices.DeleteFunc(transfersTo(tx, entries), func(t gains.Transfer) bool {
		return isPayer(gains.Holding{Address: t.From, AssetGID: t.AssetGID})
	})
	return slices.DeleteFunc(
		gains.Split(entries, transfers),
		func(g gains.Gain) bool { return isPayer(g.Holding) || g.Outside.Sign() == 0 },
	)
}

func without(entries []gains.Entry, isLeftOut func(gains.Entry) bool) []gains.Entry {
	return slices.DeleteFunc(slices.Clone(entries), isLeftOut)
}

func has(sorted []string, address string) bool {
	_, found := slices.BinarySearch(sorted, address)
	return found
}

// ByHolding indexes a transaction's deposits.
func ByHolding(deposits []Deposit) map[gains.Holding]*Deposit {
	index := make(map[gains.Holding]*Deposit, len(deposits))
	for i := range deposits {
		index[deposits[i].Holding()] = &deposits[i]
	}
	return index
}
