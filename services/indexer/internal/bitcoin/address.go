package bitcoin

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/btcutil/base58"
	"github.com/btcsuite/btcd/btcutil/bech32"
	"golang.org/x/crypto/ripemd160" //nolint:staticcheck // Bitcoin's addresses are made with it.
)

// address names a script that has no address by its hash, so that a transaction's entries still add up. A bare multisig
// is one: older nodes list its keys' addresses, but none of them can spend it alone for sure.
func (c *Chain) address(out *Output) string {
	s := &out.Script
	switch {
	case s.Address != "" && s.Type != "multisig":
		return s.Address
	case len(s.Addresses) == 1 && s.Type != "multisig":
		return s.Addresses[0]
	}
	script, _ := hex.DecodeString(s.Hex) // what can be read of it is name enough
	address := c.scriptAddress(script)
	if address != "" {
		return address
	}
	return fmt.Sprintf("script-%x", sha256.Sum256(script))
}

// The opcodes of the standard scripts. A number below 76 pushes that many bytes.
const (
	op0, op1                      = 0x00, 0x51
	opDup, opEqual, opEqualVerify = 0x76, 0x87, 0x88
	opHash160, opCheckSig         = 0xa9, 0xac
)

// scriptAddress works out the address that a node left out, as one does that is older than a kind of script.
func (c *Chain) scriptAddress(script []byte) string {
	if !c.IsListed {
		return ""
	}
	// holds reports whether the script is some opcodes, a push of size bytes, and more opcodes.
	holds := func(before []byte, size int, after ...byte) bool {
		return len(script) == len(before)+1+size+len(after) && bytes.HasPrefix(script, before) &&
			int(script[len(before)]) == size && bytes.HasSuffix(script, after)
	}
	switch {
	case holds(nil, 33, opCheckSig), holds(nil, 65, opCheckSig):
		// A bare key's owner can spend it, and older nodes name it so too.
		key := sha256.Sum256(script[1 : len(script)-1])
		short := ripemd160.New()
		short.Write(key[:])
		return base58.CheckEncode(short.Sum(nil), c.Encoding.KeyVersion)
	case holds([]byte{opDup, opHash160}, 20, opEqualVerify, opCheckSig):
		return base58.CheckEncode(script[3:23], c.Encoding.KeyVersion)
	case holds([]byte{opHash160}, 20, opEqual):
		return base58.CheckEncode(script[2:22], c.Encoding.ScriptVersion)
	case c.Encoding.SegwitPrefix == "":
	case holds([]byte{op0}, 20), holds([]byte{op0}, 32):
		return c.segwitAddress(0, script[2:], bech32.Encode)
	case holds([]byte{op1}, 32):
		return c.segwitAddress(1, script[2:], bech32.EncodeM)
	}
	return ""
}

func (c *Chain) segwitAddress(version byte, program []byte, encode func(string, []byte) (string, error)) string {
	// Neither can fail: any bytes can be regrouped with padding, and the groups then fit.
	groups, _ := bech32.ConvertBits(program, 8, 5, true)
	prefix := c.Encoding.SegwitPrefix
	address, _ := encode(prefix[:len(prefix)-len("1")], append([]byte{version}, groups...))
	return address
}

// script returns what an address stands for, or nil if it is not one of this chain's.
func (c *Chain) script(address string) []byte {
	hash, version, err := base58.CheckDecode(address)
	encoding := c.Encoding
	switch {
	case err != nil:
		return c.segwitScript(address)
	case len(hash) != ripemd160.Size:
	case version == encoding.KeyVersion:
		return slices.Concat([]byte{opDup, opHash160, ripemd160.Size}, hash, []byte{opEqualVerify, opCheckSig})
	case version == encoding.ScriptVersion, version == encoding.OldScriptVersion && version != 0:
		return slices.Concat([]byte{opHash160, ripemd160.Size}, hash, []byte{opEqual})
	}
	return nil
}

func (c *Chain) segwitScript(address string) []byte {
	const lastVersion = 16
	prefix, groups, _, err := bech32.DecodeGeneric(address)
	if err != nil || prefix+"1" != c.Encoding.SegwitPrefix || len(groups) == 0 || groups[0] > lastVersion {
		return nil
	}
	program, err := bech32.ConvertBits(groups[1:], 5, 8, false)
	if err != nil {
		return nil
	}
	op := byte(op0)
	if groups[0] > 0 {
		op = op1 + groups[0] - 1
	}
	return append([]byte{op, byte(len(program))}, program...)
}
