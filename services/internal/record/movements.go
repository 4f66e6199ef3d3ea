package record

import (
	"math/big"
	"slices"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/internal/gains"
	"github.com/chainbell/chainbell/services/internal/address"
)

// maxSenders bounds the senders that are listed for one holding, since a transaction may have thousands of each.
const maxSenders = 20

// MaxDecimals is the most that a token's own byte can say.
const MaxDecimals = 255

// Token is what a record says of an asset. A nil field is unknown.
type Token struct {
	Symbol   *string
	Decimals *int
}

// movements is what deposits need beyond the activity. Ingest doesn't check these parts, so what is misshapen in them is
// passed over.
type movements struct {
	transfersTo map[gains.Holding][]gains.Transfer
	// payers has, for each asset, the first addresses that lose some of it.
	payers map[string][]string
	tokens map[string]Token
}

// Delta is an entry's amount, negative if it goes out.
func (a *Activity) Delta() *big.Int {
	delta := new(big.Int)
	if len(a.Amount) > 0 {
		delta.SetString(string(a.Amount), 10)
	}
	if a.Direction == "out" {
		delta.Neg(delta)
	}
	return delta
}

// IsFee reports whether an entry pays or receives a fee, which no deposit counts.
func (a *Activity) IsFee() bool { return a.EntryKind == "fee" }

// TransfersTo lists the transfers in details.events that pay a holding.
func (tx *Transaction) TransfersTo(h gains.Holding) []gains.Transfer {
	return tx.readMovements().transfersTo[h]
}

// Senders lists the first addresses that pay a holding: by the transfers, or else those that lose any of its asset.
func (tx *Transaction) Senders(h gains.Holding) []string {
	senders := []string{}
	transfers := tx.TransfersTo(h)
	for _, t := range transfers {
		senders = appendSender(senders, t.From)
	}
	if len(transfers) == 0 {
		senders = append(senders, tx.readMovements().payers[h.AssetGID]...)
	}
	return slices.DeleteFunc(senders, func(sender string) bool { return sender == h.Address })
}

func appendSender(senders []string, sender string) []string {
	if sender == "" || len(senders) == maxSenders || slices.Contains(senders, sender) {
		return senders
	}
	return append(senders, sender)
}

// Token returns what the references say of an asset, given in its one form.
func (tx *Transaction) Token(assetGID string) Token { return tx.readMovements().tokens[assetGID] }

// readMovements reads them once, for all the projects that ask.
func (tx *Transaction) readMovements() *movements {
	if tx.movements != nil {
		return tx.movements
	}
	m := &movements{map[gains.Holding][]gains.Transfer{}, map[string][]string{}, map[string]Token{}}
	for i := range tx.Activity {
		a := &tx.Activity[i]
		if a.Direction == "out" && !a.IsFee() {
			m.payers[a.AssetGID] = appendSender(m.payers[a.AssetGID], a.Address)
		}
	}
	// The record is valid JSON, so the only error is that it lacks the part.
	_ = read(tx.cut(tx.events), func(r *Reader) error {
		return r.Array(func() error { return m.readEvent(r, tx.ChainGID) })
	})
	_ = read(tx.cut(tx.tokens), func(r *Reader) error {
		return r.Object(nil, func(gid []byte) error { return m.readToken(r, canonical.Asset(string(gid))) })
	})
	tx.movements = m
	return m
}

func (m *movements) readEvent(r *Reader, chainGID string) error {
	var kind, base string
	var t gains.Transfer
	err := r.looseObject(func(name []byte) (err error) {
		switch string(name) {
		case "kind":
			kind, err = r.looseText()
		case "asset_gid":
			t.AssetGID, err = r.looseText()
		case "from_address":
			t.From, err = r.looseText()
		case "to_address":
			t.To, err = r.looseText()
		case "amount":
			base, err = r.looseBase()
		default:
			err = r.Skip()
		}
		return err
	})
	if err != nil || !gains.IsTransfer(kind) || !isDigits([]byte(base)) || len(t.From) > address.MaxBytes {
		return err
	}
	t.Amount, _ = new(big.Int).SetString(base, 10)
	t.AssetGID = canonical.Asset(t.AssetGID)
	t.From = address.FormOn(chainGID, t.From)
	t.To = address.FormOn(chainGID, t.To)
	to := gains.Holding{Address: t.To, AssetGID: t.AssetGID}
	m.transfersTo[to] = append(m.transfersTo[to], t)
	return nil
}

func (m *movements) readToken(r *Reader, gid string) error {
	var token Token
	err := r.looseObject(func(name []byte) error {
		switch {
		case string(name) == "symbol" && r.peek() == '"':
			symbol, err := r.looseText()
			if len(symbol) <= MaxIDBytes {
				token.Symbol = &symbol
			}
			return err
		case string(name) == "decimals":
			decimals, err := r.Height()
			if err == nil && decimals <= MaxDecimals {
				token.Decimals = new(int(decimals))
			}
			return nil
		}
		return r.Skip()
	})
	m.tokens[gid] = token
	return err
}

// looseObject is Object that passes over any other kind of value.
func (r *Reader) looseObject(member func(name []byte) error) error {
	if r.peek() != '{' {
		return r.Skip()
	}
	return r.Object(nil, member)
}

// looseText reads any value, and gives "" unless it is a string.
func (r *Reader) looseText() (string, error) {
	if r.peek() != '"' {
		return "", r.Skip()
	}
	text, err := r.Text()
	return string(text), err
}

// looseBase reads any value, and gives its base if it is an amount.
func (r *Reader) looseBase() (base string, err error) {
	err = r.looseObject(func(name []byte) (err error) {
		if string(name) != "base" {
			return r.Skip()
		}
		base, err = r.looseText()
		return err
	})
	return base, err
}
