package evm

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	addressBytes = 20
	wordBytes    = 32
)

// Address is 20 bytes in lower-case hex, or empty for none.
type Address string

// Hash is 32 bytes in lower-case hex, or empty for none.
type Hash string

// Data is a byte string.
type Data []byte

// Uint is a quantity that fits 64 bits.
type Uint uint64

// Big is a quantity of up to 256 bits. A nil *Big is a field that the node left out.
type Big big.Int

// label is a quantity that is only compared, so no spelling of it is refused.
type label string

func (l *label) UnmarshalJSON(value []byte) error {
	*l = label(strings.ToLower(strings.Trim(string(value), `"`)))
	return nil
}

// callData is the start of a transaction's input: enough for a token's transfer, and to tell what is too long for a memo.
type callData Data

// UnmarshalText takes what is not hex for no input, since a block is whole without it.
func (c *callData) UnmarshalText(text []byte) error {
	const kept = len("0x") + 2*(source.MaxMemoBytes+1)
	if (*Data)(c).UnmarshalText(text[:min(len(text), kept)]) != nil {
		*c = nil
	}
	return nil
}

const zeroAddress Address = "0x0000000000000000000000000000000000000000"

func (a *Address) UnmarshalText(text []byte) error {
	normal, err := fixedHex(text, addressBytes)
	*a = Address(normal)
	return err
}

func (h *Hash) UnmarshalText(text []byte) error {
	normal, err := fixedHex(text, wordBytes)
	*h = Hash(normal)
	return err
}

func (d *Data) UnmarshalText(text []byte) (err error) {
	if len(text) >= 2 && string(text[:2]) == "0x" {
		text = text[2:]
	}
	*d, err = hex.AppendDecode(nil, text)
	return err
}

func (u *Uint) UnmarshalText(text []byte) error {
	var n Big
	if err := n.UnmarshalText(text); err != nil {
		return err
	}
	if !n.Int().IsUint64() {
		return fmt.Errorf("quantity %s is over 64 bits", n.Int())
	}
	*u = Uint(n.Int().Uint64())
	return nil
}

func (u Uint) MarshalText() ([]byte, error) {
	return strconv.AppendUint([]byte("0x"), uint64(u), 16), nil
}

// UnmarshalText accepts leading zeros and a bare "0x", which the specification forbids but which are unambiguous.
func (b *Big) UnmarshalText(text []byte) error {
	digits, ok := strings.CutPrefix(string(text), "0x")
	if ok && len(digits) <= 2*wordBytes {
		if _, ok := b.Int().SetString("0"+digits, 16); ok {
			return nil
		}
	}
	return fmt.Errorf("%.80q is not a hex quantity", text)
}

// Int returns the value, which is zero for a missing field.
func (b *Big) Int() *big.Int {
	if b == nil {
		return new(big.Int)
	}
	return (*big.Int)(b)
}

func fixedHex(text []byte, size int) (string, error) {
	var data Data
	if err := data.UnmarshalText(text); err != nil || (len(data) != size && len(data) != 0) {
		return "", fmt.Errorf("%.80q is not %d bytes in hex", text, size)
	}
	if len(data) == 0 {
		return "", nil
	}
	return "0x" + hex.EncodeToString(data), nil
}

// word returns the i-th 32-byte word, which the caller knows is there.
func (d Data) word(i int) Data { return d[i*wordBytes : (i+1)*wordBytes] }

func (d Data) address() Address { return Address("0x" + hex.EncodeToString(d[len(d)-addressBytes:])) }

// isAddress reports whether a word holds an address and nothing else.
func (d Data) isAddress() bool {
	return len(d) == wordBytes && len(bytes.TrimLeft(d, "\x00")) <= addressBytes
}

func (d Data) number() *big.Int { return new(big.Int).SetBytes(d) }
