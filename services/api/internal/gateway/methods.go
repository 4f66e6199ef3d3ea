package gateway

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/record"
)

const maxBatch = 100

// defaultMethods read the chain or broadcast a signed transaction. None signs, administers a node, or keeps state in
// one that tenants would share. Tron's JSON-RPC uses the eth_ names.
const defaultMethods = `
	eth_blobBaseFee eth_blockNumber eth_call eth_chainId eth_createAccessList eth_estimateGas eth_feeHistory eth_gasPrice
	eth_getBalance eth_getBlockByHash eth_getBlockByNumber eth_getBlockReceipts eth_getBlockTransactionCountByHash
	eth_getBlockTransactionCountByNumber eth_getCode eth_getLogs eth_getProof eth_getStorageAt
	eth_getTransactionByBlockHashAndIndex eth_getTransactionByBlockNumberAndIndex eth_getTransactionByHash
	eth_getTransactionCount eth_getTransactionReceipt eth_maxPriorityFeePerGas eth_sendRawTransaction eth_syncing
	net_version web3_clientVersion

	decoderawtransaction decodescript estimatesmartfee getbestblockhash getblock getblockchaininfo getblockcount
	getblockhash getblockheader getblockstats getmempoolentry getmempoolinfo getrawmempool getrawtransaction gettxout
	sendrawtransaction testmempoolaccept validateaddress

	getAccountInfo getBalance getBlock getBlockHeight getBlockTime getBlocks getEpochInfo getFeeForMessage getGenesisHash
	getHealth getLatestBlockhash getMinimumBalanceForRentExemption getMultipleAccounts getRecentPrioritizationFees
	getSignatureStatuses getSignaturesForAddress getSlot getTokenAccountBalance getTokenAccountsByOwner getTokenSupply
	getTransaction getVersion isBlockhashValid sendTransaction simulateTransaction`

type allowList map[string]bool

func newAllowList(methods []string) allowList {
	if len(methods) == 0 {
		methods = strings.Fields(defaultMethods)
	}
	list := allowList{}
	for _, method := range methods {
		list[strings.TrimSpace(method)] = true
	}
	return list
}

// check refuses a body unless every call in it is allowed, however the node's own parser reads it.
func (l allowList) check(body []byte) error {
	// This refuses a repeated name, and anything after the one value.
	if err := rest.Unmarshal(body, new(jsontext.Value)); err != nil {
		return err
	}
	calls, err := record.Split(body)
	if err != nil {
		return err
	}
	if len(calls) == 0 || len(calls) > maxBatch {
		return problem.Invalid("", "must hold from 1 call to the limit of %d", maxBatch)
	}
	for i, call := range calls {
		field := "method"
		if bytes.TrimSpace(body)[0] == '[' {
			field = fmt.Sprintf("[%d].method", i)
		}
		method, ok := methodOf(call)
		if !ok {
			return problem.Invalid(field, "must be given once, by that name in lower case, as a string")
		}
		if !l[method] {
			return problem.Forbidden("The method %.64q is not one that the gateway passes on.", method)
		}
	}
	return nil
}

// methodOf takes valid JSON. It refuses a member such as "Method", which a node written in Go would obey.
func methodOf(call []byte) (method string, ok bool) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(call))
	open, err := dec.ReadToken()
	if err != nil || open.Kind() != '{' {
		return "", false
	}
	for dec.PeekKind() == '"' {
		token, err := dec.ReadToken()
		name := token.String()
		switch {
		case err != nil:
		case !strings.EqualFold(name, "method"):
			err = dec.SkipValue()
		case name != "method" || dec.PeekKind() != '"':
			return "", false
		default:
			token, err = dec.ReadToken()
			method = token.String()
			ok = true
		}
		if err != nil {
			return "", false
		}
	}
	return method, ok
}
