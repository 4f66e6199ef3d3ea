package webhook

import (
	"crypto/sha256"
	"encoding/hex"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A record is delivered as its indexer spelled it, so a deposit's key needs the rules by which Chainbell tells that two
// spellings are one thing. They are repeated here to keep to the standard library. A test holds the two copies equal.

var (
	bareEVM      = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	prefixedEVM  = regexp.MustCompile(`^0[xX][0-9a-fA-F]{40}$`)
	tronHex      = regexp.MustCompile(`^41[0-9a-fA-F]{40}$`)
	hexHash      = regexp.MustCompile(`^(0[xX])?[0-9a-fA-F]+$`)
	hexAddress   = regexp.MustCompile(`^(0[xX][0-9a-fA-F]+|[0-9a-fA-F]{40,})$`) // shorter bare text may be base58
	capitalised  = regexp.MustCompile(`^((BC|TB|BCRT|LTC|TLTC|RLTC)1|BITCOINCASH:)`)
	bech32Parts  = regexp.MustCompile(`^([!-~]+)1([` + bech32Digits + `]{6,})$`)
	linkSchemes  = []string{"ethereum", "eth", "eip155", "bitcoin", "bip122", "litecoin", "dogecoin", "solana", "tron"}
	tronMainnets = []string{"tron:728126428", "tron:0x2b6653dc"}
)

const (
	bech32Digits = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
	base58Digits = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
)

func hashForm(hash string) string {
	if hexHash.MatchString(hash) {
		return strings.ToLower(hash)
	}
	return hash
}

func chainForm(gid string) string {
	if namespace, reference, ok := strings.Cut(gid, ":"); ok && (namespace == "tron" || namespace == "bip122") {
		gid = namespace + ":" + hashForm(reference)
	}
	if slices.Contains(tronMainnets, gid) {
		return "tron:mainnet"
	}
	return gid
}

// assetForm takes a CAIP-19 id: <chain>/<namespace>:<reference>, and perhaps /<token>.
func assetForm(gid string) string {
	chain, rest, _ := strings.Cut(gid, "/")
	namespace, rest, ok := strings.Cut(rest, ":")
	if !ok {
		return gid
	}
	reference, token, hasToken := strings.Cut(rest, "/")
	if namespace == "bep20" && strings.HasPrefix(chain+":", "eip155:") {
		namespace = "erc20"
	}
	form := chainForm(chain) + "/" + namespace + ":" + hashForm(addressForm(reference))
	if hasToken {
		form += "/" + hashForm(token)
	}
	return form
}

func addressForm(text string) string {
	bare := unwrap(trim(text))
	lower := strings.ToLower(bare)
	switch {
	case bareEVM.MatchString(bare):
		return "0x" + lower
	case tronHex.MatchString(bare):
		payload, _ := hex.DecodeString(bare) // It is hex.
		return base58Check(payload)
	case hexAddress.MatchString(bare), isBech32(lower), capitalised.MatchString(bare) && bare == strings.ToUpper(bare):
		return lower
	}
	return bare
}

// scriptVersions holds, for Litecoin's networks, the bytes that start a script's older and newer address: 3… and M….
var scriptVersions = map[string]struct{ older, newer byte }{
	"bip122:12a765e31ffd4059bada1e25190f6e98": {0x05, 0x32},
	"bip122:4966625a4b2851d9fdee139e56211a0d": {0xc4, 0x3a},
	"bip122:530827f38f93b43ed12af0b3ad25a288": {0xc4, 0x3a},
}

// addressFormOn takes a chain's id in its one form.
func addressFormOn(chain, text string) string {
	const payloadBytes, checksumBytes = 21, 4
	form := addressForm(text)
	versions, hasTwo := scriptVersions[chain]
	if !hasTwo {
		return form
	}
	n := new(big.Int)
	for _, digit := range []byte(form) {
		n.Mul(n, big.NewInt(58))
		n.Add(n, big.NewInt(int64(strings.IndexByte(base58Digits, digit))))
	}
	// Writing it again tests both its digits and its checksum.
	raw := n.Bytes()
	if len(raw) != payloadBytes+checksumBytes || raw[0] != versions.older || base58Check(raw[:payloadBytes]) != form {
		return form
	}
	raw[0] = versions.newer
	return base58Check(raw[:payloadBytes])
}

func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.In(
			r,
			unicode.White_Space,
			unicode.Cc,
			unicode.Cf,
			unicode.Other_Default_Ignorable_Code_Point,
			unicode.Variation_Selector,
		)
	})
}

// unwrap takes the address out of a payment link or an account id.
func unwrap(text string) string {
	if !strings.Contains(text, ":") {
		return text
	}
	path, query, _ := strings.Cut(text, "?")
	parts := strings.Split(path, ":")
	target := strings.TrimPrefix(trim(parts[len(parts)-1]), "//")
	if !slices.Contains(linkSchemes, strings.ToLower(parts[0])) {
		// Wallets put a short name of the chain in front (EIP-3770).
		if len(parts) == 2 && query == "" && prefixedEVM.MatchString(target) {
			return target
		}
		return text
	}
	target, function, _ := strings.Cut(target, "/")
	if function != "" {
		// A link that calls a token's contract has the payee as a parameter (EIP-681).
		parameters, _ := url.ParseQuery(query) // What can't be read is left out.
		return parameters.Get("address")
	}
	target, _, _ = strings.Cut(strings.TrimPrefix(target, "pay-"), "@")
	return target
}

// isBech32 checks the checksum of BIP 173 or BIP 350.
func isBech32(lower string) bool {
	parts := bech32Parts.FindStringSubmatch(lower)
	if parts == nil {
		return false
	}
	checksum := uint32(1)
	add := func(value byte) {
		top := checksum >> 25
		checksum = checksum&0x1ffffff<<5 ^ uint32(value)
		for bit, generator := range [...]uint32{0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3} {
			checksum ^= top >> bit & 1 * generator
		}
	}
	for _, c := range []byte(parts[1]) {
		add(c >> 5)
	}
	add(0)
	for _, c := range []byte(parts[1]) {
		add(c & 31)
	}
	for _, c := range []byte(parts[2]) {
		add(byte(strings.IndexByte(bech32Digits, c)))
	}
	return checksum == 1 || checksum == 0x2bc830a3
}

// base58Check takes a payload that doesn't begin with a zero byte.
func base58Check(payload []byte) string {
	once := sha256.Sum256(payload)
	twice := sha256.Sum256(once[:])
	var text []byte
	for n, digit := new(big.Int).SetBytes(slices.Concat(payload, twice[:4])), new(big.Int); n.Sign() > 0; {
		n.DivMod(n, big.NewInt(58), digit)
		text = append(text, base58Digits[digit.Int64()])
	}
	slices.Reverse(text)
	return string(text)
}
