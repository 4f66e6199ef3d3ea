package xpub

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/btcsuite/btcd/btcutil/hdkeychain"
)

const (
	// maxMultisigKeys is the limit of Bitcoin's script.
	maxMultisigKeys = 20
	// maxSteps bounds the work of reading a key's path. Wallets use one step.
	maxSteps = 8
)

// form is a kind of descriptor, by how it starts. A multisig's arguments are its threshold and its keys.
type form struct {
	start, addressType   string
	isMultisig, isSorted bool
}

var forms = []form{
	{start: "pkh(", addressType: P2PKH},
	{start: "wpkh(", addressType: P2WPKH},
	{start: "sh(wpkh(", addressType: P2SHP2WPKH},
	{start: "tr(", addressType: P2TR},
	{start: "wsh(multi(", addressType: P2WSH, isMultisig: true},
	{start: "wsh(sortedmulti(", addressType: P2WSH, isMultisig: true, isSorted: true},
	{start: "sh(wsh(multi(", addressType: P2SHP2WSH, isMultisig: true},
	{start: "sh(wsh(sortedmulti(", addressType: P2SHP2WSH, isMultisig: true, isSorted: true},
}

var (
	// descriptorOrigin is stricter than origin, as BIP-380 is.
	descriptorOrigin = regexp.MustCompile(`^\[[0-9a-fA-F]{8}(/\d+['h]?)*\]`)

	errForm = errors.New("must be a descriptor of the form pkh, wpkh, sh(wpkh), tr with one key and no scripts, " +
		"or wsh or sh(wsh) of multi or sortedmulti")
	errHardened = errors.New("has a hardened step after a key, which only the private key can derive; export the account's own key")
	errPath     = errors.New("must end each key in a path to its addresses, such as /0/* or /<0;1>/*")
)

// parseDescriptor reads an output descriptor (BIP-380 to 383, 386 and 389) that has a range of addresses.
func parseDescriptor(text string) (*Account, version, error) {
	body, given, hasChecksum := strings.Cut(text, "#")
	sum, err := checksum(body)
	switch {
	case err != nil:
		return nil, version{}, err
	case hasChecksum && strings.Contains(given, "("):
		return nil, version{}, errors.New("must be one descriptor, without its file's comments; add a second by itself")
	case hasChecksum && strings.ToLower(given) != sum:
		return nil, version{}, errors.New("doesn't match its checksum, the 8 characters after #: one of them has a typing mistake")
	}
	f, arguments, err := splitDescriptor(body)
	if err != nil {
		return nil, version{}, err
	}
	a := &Account{Value: body + "#" + sum, Type: f.addressType, isSorted: f.isSorted}
	if f.isMultisig {
		threshold, err := strconv.ParseUint(arguments[0], 10, 8)
		arguments = arguments[1:]
		if err != nil || threshold < 1 || int(threshold) > len(arguments) || len(arguments) > maxMultisigKeys {
			return nil, version{}, fmt.Errorf("must have up to %d keys, after a threshold from 1 to their number", maxMultisigKeys)
		}
		a.threshold = int(threshold)
	}
	keys := make([]keyExpression, len(arguments))
	for i, argument := range arguments {
		keys[i], err = parseKeyExpression(argument)
		if err != nil {
			return nil, version{}, err
		}
		if keys[i].version.chainGID != keys[0].version.chainGID {
			return nil, version{}, errors.New("has keys of different networks")
		}
	}
	return a, keys[0].version, a.setParents(keys)
}

func splitDescriptor(body string) (_ form, arguments []string, _ error) {
	for _, f := range forms {
		rest, starts := strings.CutPrefix(body, f.start)
		inner, ends := strings.CutSuffix(rest, strings.Repeat(")", strings.Count(f.start, "(")))
		if starts && ends && !strings.ContainsAny(inner, "(){}") && strings.Contains(inner, ",") == f.isMultisig {
			return f, strings.Split(inner, ","), nil
		}
	}
	return form{}, nil, errForm
}

// keyExpression is a key, and the path below it to each branch: one, or two if a step is written as <0;1>.
type keyExpression struct {
	key     *hdkeychain.ExtendedKey
	version version
	paths   [][]uint32
}

func parseKeyExpression(text string) (e keyExpression, err error) {
	text = descriptorOrigin.ReplaceAllString(text, "")
	if strings.ContainsAny(text, "[]") {
		return e, errors.New("has a key origin that is not like [73c5da0a/84h/0h/0h]")
	}
	key, path, _ := strings.Cut(text, "/")
	if !isKeySized(key) {
		return e, errors.New("must have extended public keys, which are 111 characters long; track a single key by its address")
	}
	e.key, e.version, err = parseKey(key)
	if err != nil {
		return e, err
	}
	e.paths, err = parsePaths(path)
	return e, err
}

func parsePaths(text string) ([][]uint32, error) {
	steps := strings.Split(text, "/")
	last := len(steps) - 1
	switch {
	case strings.ContainsAny(text, "'hH"):
		return nil, errHardened
	case steps[last] != "*":
		return nil, errPath
	case last > maxSteps:
		return nil, fmt.Errorf("has a path of more than %d steps", maxSteps)
	}
	var receive, change []uint32
	hasPair := false
	for _, step := range steps[:last] {
		first, second := step, step
		inner, opens := strings.CutPrefix(step, "<")
		inner, closes := strings.CutSuffix(inner, ">")
		isPair := opens && closes
		if isPair {
			first, second, _ = strings.Cut(inner, ";")
		}
		receiveIndex, receiveErr := strconv.ParseUint(first, 10, 31)
		changeIndex, changeErr := strconv.ParseUint(second, 10, 31)
		invalid := receiveErr != nil || changeErr != nil
		switch {
		case isPair && (invalid || hasPair || receiveIndex == changeIndex):
			return nil, errors.New("may have one step like <0;1> in a path, with two different numbers: for receiving and for change")
		case invalid:
			return nil, errPath
		}
		hasPair = hasPair || isPair
		receive = append(receive, uint32(receiveIndex))
		change = append(change, uint32(changeIndex))
	}
	if hasPair {
		return [][]uint32{receive, change}, nil
	}
	return [][]uint32{receive}, nil
}

// setParents gives the account the branches that its keys describe. Wallets that write no pair export a second
// descriptor for change, which ends in /1/*.
func (a *Account) setParents(keys []keyExpression) error {
	hasPair := func(e keyExpression) bool { return len(e.paths) == 2 }
	receives := func(e keyExpression) bool { return !slices.Equal(e.paths[0], []uint32{Change}) }
	branches := []int{Change}
	if slices.ContainsFunc(keys, hasPair) {
		branches = []int{Receive, Change}
	} else if slices.ContainsFunc(keys, receives) {
		branches = []int{Receive}
	}
	for _, branch := range branches {
		for _, e := range keys {
			parent, err := descend(e.key, e.paths[min(branch, len(e.paths)-1)])
			if err != nil {
				return err
			}
			a.parents[branch] = append(a.parents[branch], parent)
		}
	}
	return nil
}
