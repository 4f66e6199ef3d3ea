package record

import (
	"bytes"
	"time"
)

// Transaction is what matching needs from a record of POST /ingest/transactions.
type Transaction struct {
	// Raw is the record, as published.
	Raw      []byte
	ChainGID string
	// Txid is normalised.
	Txid      string
	CreatedAt time.Time
	Activity  []Activity
	// Block is the zero value for a transaction in the mempool.
	Block Block

	item, activity, tokens Span
	// otherReferences are the members of references, name and value, that Chainbell doesn't know.
	otherReferences []Span
}

// Block names a block. Its hash is normalised.
type Block struct {
	Hash   string
	Height uint64
}

// Activity is one change of one address's balance.
type Activity struct {
	// Address and AssetGID are normalised; Spelling is the address as published.
	Address, Spelling, AssetGID string
	Direction                   string
	// Amount is the absolute delta in base units: digits, with no leading zeros.
	Amount []byte

	span Span
}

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
func ParseTransaction(raw []byte) (*Transaction, error) {
	tx := &Transaction{Raw: raw, Activity: make([]Activity, 0, 4)}
	err := Read(raw, func(r *Reader) error {
		return r.Object(recordFields, func(name []byte) (err error) {
			switch string(name) {
			case "item":
				tx.item, err = r.Span(func() error { return tx.readItem(r) })
				return err
			case "references":
				return tx.readReferences(r)
			}
			return r.Skip()
		})
	})
	if err != nil {
		return nil, err
	}
	return tx, nil
}

func (tx *Transaction) readItem(r *Reader) error {
	return r.Object(itemFields, func(name []byte) (err error) {
		switch string(name) {
		case "chain_gid":
			tx.ChainGID, err = r.chainGID()
		case "txid":
			tx.Txid, err = r.ID()
			tx.Txid = NormalHash(tx.Txid)
		case "created_at":
			tx.CreatedAt, err = r.Time()
		case "activity":
			tx.activity, err = r.Span(func() error { return r.Array(func() error { return tx.readActivity(r) }) })
		case "details":
			err = tx.readDetails(r)
		default:
			err = r.Skip()
		}
		return err
	})
}

func (tx *Transaction) readActivity(r *Reader) (err error) {
	var a Activity
	var delta []byte
	a.span, err = r.Span(func() error {
		return r.Object(activityFields, func(name []byte) (err error) {
			switch string(name) {
			case "address":
				a.Spelling, err = r.ID()
				a.Address = NormalAddress(a.Spelling)
			case "asset_gid":
				if a.AssetGID, err = r.ID(); err == nil && !IsAssetGID(a.AssetGID) {
					err = Invalid("", "must be a CAIP-19 asset id, such as eip155:1/slip44:60")
				}
				a.AssetGID = NormalAsset(a.AssetGID)
			case "direction":
				a.Direction, err = r.OneOf(directions...)
			case "delta":
				delta, err = r.amount()
			case "created_at":
				_, err = r.Time()
			case "chain_gid", "txid", "entry_kind":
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
			_, err = r.OneOf(Families...)
		case "is_success":
			err = r.Kind('t', "must be true or false")
		case "events":
			if !r.Null() {
				err = r.Kind('[', "must be an array")
			}
		case "block":
			if !r.Null() {
				err = r.Object(blockFields, func(name []byte) error { return tx.Block.readField(r, name) })
			}
		default:
			err = r.Skip()
		}
		return err
	})
}

func (b *Block) readField(r *Reader, name []byte) (err error) {
	switch string(name) {
	case "block_hash":
		b.Hash, err = r.ID()
		b.Hash = NormalHash(b.Hash)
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

func (r *Reader) chainGID() (string, error) {
	gid, err := r.ID()
	if err == nil && !IsChainGID(gid) {
		err = Invalid("", "must be a CAIP-2 chain id, such as eip155:1")
	}
	return gid, err
}
