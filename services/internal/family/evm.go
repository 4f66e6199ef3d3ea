package family

import "time"

// Ethereum is the id of Ethereum's main network.
const Ethereum = "eip155:1"

var ether = coin(60, "ETH", "Ether", 18)

func usdc(contract string) Token { return token(contract, "USDC", "USD Coin", 6) }
func usdt(contract string) Token { return token(contract, "USDT", "Tether USD", 6) }
func weth(contract string) Token { return token(contract, "WETH", "Wrapped Ether", 18) }

// opStackWETH is at one address on every chain of the OP Stack.
const opStackWETH = "0x4200000000000000000000000000000000000006"

// Most are confirmed by finality, because a count of blocks that is safe on one chain is a few seconds on another.
var evmChains = []Chain{
	{
		GID: Ethereum, Name: "ethereum", ShortName: "eth", IsBuiltIn: true, AfterBlocks: 12, BlockTime: 12 * time.Second,
		Coin: ether, Wrapped: weth("0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2"),
		Tokens: []Token{
			usdc("0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"),
			usdt("0xdac17f958d2ee523a2206206994597c13d831ec7"),
			token("0x6b175474e89094c44da98b954eedeac495271d0f", "DAI", "Dai Stablecoin", 18),
		},
	},
	{
		GID: "eip155:10", Name: "optimism", ShortName: "oeth", Finalized: true, BlockTime: 2 * time.Second,
		Coin: ether, Wrapped: weth(opStackWETH),
		Tokens: []Token{
			usdc("0x0b2c639c533813f4aa9d7837caf62653d097ff85"),
			usdt("0x94b008aa00579c1307b0ef2c499ad98a8ce58e58"),
		},
	},
	{
		GID: "eip155:56", Name: "bnb smart chain", ShortName: "bnb", Finalized: true, BlockTime: 750 * time.Millisecond,
		Coin:    coin(714, "BNB", "BNB", 18),
		Wrapped: token("0xbb4cdb9cbd36b01bd1cbaebf2de08d9173bc095c", "WBNB", "Wrapped BNB", 18),
		Tokens: []Token{
			token("0x8ac76a51cc950d9822d68b83fe1ad97b32cd580d", "USDC", "USD Coin", 18),
			token("0x55d398326f99059ff775485246999027b3197955", "USDT", "Tether USD", 18),
		},
	},
	{
		GID: "eip155:100", Name: "gnosis", ShortName: "gno", Finalized: true, BlockTime: 5 * time.Second,
		Coin:    coin(700, "XDAI", "xDAI", 18),
		Wrapped: token("0xe91d153e0b41518a2ce8dd3d7944fa863463a97d", "WXDAI", "Wrapped XDAI", 18),
	},
	{
		GID: "eip155:137", Name: "polygon", ShortName: "pol", Finalized: true, BlockTime: 2 * time.Second,
		Coin:    coin(966, "POL", "POL", 18),
		Wrapped: token("0x0d500b1d8e8ef31e21c99d1db9a6444d3adf1270", "WPOL", "Wrapped POL", 18),
		Tokens: []Token{
			usdc("0x3c499c542cef5e3811e1192ce70d8cc03d5c3359"),
			usdt("0xc2132d05d31c914a87c6611c10748aeb04b58e8f"),
		},
	},
	{
		GID: "eip155:300", Name: "zksync sepolia", ShortName: "zksyncsep", Finalized: true, BlockTime: time.Second,
		LogsShowAll: true, Coin: ether,
	},
	{
		GID: "eip155:324", Name: "zksync era", ShortName: "zksync", Finalized: true, BlockTime: time.Second,
		LogsShowAll: true, Coin: ether, Wrapped: weth("0x5aea5775959fbc2557cc8789bc1bf90a239d9a91"),
	},
	{
		GID: "eip155:1337", Name: "local 1337", ShortName: "local1337", IsLocal: true,
		AfterBlocks: 12, BlockTime: time.Second, Coin: ether,
	},
	{
		GID: "eip155:4217", Name: "tempo", ShortName: "tempo", Finalized: true, BlockTime: 500 * time.Millisecond,
		LogsShowAll: true, HasNoCoin: true, Coin: coin(60, "", "", 18),
	},
	{
		GID: "eip155:8453", Name: "base", ShortName: "base", Finalized: true, BlockTime: 2 * time.Second,
		Coin: ether, Wrapped: weth(opStackWETH),
		Tokens: []Token{usdc("0x833589fcd6edb6e08f4c7c32d4f71b54bda02913")},
	},
	{
		GID: "eip155:31337", Name: "local 31337", ShortName: "local31337", IsLocal: true,
		AfterBlocks: 12, BlockTime: time.Second, Coin: ether,
	},
	{
		GID: "eip155:42161", Name: "arbitrum one", ShortName: "arb1", Finalized: true, BlockTime: 250 * time.Millisecond,
		Coin: ether, Wrapped: weth("0x82af49447d8a07e3bd95bd0d56f35241523fbab1"),
		Tokens: []Token{
			usdc("0xaf88d065e77c8cc2239327c5edb3a432268e5831"),
			usdt("0xfd086bc7cd5c481dcc9c85ebe478a1c0b69fcbb9"),
		},
	},
	{
		GID: "eip155:42220", Name: "celo", ShortName: "celo", Finalized: true, BlockTime: time.Second,
		// Deposits' keys hold this number, which is ether's, so it can't be put right.
		Coin: coin(60, "CELO", "Celo", 18),
		Tokens: []Token{
			usdc("0xceba9300f2b948710d2653dd7b07f33a8b32118c"),
			usdt("0x48065fbbe25f71c9282ddf5e1cd6d6a887483d5e"),
		},
	},
	{
		GID: "eip155:42431", Name: "tempo moderato", ShortName: "tempomod", Finalized: true, BlockTime: 500 * time.Millisecond,
		LogsShowAll: true, HasNoCoin: true, Coin: coin(60, "", "", 18),
	},
	{
		GID: "eip155:43114", Name: "avalanche c-chain", ShortName: "avax", Finalized: true, BlockTime: 2 * time.Second,
		Coin:    coin(9000, "AVAX", "Avalanche", 18),
		Wrapped: token("0xb31f66aa3c1e785363f0875a1b74e27b85fd66c7", "WAVAX", "Wrapped AVAX", 18),
		Tokens: []Token{
			usdc("0xb97ef9ef8734c71904d8002f8b6bc66dd9c48a6e"),
			usdt("0x9702230a8ea53601f5cd2dc00fdbc13d4df4a8c7"),
		},
	},
	{
		GID: "eip155:11155111", Name: "sepolia", ShortName: "sep", AfterBlocks: 12, BlockTime: 12 * time.Second,
		Coin: ether, Wrapped: weth("0xfff9976782d46cc05630d1f6ebab18b2324d6b14"),
	},
}
