package record

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/internal/batch"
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
	ofItem := tx.newCutter()
	ofReferences := tx.newCutter()
	ofItem.item(own)
	ofReferences.references(own, chain)
	return ofItem.Bytes(tx.Raw), ofReferences.Bytes(tx.Raw)
}

// Body is View as a notification carries it, without copying the record. The caller sets its Record.
func (tx *Transaction) Body(own []Own, chain Blockchain) *batch.Body {
	c := tx.newCutter()
	c.item(own)
	c.write(`,"references":`)
	c.references(own, chain)
	return c.Body
}

// cutter makes a body from ranges of a transaction's record and from new text.
type cutter struct {
	*batch.Body
	tx *Transaction
}

func (tx *Transaction) newCutter() cutter {
	return cutter{&batch.Body{Cuts: make([]uint32, 0, 16), Text: make([]byte, 0, 256)}, tx}
}

func (c cutter) item(own []Own) {
	tx := c.tx
	if len(own) == len(tx.Activity) {
		c.copy(tx.item)
		return
	}
	c.copy(Span{tx.item.Start, tx.activity.Start + 1})
	for i, o := range own {
		entry := tx.Activity[o.Index].span
		switch {
		case i == 0:
		case tx.Raw[entry.Start-1] == ',':
			// With the record's own comma, neighbours become one range.
			entry.Start--
		default:
			c.write(",")
		}
		c.copy(entry)
	}
	c.copy(Span{tx.activity.End - 1, tx.item.End})
}

func (c cutter) references(own []Own, chain Blockchain) {
	tx := c.tx
	c.write(`{"tokens":`)
	if len(tx.cut(tx.tokens)) == 0 {
		c.write("{}")
	} else {
		c.copy(tx.tokens)
	}
	c.quote(`,"blockchains":{`, tx.ChainGID)
	c.quote(`:{"gid":`, chain.GID)
	c.quote(`,"name":`, chain.Name)
	c.quote(`,"short_name":`, chain.ShortName)
	c.quote(`,"image_url":`, chain.ImageURL)
	c.write(`}},"addresses":{`)
	separator, listed := "", map[string]bool{}
	for _, o := range own {
		spelling := tx.Activity[o.Index].Spelling
		if !listed[spelling] {
			listed[spelling] = true
			c.quote(separator, spelling)
			c.quote(":", o.Label)
			separator = ","
		}
	}
	c.write("}")
	for _, member := range tx.otherReferences {
		c.write(",")
		c.copy(member)
	}
	c.write("}")
}

// copy adds a range of the record followed by the text. It lengthens the last cut if that ends where the range starts.
func (c cutter) copy(s Span) {
	last := len(c.Cuts) - 1
	if last > 0 && int(c.Cuts[last]) == s.Start && s.Start != len(c.tx.Raw) {
		c.Cuts[last] = uint32(s.End)
		return
	}
	c.Cuts = append(c.Cuts, uint32(s.Start), uint32(s.End))
}

func (c cutter) write(text string) { c.grow(append(c.Text, text...)) }

func (c cutter) quote(before, text string) { c.grow(appendText(c.Text, before, text)) }

func (c cutter) grow(longer []byte) {
	c.copy(Span{len(c.tx.Raw) + len(c.Text), len(c.tx.Raw) + len(longer)})
	c.Text = longer
}

func (tx *Transaction) cut(s Span) []byte { return tx.Raw[s.Start:s.End:s.End] }

func appendText(out []byte, before, text string) []byte {
	// The only error is for invalid UTF-8, which comes out as U+FFFD all the same.
	out, _ = jsontext.AppendQuote(append(out, before...), text)
	return out
}
