package record

import (
	"bytes"
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/family"
)

// Transaction is what matching needs from a record of POST /ingest/transactions.
type Transaction struct {
	// Raw is the record, as published.
	Raw []byte
	// ChainGID is as published, and Txid in its one form.
	ChainGID  string
	Txid      string
	CreatedAt time.Time
	Activity  []Activity
	// Block is the zero value for a transaction in the mempool.
	Block  Block
	Family string
	// Failed is set by "is_success": false.
	Failed, IsCoinbase bool
	// Part is the zero value for a transaction that came whole.
	Part Part
	Memo string

	// misplacedBlock names a block that is not in the details, where alone it counts.
	misplacedBlock                 string
	item, activity, tokens, events Span
	movements                      *movements
	// otherReferences are the members of references, name and value, that Chainbell doesn't know.
	otherReferences []Span
	stubDigest      uint64
}

// Block names a block. Its hash is in its one form.
type Block struct {
	Hash   string
	Height uint64
}

// Activity is one change of one address's balance.
type Activity struct {
	// Address and AssetGID are in their one form; Spelling is the address as published.
	Address, Spelling, AssetGID string
	Direction, EntryKind        string
	// Amount is the absolute delta in base units: digits, with no leading zeros.
	Amount []byte
	// IsConversion marks one side of a change of form, such as wrapping a coin.
	IsConversion bool

	span Span
}

// rememberedAssets bounds Reader.assets.
const rememberedAssets = 256

var (
	recordFields   = []string{"item"}
	itemFields     = []string{"chain_gid", "txid", "created_at", "activity", "details"}
	activityFields = []string{"address", "asset_gid", "direction", "delta"}
	amountFields   = []string{"base"}
	detailsFields  = []string{"family"}
	blockFields    = []string{"block_hash", "block_height"}
	directions     = []string{"in", "out"}
)

// ParseTransaction checks a record. Whether its chain is known is the caller's to check.
func ParseTransaction(raw []byte) (*Transaction, error) { return parseTransaction(raw, Read) }

// ParseStored reads a record that has been checked before. One that was joined from parts is past a record's limit.
func ParseStored(raw []byte) (*Transaction, error) { return parseTransaction(raw, read) }

func parseTransaction(raw []byte, read func([]byte, func(*Reader) error) error) (*Transaction, error) {
	tx := &Transaction{Raw: raw, Activity: make([]Activity, 0, 4)}
	err := read(raw, func(r *Reader) error {
		return r.Object(recordFields, func(name []byte) (err error) {
			switch string(name) {
			case "item":
				tx.item, err = r.Span(func() error { return tx.readItem(r) })
				return err
			case "references":
				return tx.readReferences(r)
			case stubDigestField:
				tx.stubDigest, err = r.Height()
				return err
			}
			return tx.skip(r, "", name)
		})
	})
	if err != nil {
		return nil, err
	}
	// This waits until the end, since chain_gid may come after the entries.
	if canonical.HasTwoSpellings(tx.ChainGID) {
		for i := range tx.Activity {
			tx.Activity[i].Address = address.FormOn(tx.ChainGID, tx.Activity[i].Spelling)
		}
	}
	return tx, nil
}

func (tx *Transaction) readItem(r *Reader) error {
	return r.Object(itemFields, func(name []byte) (err error) {
		switch string(name) {
		case "chain_gid":
			tx.ChainGID, err = r.chainGID()
		case "txid":
			tx.Txid, err = r.hash()
		case "created_at":
			tx.CreatedAt, err = r.Time()
		case "activity":
			tx.activity, err = r.Span(func() error { return r.Array(func() error { return tx.readActivity(r) }) })
		case "details":
			err = tx.readDetails(r)
		default:
			err = tx.skip(r, "item.", name)
		}
		return err
	})
}

// skip passes over a member that Chainbell doesn't know, and notes one that was meant to name the block.
func (tx *Transaction) skip(r *Reader, parent string, name []byte) error {
	if r.Null() {
		return nil
	}
	if string(name) == "block" || string(name) == "block_hash" || string(name) == "block_height" {
		tx.misplacedBlock = parent + string(name)
	}
	return r.Skip()
}

