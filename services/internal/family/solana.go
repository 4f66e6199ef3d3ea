package family

import "time"

// SolanaMainnet is the id of Solana's main network.
const SolanaMainnet = "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp"

const solanaSlot = 400 * time.Millisecond

var (
	sol  = coin(501, "SOL", "Solana", 9)
	wsol = token("So11111111111111111111111111111111111111112", "WSOL", "Wrapped SOL", 9)
)

var solanaChains = []Chain{
	{
		GID: SolanaMainnet, Name: "solana", ShortName: "sol", IsBuiltIn: true,
		Finalized: true, BlockTime: solanaSlot, Coin: sol, Wrapped: wsol,
		Tokens: []Token{
			usdc("EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v"),
			usdt("Es9vMFrzaCERmJfrF4H2FYD4KCoNkY11McCe8BenwNYB"),
		},
	},
	{
		GID: "solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1", Name: "solana devnet", ShortName: "soldevnet",
		Finalized: true, BlockTime: solanaSlot, Coin: sol, Wrapped: wsol,
	},
	{
		GID: "solana:4uhcVJyU9pJkvQyS88uRDiswHXSCkY3z", Name: "solana testnet", ShortName: "soltestnet",
		Finalized: true, BlockTime: solanaSlot, Coin: sol, Wrapped: wsol,
	},
}
