// Package tron reads java-tron's HTTP API into Chainbell's records.
package tron

import (
	"encoding/hex"
	"fmt"

	"github.com/btcsuite/btcd/btcutil/base58"

	"github.com/chainbell/chainbell/services/internal/family"
)

const (
	addressBytes = 20
	wordBytes    = 32
)

// Block is the answer of /wallet/getblockbynum. The node leaves out any field that is zero.
type Block struct {
	ID     string `json:"blockID"`
	Header struct {
		Raw struct {
			Number       uint64  `json:"number"`
			Parent       string  `json:"parentHash"`
			Milliseconds uint64  `json:"timestamp"`
			Producer     address `json:"witness_address"`
			// TransactionsRoot is all zeros for a block with none.
			TransactionsRoot string `json:"txTrieRoot"`
		} `json:"raw_data"`
	} `json:"block_header"`
	Transactions []Transaction `json:"transactions"`
}

// Transaction has one contract, which is Tron's word for what it does.
type Transaction struct {
	ID      string `json:"txID"`
	Results []struct {
		Contract string `json:"contractRet"`
	} `json:"ret"`
	Raw struct {
		Contracts []struct {
			Type      string `json:"type"`
			Parameter struct {
				Value parameters `json:"value"`
			} `json:"parameter"`
		} `json:"contract"`
		// Note is what the sender wrote, in hex.
		Note string `json:"data"`
	} `json:"raw_data"`
}

// parameters are signed, as the node's are: contracts that failed their checks have been mined.
type parameters struct {
	Owner     address `json:"owner_address"`
	To        address `json:"to_address"`
	Contract  address `json:"contract_address"`
	Amount    int64   `json:"amount"`
	AssetName string  `json:"asset_name"`

	CallValue      int64 `json:"call_value"`
	CallTokenValue int64 `json:"call_token_value"`
	// TokenID is a number in a call, and hex in a trade.
	TokenID     scalar `json:"token_id"`
	NewContract struct {
		CallValue int64 `json:"call_value"`
	} `json:"new_contract"`
}

// Info is a transaction's outcome, from /wallet/gettransactioninfobyblocknum.
type Info struct {
	ID           string  `json:"id"`
	BlockNumber  uint64  `json:"blockNumber"`
	Milliseconds uint64  `json:"blockTimeStamp"`
	Fee          uint64  `json:"fee"`
	Result       string  `json:"result"`
	Contract     address `json:"contract_address"`
	Receipt      struct {
		Result string `json:"result"`
	} `json:"receipt"`
	Logs []struct {
		Address address `json:"address"`
		Topics  []data  `json:"topics"`
		Data    data    `json:"data"`
	} `json:"log"`
	Internal []struct {
		From     address `json:"caller_address"`
		To       address `json:"transferTo_address"`
		Note     data    `json:"note"`
		Rejected bool    `json:"rejected"`
		Values   []struct {
			Amount  int64  `json:"callValue"`
			TokenID string `json:"tokenId"`
		} `json:"callValueInfo"`
	} `json:"internal_transactions"`
}

// scalar is a JSON value as it is spelt.
type scalar string

func (s *scalar) UnmarshalJSON(value []byte) error {
	*s = scalar(value)
	return nil
}

type data []byte

func (d *data) UnmarshalText(text []byte) (err error) {
	*d, err = hex.AppendDecode(nil, text)
	return err
}

// address is in its T… form, or empty for what is no address.
type address string

// UnmarshalText takes hex, which in a log lacks the version, or the T… form. It refuses nothing, since an odd field of a
// contract that we don't read must not stop a block.
func (a *address) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, text)
	if err != nil {
		account, version, err := base58.CheckDecode(string(text))
		if err == nil && version == family.TronVersion && len(account) == addressBytes {
			*a = address(text)
		}
		return nil
	}
	if len(raw) == addressBytes || len(raw) == addressBytes+1 {
		*a = toAddress(raw)
	}
	return nil
}

// toAddress takes the last 20 bytes, as the virtual machine does. A word may have the version before them.
func toAddress(raw []byte) address {
	return address(base58.CheckEncode(raw[len(raw)-addressBytes:], family.TronVersion))
}

func (a address) hex() string {
	account, version, _ := base58.CheckDecode(string(a)) // made by this package
	return fmt.Sprintf("%02x%x", version, account)
}
