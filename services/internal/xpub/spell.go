package xpub

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcec/v2/schnorr"
	"github.com/btcsuite/btcd/btcutil"
	"github.com/btcsuite/btcd/btcutil/base58"
	"github.com/btcsuite/btcd/chaincfg"
	"github.com/btcsuite/btcd/txscript"
	"golang.org/x/crypto/sha3"

	"github.com/chainbell/chainbell/services/internal/family"
)

// spell returns the address of one key, or of a multisig's keys.
func (a *Account) spell(keys []*btcec.PublicKey) (string, error) {
	switch a.Type {
	case EVM:
		return withChecksum(account(keys[0])), nil
	case Tron:
		return base58.CheckEncode(account(keys[0]), family.TronVersion), nil
	}
	made, err := a.bitcoinAddress(keys)
	if err != nil {
		return "", err
	}
	return made.EncodeAddress(), nil
}

func (a *Account) bitcoinAddress(keys []*btcec.PublicKey) (btcutil.Address, error) {
	network := &chaincfg.Params{
		PubKeyHashAddrID: a.encoding.KeyVersion, ScriptHashAddrID: a.encoding.ScriptVersion,
		Bech32HRPSegwit: strings.TrimSuffix(a.encoding.SegwitPrefix, "1"),
	}
	hash, err := a.hash(keys)
	if err != nil {
		return nil, err
	}
	switch a.Type {
	case P2PKH:
		return btcutil.NewAddressPubKeyHash(hash, network)
	case P2SHP2WPKH, P2SHP2WSH:
		return btcutil.NewAddressScriptHash(append([]byte{txscript.OP_0, byte(len(hash))}, hash...), network)
	case P2WPKH:
		return btcutil.NewAddressWitnessPubKeyHash(hash, network)
	case P2WSH:
		return btcutil.NewAddressWitnessScriptHash(hash, network)
	case P2TR:
		return btcutil.NewAddressTaproot(schnorr.SerializePubKey(txscript.ComputeTaprootKeyNoScript(keys[0])), network)
	}
	return nil, fmt.Errorf("%w a known type of address", ErrType)
}

// hash returns that of the one key, or of the multisig's script (BIP-383).
func (a *Account) hash(keys []*btcec.PublicKey) ([]byte, error) {
	if a.threshold == 0 {
		return btcutil.Hash160(keys[0].SerializeCompressed()), nil
	}
	serialized := make([][]byte, len(keys))
	for i, key := range keys {
		serialized[i] = key.SerializeCompressed()
	}
	if a.isSorted {
		slices.SortFunc(serialized, bytes.Compare)
	}
	builder := txscript.NewScriptBuilder().AddInt64(int64(a.threshold))
	for _, key := range serialized {
		builder.AddData(key)
	}
	script, err := builder.AddInt64(int64(len(keys))).AddOp(txscript.OP_CHECKMULTISIG).Script()
	hash := sha256.Sum256(script)
	return hash[:], err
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