func (tx *Transaction) readActivity(r *Reader) (err error) {
	var a Activity
	var delta []byte
	a.span, err = r.Span(func() error {
		return r.Object(activityFields, func(name []byte) (err error) {
			switch string(name) {
			case "address":
				a.Spelling, err = r.address()
				a.Address = address.Form(a.Spelling)
			case "asset_gid":
				a.AssetGID, err = r.assetGID()
			case "direction":
				a.Direction, err = r.OneOf(directions...)
			case "delta":
				delta, err = r.amount()
			case "created_at":
				_, err = r.Time()
			case "entry_kind":
				var kind []byte
				kind, err = r.Text()
				a.EntryKind = string(kind)
			case "is_conversion":
				a.IsConversion = r.peek() == 't'
				err = r.Skip()
			case "chain_gid", "txid":
				_, err = r.Text()
			default:
				err = r.Skip()
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	a.Amount = bytes.TrimLeft(delta, "-0")
	if len(a.Amount) > 0 && (delta[0] == '-') != (a.Direction == "out") {
		return Invalid("delta.base", `must be negative for direction "out" and positive for "in"`)
	}
	tx.Activity = append(tx.Activity, a)
	return nil
}

func (r *Reader) amount() (base []byte, err error) {
	err = r.Object(amountFields, func(name []byte) (err error) {
		switch string(name) {
		case "base":
			base, err = r.Decimal(false)
		case "formatted":
			if !r.Null() {
				_, err = r.Decimal(true)
			}
		default:
			err = r.Skip()
		}
		return err
	})
	return base, err
}

func (tx *Transaction) readDetails(r *Reader) error {
	return r.Object(detailsFields, func(name []byte) (err error) {
		switch string(name) {
		case "family":
			tx.Family, err = r.family()
		case "is_success":
			var succeeded bool
			succeeded, err = r.Bool()
			tx.Failed = !succeeded
		case "is_coinbase":
			// Any value was once accepted here, as in any member that Chainbell doesn't know.
			tx.IsCoinbase = r.peek() == 't'
			err = r.Skip()
		case "abridged":
			err = tx.Part.read(r)
		case "events":
			if !r.Null() {
				tx.events, err = r.Span(func() error { return r.Kind('[', "must be an array") })
			}
		case "memo":
			tx.Memo, err = r.looseText()
		case "block":
			if !r.Null() {
				err = r.Object(blockFields, func(name []byte) error { return tx.Block.readField(r, name) })
			}
		default:
			err = tx.skip(r, "item.details.", name)
		}
		return err
	})
}

func (b *Block) readField(r *Reader, name []byte) (err error) {
	switch string(name) {
	case "block_hash":
		b.Hash, err = r.hash()
	case "block_height":
		b.Height, err = r.Height()
	default:
		err = r.Skip()
	}
	return err
}

func (tx *Transaction) readReferences(r *Reader) error {
	if r.Null() {
		return nil
	}
	end := r.Offset()
	return r.Object(nil, func(name []byte) (err error) {
		switch string(name) {
		case "tokens":
			if !r.Null() {
				tx.tokens, err = r.Span(func() error { return r.Kind('{', "must be an object") })
			}
		case "addresses", "blockchains":
			// Chainbell writes these itself. A publisher's labels would reach every tenant.
			err = r.Skip()
		default:
			start := end + bytes.IndexByte(tx.Raw[end:], '"')
			err = r.Skip()
			tx.otherReferences = append(tx.otherReferences, Span{start, r.Offset()})
		}
		end = r.Offset()
		return err
	})
}

func (r *Reader) hash() (string, error) {
	hash, err := r.ID()
	return canonical.Hash(hash), err
}

// address takes nearly any text, since a mistake in one address must not hold back its block.
func (r *Reader) address() (string, error) {
	text, err := r.Text()
	if err == nil && (len(text) == 0 || len(text) > address.MaxBytes) {
		err = Invalid("", "must be 1 to %d bytes long", address.MaxBytes)
	}
	return string(text), err
}

func (r *Reader) family() (string, error) {
	text, err := r.Text()
	name := string(text)
	if err == nil && !family.IsName(name) {
		err = Invalid("", "must name its chain's family in lower case, such as %s", family.EVM)
	}
	return name, err
}

func (r *Reader) chainGID() (string, error) {
	gid, err := r.ID()
	if err == nil && !IsChainGID(gid) {
		err = Invalid("", "must be a CAIP-2 chain id, such as eip155:1")
	}
	return gid, err
}

// assetGID returns an asset id's one form.
func (r *Reader) assetGID() (string, error) {
	text, err := r.id()
	if err != nil {
		return "", err
	}
	if form, ok := r.assets[string(text)]; ok {
		return form, nil
	}
	gid := string(text)
	if !IsAssetGID(gid) {
		return "", Invalid("", "must be a CAIP-19 asset id, such as eip155:1/slip44:60")
	}
	if r.assets == nil || len(r.assets) == rememberedAssets {
		r.assets = map[string]string{}
	}
	r.assets[gid] = canonical.Asset(gid)
	return r.assets[gid], nil
}
