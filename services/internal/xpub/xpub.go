// Package xpub derives an account's addresses from its extended public key (BIP-32), or from an output descriptor.
package xpub

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcutil/hdkeychain"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/family"
)

// The types of address. Only a descriptor gives the two for multisig.
const (
	P2PKH      = "p2pkh"
	P2SHP2WPKH = "p2sh-p2wpkh"
	P2WPKH     = "p2wpkh"
	P2TR       = "p2tr"
	P2WSH      = "p2wsh"
	P2SHP2WSH  = "p2sh-p2wsh"
	EVM        = "evm"
	Tron       = "tron"
)

// The branches of an account.
const (
	Receive = 0
	Change  = 1
)

// ErrType and ErrChain mark an error that is the fault of the address type or of the chain, and not of the key.
var (
	ErrType  = errors.New("must be")
	ErrChain = errors.New("must be")
)

// maxValueBytes has room for a descriptor of 20 keys.
const maxValueBytes = 8 << 10

var (
	// privateKey goes by the look, so that a mistyped private key gets the same warning. Its second kind is a single key (WIF).
	privateKey = regexp.MustCompile(`(^|[^0-9A-Za-z])((?i:[xyztuv]prv|[LMt]tpv|[dt]gpv)[0-9A-Za-z]{50}|` +
		`[569KLQTc][0-9A-Za-z]{50,51}($|[^0-9A-Za-z]))`)
	// origin is what wallets put in front, as in [73c5da0a/84h/0h/0h].
	origin = regexp.MustCompile(`^\[[0-9a-fA-F]{8}(/\d+['hH]?)*\]`)

	errPrivate = errors.New("is a private key, which can spend the funds. Nothing was stored; give the account's public key, " +
		"and move the funds if this one has been shared")
)

// Account derives one type of address from one key or several.
type Account struct {
	// Value is the bare key, or the descriptor with its checksum.
	Value string
	// Type and ChainGID may have been implied. An EVM or Tron account needs no chain: all of them spell it alike.
	Type, ChainGID string

	// parents holds, for each branch, the keys whose children make its addresses. A branch that it lacks has none.
	parents [2][]*hdkeychain.ExtendedKey
	// threshold of a multisig's keys must sign, and isSorted orders them anew for each address.
	threshold int
	isSorted  bool
	encoding  family.Encoding
}

// Parse reads a key or a descriptor. The type and the chain may be empty. Its errors never quote the value.
func Parse(value, addressType, chainGID string) (*Account, error) {
	// Wallets show long values wrapped.
	joined := strings.Join(strings.FieldsFunc(value, isBlank), "")
	if privateKey.MatchString(value) || privateKey.MatchString(joined) {
		return nil, errPrivate
	}
	if len(joined) > maxValueBytes {
		return nil, fmt.Errorf("is over the limit of %d bytes", maxValueBytes)
	}
	parse := parseBareKey
	if strings.Contains(joined, "(") {
		parse = parseDescriptor
	}
	a, v, err := parse(strings.Trim(joined, `"`))
	if err != nil {
		return nil, err
	}
	a.ChainGID = canonical.Chain(strings.TrimSpace(chainGID))
	if err := a.chooseType(addressType, v); err != nil {
		return nil, err
	}
	if a.Family() != family.Bitcoin {
		a.parents[Change] = nil
	}
	if err := a.chooseChain(v); err != nil {
		return nil, err
	}
	return a, nil
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

func parseBareKey(text string) (*Account, version, error) {
	a := &Account{Value: origin.ReplaceAllString(address.Bare(text), "")}
	if strings.Contains(a.Value, "/") || !isKeySized(a.Value) {
		return nil, version{}, errors.New("must be one extended public key alone, which is 111 characters that start with " +
			"xpub, ypub, zpub or the like, or else an output descriptor")
	}
	key, v, err := parseKey(a.Value)
	if err != nil {
		return nil, v, err
	}
	if v.implied == P2WSH || v.implied == P2SHP2WSH {
		return nil, v, errors.New("is one key of a multisig wallet; give the wallet's output descriptor, which has them all")
	}
	a.Type = v.implied
	for branch := range a.parents {
		parent, err := descend(key, []uint32{uint32(branch)})
		if err != nil {
			return nil, v, err
		}
		a.parents[branch] = append(a.parents[branch], parent)
	}
	return a, v, nil
}

// chooseType takes the type that was asked for, where the value has implied none.
func (a *Account) chooseType(asked string, v version) error {
	chain := family.ChainOf(cmp.Or(a.ChainGID, v.chainGID))
	switch {
	case a.Type != "" && asked != "" && asked != a.Type:
		return fmt.Errorf("%w %s for this key, or left out", ErrType, a.Type)
	case a.Type != "":
	case asked == P2WSH || asked == P2SHP2WSH:
		return fmt.Errorf("%w one for a single key, unless value is a multisig's output descriptor", ErrType)
	case asked != "":
		a.Type = asked
	case chain.Family == family.EVM || chain.Family == family.Tron:
		a.Type = chain.Family
	case chain.Family == family.Bitcoin && chain.IsListed && chain.Encoding.SegwitPrefix == "":
		a.Type = P2PKH
	default:
		return fmt.Errorf("%w given for this key, which doesn't say what its addresses are: "+
			"p2pkh, p2sh-p2wpkh, p2wpkh, p2tr, evm or tron", ErrType)
	}
	return nil
}

// Family names the family of chains that the addresses are for.
func (a *Account) Family() string { return FamilyOf(a.Type) }

// FamilyOf returns the family of a type of address. Every type but the two that are named for theirs is Bitcoin's.
func FamilyOf(addressType string) string {
	if addressType == EVM || addressType == Tron {
		return addressType
	}
	return family.Bitcoin
}

// Branches returns [Receive], [Change] or both. A descriptor may be of either alone.
func (a *Account) Branches() (branches []int) {
	for branch, keys := range a.parents {
		if len(keys) > 0 {
			branches = append(branches, branch)
		}
	}
	return branches
}

// Keys is how many are derived for each address.
func (a *Account) Keys() int { return max(len(a.parents[Receive]), len(a.parents[Change])) }

// First returns the address that a wallet shows first. It is the same however the account was written.
func (a *Account) First() (string, error) { return a.Address(a.Branches()[0], 0) }

// Address returns one of a branch's addresses, as wallets spell it.
func (a *Account) Address(branch, index int) (string, error) {
	if len(a.parents[branch]) == 0 {
		return "", fmt.Errorf("the account has no branch %d", branch)
	}
	keys := make([]*btcec.PublicKey, len(a.parents[branch]))
	for i, parent := range a.parents[branch] {
		child, err := parent.Derive(uint32(index))
		if err != nil {
			return "", err
		}
		keys[i], err = child.ECPubKey()
		if err != nil {
			return "", err
		}
	}
	return a.spell(keys)
}
