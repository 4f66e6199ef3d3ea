package xpub

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"

	"github.com/btcsuite/btcd/btcutil/hdkeychain"

	"github.com/chainbell/chainbell/services/internal/family"
)

const (
	bitcoin      = family.BitcoinMainnet
	bitcoinTest  = "bip122:000000000933ea01ad0ee984209779ba"
	litecoin     = "bip122:12a765e31ffd4059bada1e25190f6e98"
	litecoinTest = "bip122:4966625a4b2851d9fdee139e56211a0d"
	dogecoin     = "bip122:1a91e3dace36e2be3bf030a65679fe82"
	dogecoinTest = "bip122:bb0a78264637406b6360aad926284d54"
)

// version is what a key's first four bytes say (SLIP-132): a chain, and perhaps a type of address.
type version struct{ chainGID, implied string }

var versions = map[string]version{
	"0488b21e": {bitcoin, ""},             // xpub
	"049d7cb2": {bitcoin, P2SHP2WPKH},     // ypub
	"04b24746": {bitcoin, P2WPKH},         // zpub
	"0295b43f": {bitcoin, P2SHP2WSH},      // Ypub
	"02aa7ed3": {bitcoin, P2WSH},          // Zpub
	"043587cf": {bitcoinTest, ""},         // tpub
	"044a5262": {bitcoinTest, P2SHP2WPKH}, // upub
	"045f1cf6": {bitcoinTest, P2WPKH},     // vpub
	"024289ef": {bitcoinTest, P2SHP2WSH},  // Upub
	"02575483": {bitcoinTest, P2WSH},      // Vpub
	"019da462": {litecoin, ""},            // Ltub
	"01b26ef6": {litecoin, P2SHP2WPKH},    // Mtub
	"0436f6e1": {litecoinTest, ""},        // ttub
	"02facafd": {dogecoin, ""},            // dgub
	"0432a9a8": {dogecoinTest, ""},        // tgub
}

func isMainnet(gid string) bool { return gid == bitcoin || gid == litecoin || gid == dogecoin }

func isKeySized(text string) bool { return len(text) >= 100 && len(text) <= 120 }

func parseKey(text string) (*hdkeychain.ExtendedKey, version, error) {
	key, err := hdkeychain.NewKeyFromString(text)
	if err != nil {
		return nil, version{}, errors.New("is not a valid extended key: it has a typing mistake, or its letter case was changed")
	}
	v, isKnown := versions[hex.EncodeToString(key.Version())]
	switch {
	case key.IsPrivate():
		return nil, v, errPrivate
	case !isKnown:
		return nil, v, errors.New("must be a key of Bitcoin, Litecoin or Dogecoin, such as an xpub, zpub, Ltub or dgub")
	case key.Depth() == 0 && (key.ParentFingerprint() != 0 || key.ChildIndex() != 0):
		return nil, v, errors.New("is not a valid extended key: it has a parent but a depth of 0")
	}
	return key, v, nil
}

// descend returns the key at a path, which must leave room for its children.
func descend(key *hdkeychain.ExtendedKey, path []uint32) (_ *hdkeychain.ExtendedKey, err error) {
	if int(key.Depth())+len(path) >= math.MaxUint8 {
		return nil, errors.New("is a key too deep to have addresses below it")
	}
	for _, step := range path {
		key, err = key.Derive(step)
		if err != nil {
			return nil, fmt.Errorf("has no key at its path: %w", err)
		}
	}
	return key, nil
}

// chooseChain takes the key's own chain where none was asked for. Other coins' wallets export Bitcoin's versions too, so
// those go with any chain. But a test network's key is never for real money, nor one coin's own version for another coin.
func (a *Account) chooseChain(v version) error {
	if a.ChainGID == "" && a.Family() != family.Bitcoin {
		return nil
	}
	a.ChainGID = cmp.Or(a.ChainGID, v.chainGID)
	chain := family.ChainOf(a.ChainGID)
	own := family.ChainOf(v.chainGID)
	isBitcoins := v.chainGID == bitcoin || v.chainGID == bitcoinTest
	switch {
	case chain.Family != a.Family():
		return fmt.Errorf("%w the CAIP-2 id of a chain of the %s family for %s addresses, or left out", ErrChain, a.Family(), a.Type)
	case a.Family() != family.Bitcoin:
		return nil
	case !chain.IsListed:
		return fmt.Errorf("%w a network of Bitcoin, Litecoin or Dogecoin, such as %s for Litecoin", ErrChain, litecoin)
	case isMainnet(chain.GID) && !isMainnet(own.GID):
		return fmt.Errorf("%w a test network, as the key is for one", ErrChain)
	case !isBitcoins && chain.Coin.Symbol != own.Coin.Symbol:
		return fmt.Errorf("%w a network of %s, as the key is for one", ErrChain, own.Coin.Name)
	case chain.Encoding.SegwitPrefix == "" && a.Type != P2PKH:
		return fmt.Errorf("%w a chain that has %s addresses: %s has only p2pkh", ErrChain, a.Type, chain.Name)
	}
	a.encoding = chain.Encoding
	return nil
}
