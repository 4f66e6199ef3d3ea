// Package xpub derives an account's addresses from its extended public key (BIP-32).
package xpub

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcec/v2/schnorr"
	"github.com/btcsuite/btcd/btcutil"
	"github.com/btcsuite/btcd/btcutil/base58"
	"github.com/btcsuite/btcd/btcutil/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg"
	"github.com/btcsuite/btcd/txscript"
	"golang.org/x/crypto/sha3"

	"github.com/chainbell/chainbell/services/internal/address"
)

// The types of address.
const (
	P2PKH      = "p2pkh"
	P2SHP2WPKH = "p2sh-p2wpkh"
	P2WPKH     = "p2wpkh"
	P2TR       = "p2tr"
	EVM        = "evm"
	Tron       = "tron"
)

// ErrType marks an error that is the fault of the address type, and not of the key.
var ErrType = errors.New("must be")

// version is what a key's first four bytes say (SLIP-132).
type version struct {
	network *chaincfg.Params
	implied string
}

var (
	versions = map[string]version{
		"0488b21e": {&chaincfg.MainNetParams, ""}, "049d7cb2": {&chaincfg.MainNetParams, P2SHP2WPKH}, "04b24746": {&chaincfg.MainNetParams, P2WPKH},
		"043587cf": {&chaincfg.TestNet3Params, ""}, "044a5262": {&chaincfg.TestNet3Params, P2SHP2WPKH}, "045f1cf6": {&chaincfg.TestNet3Params, P2WPKH},
	}
	// privateKey goes by the look, so that a mistyped private key gets the same warning.
	privateKey = regexp.MustCompile(`(?i)(^|[^0-9a-z])([xyztuv]prv|[LM]tpv|dgpv)[0-9a-z]{50}`)
	// origin is what wallets put in front, as in [73c5da0a/84h/0h/0h].
	origin = regexp.MustCompile(`^\[[0-9a-fA-F]{8}(/\d+['hH]?)*\]`)

	errPrivate = errors.New("is a private key, which can spend the funds. Nothing was stored; give the account's public key, and move the funds if this one has been shared")
)

// Account derives one type of address from a key.
type Account struct {
	// Value is the bare key, and Type the type of address, which may have been implied.
	Value, Type string

	key     *hdkeychain.ExtendedKey
	network *chaincfg.Params
}

// Parse reads a key. Its errors never quote it.
func Parse(value, addressType string) (*Account, error) {
	if privateKey.MatchString(value) {
		return nil, errPrivate
	}
	value = origin.ReplaceAllString(address.Bare(value), "")
	if strings.ContainsAny(value, "(/ ") || len(value) < 100 || len(value) > 120 {
		return nil, errors.New("must be one extended public key alone: 111 characters that start with xpub, ypub or zpub")
	}
	key, err := hdkeychain.NewKeyFromString(value)
	if err != nil {
		return nil, errors.New("is not a valid extended key: it has a typing mistake, or its letter case was changed")
	}
	if key.IsPrivate() {
		return nil, errPrivate
	}
	v, known := versions[hex.EncodeToString(key.Version())]
	switch {
	case !known:
		return nil, errors.New("must be an xpub, ypub or zpub, or a test network's tpub, upub or vpub; multisig and other coins' keys are not supported")
	case key.Depth() == 0 && (key.ParentFingerprint() != 0 || key.ChildIndex() != 0):
		return nil, errors.New("is not a valid extended key: it has a parent but a depth of 0")
	case addressType == "" && v.implied == "":
		return nil, fmt.Errorf("%w given for this key, which doesn't say what its addresses are: p2pkh, p2sh-p2wpkh, p2wpkh, p2tr, evm or tron", ErrType)
	case addressType == "":
		addressType = v.implied
	case v.implied != "" && v.implied != addressType:
		return nil, fmt.Errorf("%w %s for a %s, or left out", ErrType, v.implied, value[:4])
	}
	return &Account{Value: value, Type: addressType, key: key, network: v.network}, nil
}

// Branches is 2 where wallets keep change apart, under 1/i, and otherwise 1.
func (a *Account) Branches() int {
	if a.Type == EVM || a.Type == Tron {
		return 1
	}
	return 2
}

// Addresses returns those of a branch from one index up to, and not including, another, as wallets spell them.
func (a *Account) Addresses(branch, from, to int) ([]string, error) {
	parent, err := a.key.Derive(uint32(branch))
	if err != nil {
		return nil, err
	}
	var addresses []string
	for i := from; i < to; i++ {
		child, err := parent.Derive(uint32(i))
		if err != nil {
			return nil, err
		}
		public, err := child.ECPubKey()
		if err != nil {
			return nil, err
		}
		spelled, err := a.spell(public)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, spelled)
	}
	return addresses, nil
}

func (a *Account) spell(public *btcec.PublicKey) (_ string, err error) {
	var made btcutil.Address
	switch hash := btcutil.Hash160(public.SerializeCompressed()); a.Type {
	case P2PKH:
		made, err = btcutil.NewAddressPubKeyHash(hash, a.network)
	case P2SHP2WPKH:
		made, err = btcutil.NewAddressScriptHash(append([]byte{txscript.OP_0, txscript.OP_DATA_20}, hash...), a.network)
	case P2WPKH:
		made, err = btcutil.NewAddressWitnessPubKeyHash(hash, a.network)
	case P2TR:
		made, err = btcutil.NewAddressTaproot(schnorr.SerializePubKey(txscript.ComputeTaprootKeyNoScript(public)), a.network)
	case EVM:
		return withChecksum(account(public)), nil
	case Tron:
		return base58.CheckEncode(account(public), 0x41), nil
	default:
		err = fmt.Errorf("%w a known type of address", ErrType)
	}
	if err != nil {
		return "", err
	}
	return made.EncodeAddress(), nil
}

func account(public *btcec.PublicKey) []byte { return keccak(public.SerializeUncompressed()[1:])[12:] }

// withChecksum spells an EVM address in mixed case (EIP-55).
func withChecksum(account []byte) string {
	digits := hex.AppendEncode(nil, account)
	for i, digit := range hex.EncodeToString(keccak(digits))[:len(digits)] {
		if digit >= '8' && digits[i] >= 'a' {
			digits[i] -= 'a' - 'A'
		}
	}
	return "0x" + string(digits)
}

func keccak(data []byte) []byte {
	hash := sha3.NewLegacyKeccak256()
	hash.Write(data)
	return hash.Sum(nil)
}
