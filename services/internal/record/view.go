package record

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Blockchain is a chain as a payload's references show it.
type Blockchain struct {
	GID, Name, ShortName, ImageURL string
}

// Own is an activity entry on one of a project's addresses.
type Own struct {
	// Index is its place in Transaction.Activity.
	Index int
	Label string
}

// View returns the item and references that one project may see: its own activity, given in order, and its own labels.
// Both are cut from the published bytes, not encoded again, and the references are keyed as the item spells things.
func (tx *Transaction) View(own []Own, chain Blockchain) (item, references []byte) {
	return tx.narrow(own), tx.references(own, chain)
}

func (tx *Transaction) narrow(own []Own) []byte {
	if len(own) == len(tx.Activity) {
		return tx.cut(tx.item)
	}
	size := tx.item.End - tx.item.Start - len(tx.cut(tx.activity)) + len("[]")
	for _, o := range own {
		size += len(tx.cut(tx.Activity[o.Index].span)) + len(",")
	}
	item := make([]byte, 0, size)
	item = append(item, tx.Raw[tx.item.Start:tx.activity.Start+1]...)
	for i, o := range own {
		if i > 0 {
			item = append(item, ',')
		}
		item = append(item, tx.cut(tx.Activity[o.Index].span)...)
	}
	return append(item, tx.Raw[tx.activity.End-1:tx.item.End]...)
}

func (tx *Transaction) references(own []Own, chain Blockchain) []byte {
	tokens := tx.cut(tx.tokens)
	if len(tokens) == 0 {
		tokens = []byte("{}")
	}
	out := make([]byte, 0, len(tokens)+256)
	out = append(append(out, `{"tokens":`...), tokens...)
	out = appendText(out, `,"blockchains":{`, tx.ChainGID)
	out = appendText(out, `:{"gid":`, chain.GID)
	out = appendText(out, `,"name":`, chain.Name)
	out = appendText(out, `,"short_name":`, chain.ShortName)
	out = appendText(out, `,"image_url":`, chain.ImageURL)
	out = append(out, `}},"addresses":{`...)
	separator, listed := "", map[string]bool{}
	for _, o := range own {
		if spelling := tx.Activity[o.Index].Spelling; !listed[spelling] {
			listed[spelling] = true
			out = appendText(appendText(out, separator, spelling), ":", o.Label)
			separator = ","
		}
	}
	out = append(out, '}')
	for _, member := range tx.otherReferences {
		out = append(append(out, ','), tx.cut(member)...)
	}
	return append(out, '}')
}

func (tx *Transaction) cut(s Span) []byte { return tx.Raw[s.Start:s.End:s.End] }

func appendText(out []byte, before, text string) []byte {
	// The only error is for invalid UTF-8, which comes out as U+FFFD all the same.
	out, _ = jsontext.AppendQuote(append(out, before...), text)
	return out
}

// Stub returns the least record that says which transaction this is, and in which block.
func (tx *Transaction) Stub() []byte {
	out := appendText(make([]byte, 0, 320), `{"item":{"chain_gid":`, tx.ChainGID)
	out = appendText(out, `,"txid":`, tx.Txid)
	out = append(tx.CreatedAt.AppendFormat(append(out, `,"created_at":"`...), time.RFC3339Nano), '"')
	out = appendText(out, `,"activity":[],"details":{"family":`, tx.Family)
	if tx.Block.Hash != "" {
		out = appendText(out, `,"block":{"block_hash":`, tx.Block.Hash)
		out = append(strconv.AppendUint(append(out, `,"block_height":`...), tx.Block.Height, 10), '}')
	}
	return append(out, "}}}"...)
}
