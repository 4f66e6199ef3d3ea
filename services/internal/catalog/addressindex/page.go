package addressindex

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/internal/address"
)

// A page holds up to pageSlots addresses, in the same bytes in the broker and in memory, so that loading millions parses
// next to nothing. Numbers are varints, and a text is its length and its bytes.
//
//	page: pageVersion, a time, the text that starts every label, then each slot as a text. A deleted address's is empty.
//	slot: its flags, the address, its time less the page's, perhaps an extended key's id and a path, the rest of its label
//
// In format 1 a page is a JSON array. It is converted when read, and stored anew at its next change.
const (
	PageSlots   = 128
	pageVersion = 2

	// flagEVM marks an address that is stored as its 20 bytes, and flagCased one that has a bit for each capital too.
	flagEVM, flagCased, flagDerived = 1, 2, 4
	evmBytes, caseBytes             = 20, 5
)

var errBadPage = errors.New("the page of addresses is damaged")

// page is one revision of a stored page. It never changes.
type page struct {
	book          *book
	number, index int
	revision      uint64

	since       int64
	labelPrefix string
	slots       string
	// used counts the slots, and live those with an address.
	used, live int
}

// slot is an encoded address, or empty.
type slot string

func (p *page) isFull() bool { return p.used == PageSlots }

func (p *page) all() iter.Seq2[int, slot] {
	return func(yield func(int, slot) bool) {
		for i, rest := 0, (cursor{text: p.slots}); i < p.used && yield(i, slot(rest.sized())); {
			i++
		}
	}
}

func (p *page) slot(n int) slot {
	for i, s := range p.all() {
		if i == n {
			return s
		}
	}
	return ""
}

// addresses has nil for each deleted one.
func (p *page) addresses() []*Address {
	addresses := make([]*Address, p.used, PageSlots)
	for i, s := range p.all() {
		if s != "" {
			addresses[i] = new(p.address(s))
		}
	}
	return addresses
}

func (p *page) address(s slot) Address {
	f, _ := s.fields()
	return Address{
		Value:     f.value(),
		Label:     p.labelPrefix + f.label,
		CreatedAt: time.Unix(0, p.since+f.after).UTC(),
		XpubID:    f.xpubID,
		Path:      f.path,
	}
}

// fields is a slot taken apart. Its texts share the page's memory.
type fields struct {
	evm, capitals, text string
	after               int64
	xpubID, path, label string
}

func (s slot) fields() (f fields, ok bool) {
	c := cursor{text: string(s)}
	flags := c.uvarint()
	if flags&flagEVM == 0 {
		f.text = c.sized()
	} else {
		f.evm = c.take(evmBytes)
		if flags&flagCased != 0 {
			f.capitals = c.take(caseBytes)
		}
	}
	f.after = c.varint()
	if flags&flagDerived != 0 {
		f.xpubID = c.sized()
		f.path = c.sized()
	}
	f.label = c.text
	return f, !c.failed
}

// appendForm appends the address's one form.
func (f *fields) appendForm(to []byte) []byte {
	if f.evm == "" {
		return append(to, address.Form(f.text)...)
	}
	return hex.AppendEncode(append(to, "0x"...), []byte(f.evm))
}

func (f *fields) value() string {
	if f.evm == "" {
		return f.text
	}
	value := f.appendForm(make([]byte, 0, 2+2*evmBytes))
	for i := range 8 * len(f.capitals) {
		if f.capitals[i/8]>>(i%8)&1 != 0 {
			value[2+i] -= 'a' - 'A'
		}
	}
	return string(value)
}

// EmptyPage is a stored page with no slot used.
func EmptyPage() []byte { return encodePage(nil) }

func encodePage(addresses []*Address) []byte {
	var first *Address
	var prefix string
	for _, a := range addresses {
		if first == nil && a != nil {
			first, prefix = a, a.Label
		}
		for a != nil && !strings.HasPrefix(a.Label, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	var since int64
	if first != nil {
		since = first.CreatedAt.UnixNano()
	}
	data := appendSized(binary.AppendVarint([]byte{pageVersion}, since), prefix)
	var s []byte
	for _, a := range addresses {
		s = s[:0]
		if a != nil {
			s = append(appendSlot(s, a, since), a.Label[len(prefix):]...)
		}
		data = appendSized(data, s)
	}
	return data
}

// appendSlot appends all but the label to an empty slot.
func appendSlot(s []byte, a *Address, since int64) []byte {
	digits, prefixed := strings.CutPrefix(a.Value, "0x")
	account, err := hex.DecodeString(digits)
	switch {
	case err != nil || !prefixed || len(account) != evmBytes:
		s = appendSized(append(s, 0), a.Value)
	case digits == strings.ToLower(digits):
		s = append(append(s, flagEVM), account...)
	default:
		s = append(append(s, flagEVM), account...)
		var capitals [caseBytes]byte
		for i, digit := range digits {
			if 'A' <= digit && digit <= 'F' {
				capitals[i/8] |= 1 << (i % 8)
			}
		}
		s[0] |= flagCased
		s = append(s, capitals[:]...)
	}
	s = binary.AppendVarint(s, a.CreatedAt.UnixNano()-since)
	if a.XpubID != "" {
		s[0] |= flagDerived
		s = appendSized(appendSized(s, a.XpubID), a.Path)
	}
	return s
}

func appendSized[Text string | []byte](to []byte, text Text) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

func decodePage(data []byte) (*page, error) {
	if len(data) > 0 && data[0] == '[' {
		var addresses []*Address
		if err := json.Unmarshal(data, &addresses); err != nil {
			return nil, err
		}
		data = encodePage(addresses)
	}
	c := cursor{text: string(data)}
	if c.uvarint() != pageVersion {
		return nil, errBadPage
	}
	p := &page{since: c.varint(), labelPrefix: c.sized()}
	for p.slots = c.text; c.text != ""; p.used++ {
		s := slot(c.sized())
		if s != "" {
			if _, ok := s.fields(); !ok {
				return nil, errBadPage
			}
			p.live++
		}
	}
	if c.failed || p.used > PageSlots {
		return nil, errBadPage
	}
	return p, nil
}

// cursor reads a page. Past its end it fails, and gives zero values.
type cursor struct {
	text   string
	failed bool
}

func (c *cursor) take(n uint64) (taken string) {
	if n > uint64(len(c.text)) {
		c.text, c.failed = "", true
		return ""
	}
	taken, c.text = c.text[:n], c.text[n:]
	return taken
}

func (c *cursor) sized() string { return c.take(c.uvarint()) }

func (c *cursor) uvarint() uint64 {
	value, n := binary.Uvarint([]byte(c.text[:min(len(c.text), binary.MaxVarintLen64)]))
	c.skip(n)
	return value
}

func (c *cursor) varint() int64 {
	value, n := binary.Varint([]byte(c.text[:min(len(c.text), binary.MaxVarintLen64)]))
	c.skip(n)
	return value
}

// skip passes a varint, whose length is below 1 if it was unsound.
func (c *cursor) skip(n int) {
	if n < 1 {
		n = len(c.text) + 1
	}
	c.take(uint64(n))
}
