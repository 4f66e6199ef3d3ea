package address

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/btcsuite/btcd/btcutil/base58"
	"github.com/btcsuite/btcd/btcutil/bech32"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/internal/chars"
	"github.com/chainbell/chainbell/services/internal/family"
)

// MaxBytes bounds an address.
const MaxBytes = 256

var (
	scientific  = regexp.MustCompile(`^\d([.,]\d+[eE]\+?|[eE]\+)\d+$`)
	extendedKey = regexp.MustCompile(`^(?i)([xyztuv](pub|prv)|[LM]t(ub|pv)|dg(ub|pv))[0-9a-z]{100,}$`)
)

// Family returns the family of chains that a sound address is for, or "" if it is none that Chainbell knows.
func Family(text string) string {
	form := Form(text)
	switch {
	case canonical.IsEVM(form):
		return family.EVM
	case isSegwit(form), isScriptName(form):
		return family.Bitcoin
	case len(form) > 44 || !chars.IsAlphanumeric(form):
		return ""
	}
	account, version, err := base58.CheckDecode(form)
	switch {
	case err != nil || len(account) != canonical.HashBytes:
		if len(base58.Decode(form)) == 32 {
			return family.Solana
		}
	case version == family.TronVersion:
		return family.Tron
	case family.IsBitcoinVersion(version):
		return family.Bitcoin
	}
	return ""
}

// isScriptName is true of what the Bitcoin indexer calls a script that has no address.
func isScriptName(form string) bool {
	hash, ok := strings.CutPrefix(form, "script-")
	return ok && len(hash) == 64 && chars.IsLowerHex(hash)
}

// isSegwit applies BIP 350: version 0 has bech32's checksum, and later ones bech32m's.
func isSegwit(lower string) bool {
	if !family.HasSegwitPrefix(lower) {
		return false
	}
	_, data, checksum, err := bech32.DecodeGeneric(lower)
	return err == nil && len(data) > 0 && (data[0] == 0) == (checksum == bech32.Version0)
}

// Check names a recognisable mistake. Anything else may be an address of a chain that Chainbell doesn't know.
// An error never quotes the text, which may be a private key.
func Check(text string) error {
	bare := Bare(text)
	switch {
	case canonical.IsEVM(bare):
		return nil
	case bare == "":
		return errors.New("is empty")
	case len(bare) > MaxBytes:
		return fmt.Errorf("is %d bytes, past the limit of %d", len(bare), MaxBytes)
	case !chars.IsAlphanumeric(bare):
		return checkPunctuated(bare)
	case chars.Has0x(bare):
		return checkHex(bare[2:])
	case len(bare) > 100 && extendedKey.MatchString(bare):
		return errors.New("is an extended key, not an address; track a public one at /xpubs, and never share a private one")
	}
	return checkChecksum(bare)
}

func checkPunctuated(bare string) error {
	lower := strings.ToLower(bare)
	switch {
	case !utf8.ValidString(bare):
		return errors.New("is not UTF-8")
	case scientific.MatchString(bare):
		return errors.New(
			"is a number in scientific notation: a spreadsheet has rounded the address, so copy it again into a column of text",
		)
	case strings.HasPrefix(lower, "https://") || strings.HasPrefix(lower, "http://"):
		return errors.New("is a link, and not to an address's page on a block explorer; give the address itself")
	case strings.HasSuffix(lower, ".eth"):
		return errors.New("is an ENS name; give the address that it resolves to")
	case strings.ContainsFunc(bare, chars.IsInvisible):
		return errors.New("has a space or an invisible character inside it")
	case strings.Contains(bare, "...") || strings.Contains(bare, "…"):
		return errors.New("is shortened with an ellipsis; give the whole address")
	case chars.Has0x(bare) && nearly(utf8.RuneCountInString(bare)-2, canonical.EVMDigits, 2):
		return errNotHex
	}
	return nil
}

var errNotHex = errors.New("has a character after 0x that is not a hex digit (0-9, a-f)")

// checkHex lets other lengths pass: Sui, Aptos and Starknet have 64 digits, and Flow, the shortest, has 16.
func checkHex(digits string) error {
	switch {
	case digits != "" && !chars.IsHex(digits):
		return errNotHex
	case len(digits) == 2+canonical.EVMDigits && strings.HasPrefix(digits, "41"):
		return errors.New("has 42 hex digits after 0x, and an EVM address has 40; Tron's hex form starts with 41, with no 0x")
	case len(digits) < 16 || nearly(len(digits), canonical.EVMDigits, 2):
		return fmt.Errorf("has %d hex digits after 0x, and an EVM address has 40", len(digits))
	}
	return nil
}

// checkChecksum tests only what looks like a Bitcoin or Tron address, by its start and its length.
func checkChecksum(bare string) error {
	lower := strings.ToLower(bare)
	var name string
	switch {
	case family.HasSegwitPrefix(lower) && len(bare) >= 38,
		len(bare) >= 26 && len(bare) <= 35 && (bare[0] == '1' || bare[0] == '3') && !chars.IsHex(bare):
		name = "Bitcoin"
	case nearly(len(bare), 34, 1) && bare[0] == 'T', len(bare) == 34 && bare[0] == 't' && bare == lower:
		name = "Tron"
	default:
		return nil
	}
	of := Family(bare)
	switch {
	case of == family.Solana && bare == lower && family.HasSegwitPrefix(lower):
		// A segwit address with a typo is likelier than a Solana address with no capital letter.
	case of != "":
		return nil
	case bare == lower && !family.HasSegwitPrefix(lower):
		return fmt.Errorf("is a %s address that was lower-cased, so its checksum fails; its letter case matters", name)
	}
	return fmt.Errorf("is a %s address whose checksum fails: a character is wrong, missing or in the wrong case", name)
}

func nearly(n, target, by int) bool { return target-by <= n && n <= target+by }

// CheckAsset names a mistake in the address of an asset's contract.
func CheckAsset(gid string) error {
	a := canonical.SplitAsset(gid)
	f, _ := family.Of(a.Chain)
	if !slices.Contains(f.ContractAssets, a.NamespaceForm()) {
		return nil
	}
	if err := Check(a.Reference); err != nil {
		return fmt.Errorf("its contract's address %w", err)
	}
	if Family(a.Reference) != f.Name {
		return fmt.Errorf("must have the contract's address after %q, as %s chains write it", a.Namespace+":", f.Name)
	}
	return nil
}
