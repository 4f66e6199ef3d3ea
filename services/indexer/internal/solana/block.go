// Package solana reads a Solana node's blocks into Chainbell's records, from the balances before and after each transaction.
package solana

import (
	"encoding/base64"
	"encoding/binary"
	"errors"

	"github.com/btcsuite/btcd/btcutil/base58"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Header is getBlock's answer without transactions. A node may not know the parent's hash, the height or the time.
type Header struct {
	Hash       string  `json:"blockhash"`
	Parent     string  `json:"previousBlockhash"`
	ParentSlot *uint64 `json:"parentSlot"`
	Height     *uint64 `json:"blockHeight"`
	Time       int64   `json:"blockTime"`
}

// Block is getBlock's whole answer.
type Block struct {
	Header
	Transactions []Transaction `json:"transactions"`
}

// Transaction is one with its outcome.
type Transaction struct {
	Body body  `json:"transaction"`
	Meta *meta `json:"meta"`
}

type meta struct {
	Err          jsontext.Value `json:"err"`
	Fee          uint64         `json:"fee"`
	Before       []uint64       `json:"preBalances"`
	After        []uint64       `json:"postBalances"`
	TokensBefore []tokenBalance `json:"preTokenBalances"`
	TokensAfter  []tokenBalance `json:"postTokenBalances"`
	Inner        []struct {
		Instructions []instruction `json:"instructions"`
	} `json:"innerInstructions"`
	// Loaded are the accounts from lookup tables, which only jsonParsed lists with the others.
	Loaded struct {
		Writable []key `json:"writable"`
		Readonly []key `json:"readonly"`
	} `json:"loadedAddresses"`
}

type tokenBalance struct {
	Account int    `json:"accountIndex"`
	Mint    string `json:"mint"`
	Owner   string `json:"owner"` // not in blocks from before late 2021
	Amount  struct {
		Base     *uint64 `json:"amount,string"`
		Decimals uint8   `json:"decimals"`
	} `json:"uiTokenAmount"`
}

type signed struct {
	Signatures []string `json:"signatures"`
	Message    struct {
		Keys         []key         `json:"accountKeys"`
		Instructions []instruction `json:"instructions"`
	} `json:"message"`
}

// instruction names its program by address in jsonParsed, and otherwise by its place among the accounts.
type instruction struct {
	Program string `json:"programId"`
	Place   int    `json:"programIdIndex"`
	// Text is a memo's, which jsonParsed gives as a string. Data is in base58, and raw its bytes from base64.
	Text text   `json:"parsed"`
	Data string `json:"data"`
	raw  []byte
}

// text passes over any value but a string.
type text string

func (t *text) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return dec.SkipValue()
	}
	return json.UnmarshalDecode(dec, (*string)(t))
}

// key is an account's address, alone or in an object.
type key string

func (k *key) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '{' {
		return json.UnmarshalDecode(dec, (*string)(k))
	}
	var account struct {
		Key string `json:"pubkey"`
	}
	err := json.UnmarshalDecode(dec, &account)
	*k = key(account.Key)
	return err
}

// body takes any encoding that getBlock has, since a cache in front of a node may keep only one.
type body signed

var errWire = errors.New("a transaction is not in base64, or is cut short, or has an unknown version")

func (b *body) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, (*signed)(b))
	}
	var pair [2]string
	if err := json.UnmarshalDecode(dec, &pair); err != nil {
		return err
	}
	data, err := base64.StdEncoding.DecodeString(pair[0])
	if err != nil || pair[1] != "base64" {
		return errWire
	}
	return b.readWire(data)
}

// readWire reads a legacy or version 0 transaction, as far as its instructions.
func (b *body) readWire(data []byte) error {
	const signatureBytes, keyBytes, headerBytes, versioned = 64, 32, 3, 0x80
	short := false
	take := func(n int) (taken []byte) {
		short = short || n > len(data)
		if short {
			return nil
		}
		taken, data = data[:n], data[n:]
		return taken
	}
	count := func() int {
		n, size := binary.Uvarint(data)
		short = short || size <= 0 || n > 0xffff
		if short {
			return 0
		}
		data = data[size:]
		return int(n)
	}
	signatures := take(count() * signatureBytes)
	if len(signatures) == 0 || len(data) == 0 || data[0] > versioned {
		return errWire
	}
	b.Signatures = []string{base58.Encode(signatures[:signatureBytes])}
	if data[0] == versioned {
		take(1)
	}
	take(headerBytes)
	for keys := take(count() * keyBytes); len(keys) > 0; keys = keys[keyBytes:] {
		b.Message.Keys = append(b.Message.Keys, key(base58.Encode(keys[:keyBytes])))
	}
	take(keyBytes) // the recent block's hash
	for range count() {
		program := take(1)
		take(count()) // its accounts
		raw := take(count())
		if !short {
			b.Message.Instructions = append(b.Message.Instructions, instruction{Place: int(program[0]), raw: raw})
		}
	}
	if short {
		return errWire
	}
	return nil
}
