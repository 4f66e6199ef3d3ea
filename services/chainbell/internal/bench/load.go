package bench

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

const (
	// chainGID keeps the load's heads away from any real chain.
	chainGID = "bench:1"
	// blockSize is how many transactions go between two heads.
	blockSize = 200
	// confirmations is the chain's policy.
	confirmations = 12

	txidStart = `"txid":"0x`
	// A txid is random, as a real one is to an index, up to the sequence at its end.
	txidRandom, txidSequence = 52, 12
)

// pieces are a token transfer, as an indexer would report it, cut at the places that vary.
var pieces = func() []string {
	const (
		coin   = chainGID + "/slip44:60"
		token  = chainGID + "/erc20:0x00000000000000000000000000000000000070ce"
		sender = "0x5e00000000000000000000000000000000000001"
	)
	entry := func(address, asset, direction, base, formatted, kind string) string {
		return fmt.Sprintf(
			`{"chain_gid":%q,"txid":"0x|txid|","address":%q,"asset_gid":%q,"direction":%q,"delta":{"base":%q,"formatted":%q},"created_at":"|time|","entry_kind":%q}`,
			chainGID,
			address,
			asset,
			direction,
			base,
			formatted,
			kind,
		)
	}
	return strings.Split(`{"item":{"chain_gid":"`+chainGID+`",`+txidStart+`|txid|","created_at":"|time|","activity":[`+
		entry(sender, coin, "out", "-5103460852243281", "-0.005103460852243281", "fee")+","+
		entry(sender, token, "out", "-1250000000", "-1250", "token_transfer")+","+
		entry("|address|", token, "in", "1250000000", "1250", "token_transfer")+
		`],"details":{"family":"evm","events":[{"event_index":0,"kind":"transfer","asset_gid":"`+token+
		`","amount":{"base":"1250000000","formatted":"1250"},"operation":"transfer","from_address":"`+sender+`","to_address":"|address|"}],`+
		`"is_success":true,"fee":{"base":"5103460852243281","formatted":"0.005103460852243281"},"block":{|block|},"transaction_index":17,`+
		`"from_address":"`+sender+`","to_address":"`+token[len(token)-42:]+`","gas_used":63209}},"references":{"tokens":{`+
		`"`+coin+`":{"gid":"`+coin+`","symbol":"ETH","name":"Ether","decimals":18},`+
		`"`+token+`":{"gid":"`+token+`","symbol":"BNCH","name":"Bench token","decimals":6}}}}`, "|")
}()

// address is the nth tracked address. Its start is spread as a real one's is.
func address(n int) string { return fmt.Sprintf("0x%016x%024x", uint64(n+1)*0x9e3779b97f4a7c15, n) }

func blockMembers(height int) string {
	return fmt.Sprintf(`"block_hash":"0x%064x","block_height":%d`, height, height)
}

func head(height int) []byte {
	return fmt.Appendf(nil, `{"chain_gid":%q,%s,"parent_hash":"0x%064x"}`, chainGID, blockMembers(height), height-1)
}

// appendRecord adds a line of about 2 KB.
func appendRecord(out []byte, sequence, to, height int, at time.Time) []byte {
	txid := fmt.Sprintf("%016x%016x%016x%04x%012x", rand.Uint64(), rand.Uint64(), rand.Uint64(), uint16(rand.Uint32()), sequence)
	when := at.UTC().Format(time.RFC3339)
	recipient := address(to)
	for _, piece := range pieces {
		switch piece {
		case "txid":
			piece = txid
		case "time":
			piece = when
		case "address":
			piece = recipient
		case "block":
			piece = blockMembers(height)
		}
		out = append(out, piece...)
	}
	return append(out, '\n')
}
