package family

// These EVM contracts log moves of the chain's coin as a token's. Nobody can deploy one at their addresses, so they mean
// the same on every chain.
const (
	ZkSyncCoin    = "0x000000000000000000000000000000000000800a"
	PolygonCoin   = "0x0000000000000000000000000000000000001010"
	EIP7708Logger = "0xfffffffffffffffffffffffffffffffffffffffe"
	simulatedCoin = "0xeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee"
	// ArcCoin shows the coin in 6 decimals, beside the same transfer from EIP7708Logger in 18.
	ArcCoin = "0x3600000000000000000000000000000000000000"
)

// coinAsToken holds the contracts whose ERC-20 balances are the coin's own on one chain.
var coinAsToken = map[string]string{
	"eip155:42220":    "0x471ece3750da237f93b8e339c536989b8978a438", // Celo
	"eip155:44787":    "0xf194afdf50b03e69bd7d057c1aa9e10c9954e4c9",
	"eip155:11142220": "0x471ece3750da237f93b8e339c536989b8978a438",
	"eip155:1284":     "0x0000000000000000000000000000000000000802", // Moonbeam
	"eip155:1285":     "0x0000000000000000000000000000000000000802",
	"eip155:1287":     "0x0000000000000000000000000000000000000802",
	"eip155:1088":     "0xdeaddeaddeaddeaddeaddeaddeaddeaddead0000", // Metis
	"eip155:5000":     "0xdeaddeaddeaddeaddeaddeaddeaddeaddead0000", // Mantle
	"eip155:10":       "0xdeaddeaddeaddeaddeaddeaddeaddeaddead0000", // Optimism and Boba, before Bedrock
	"eip155:288":      "0xdeaddeaddeaddeaddeaddeaddeaddeaddead0000",
}

// MirrorsCoin reports whether the transfers of an EVM contract, given in lower case, are of the chain's coin and so name
// no token.
func MirrorsCoin(chainGID, contract string) bool {
	switch contract {
	case ZkSyncCoin, PolygonCoin, EIP7708Logger, simulatedCoin, ArcCoin:
		return true
	}
	return contract == coinAsToken[chainGID]
}
