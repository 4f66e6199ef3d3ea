package family

import (
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
)

// TronMainnet is the id of Tron's main network.
const TronMainnet = "tron:mainnet"

// TronVersion starts every Tron address.
const TronVersion = canonical.TronVersion

const tronSlot = 3 * time.Second

var trx = coin(195, "TRX", "TRON", 6)

var tronChains = []Chain{
	{
		GID: TronMainnet, Aliases: []string{"tron:728126428", "tron:0x2b6653dc"}, Name: "tron", ShortName: "trx", IsBuiltIn: true,
		// A minority of the producers can make 19 blocks too.
		AfterBlocks: 19, AlsoNeedsFinality: true, BlockTime: tronSlot,
		Coin: trx, Wrapped: token("TNUC9Qb1rRpS5CbWLmNMxXBjyFoydXjWFR", "WTRX", "Wrapped TRX", 6),
		Tokens: []Token{usdt("TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t")},
	},
	{GID: "tron:0xcd8690dc", Name: "tron nile", ShortName: "trxnile", AfterBlocks: 19, BlockTime: tronSlot, Coin: trx},
	{GID: "tron:0x94a9059e", Name: "tron shasta", ShortName: "trxshasta", AfterBlocks: 19, BlockTime: tronSlot, Coin: trx},
}
