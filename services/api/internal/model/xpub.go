package model

import "time"

// XpubInput is an extended public key to track.
type XpubInput struct {
	Value       string `json:"value" doc:"An account's xpub, ypub, zpub, Ltub, Mtub or dgub, or an output descriptor. A private key is refused, and never stored or logged."`
	Label       string `json:"label,omitzero" doc:"Up to 256 bytes. Each of its addresses starts with this label."`
	AddressType string `json:"address_type,omitzero" enum:"p2pkh,p2sh-p2wpkh,p2wpkh,p2tr,p2wsh,p2sh-p2wsh,evm,tron" doc:"Required for an xpub or Ltub. A ypub, zpub or descriptor implies it."`
	ChainGID    string `json:"chain_gid,omitzero" maxLength:"80" doc:"The chain whose addresses to derive, such as Litecoin for its zpub. By default the one that the key's version names."`
	GapLimit    *int   `json:"gap_limit,omitzero" minimum:"1" maximum:"100000" default:"1000" doc:"How many addresses are tracked past the last one used. Keep it above the most that you hand out and nobody pays."`
}

// XpubLimitInput is what can be changed of an extended key.
type XpubLimitInput struct {
	GapLimit  int `json:"gap_limit" minimum:"1" maximum:"100000" doc:"How many addresses are tracked past the last one used. It can only be raised."`
	NextIndex int `json:"next_index" minimum:"0" maximum:"2000000000" doc:"Where handing out goes on. Raise it past the addresses that were handed out elsewhere, by up to 100,000 at a time."`
}

// NextAddressInput asks for an address to hand out.
type NextAddressInput struct {
	Label string `json:"label,omitzero" doc:"Up to 256 bytes. Without it, the address keeps the key's label."`
}

// Xpub is an extended public key whose addresses a project tracks.
type Xpub struct {
	ID             string    `json:"id" doc:"The xpub_id of its addresses."`
	Value          string    `json:"value" doc:"The key, or the descriptor with its checksum."`
	Label          string    `json:"label" doc:"The label that its addresses start with."`
	AddressType    string    `json:"address_type" enum:"p2pkh,p2sh-p2wpkh,p2wpkh,p2tr,p2wsh,p2sh-p2wsh,evm,tron" doc:"The type of its addresses."`
	GapLimit       int       `json:"gap_limit" doc:"How many addresses are tracked past the last one used."`
	ChainGID       *string   `json:"chain_gid" doc:"The chain that its addresses are spelt for. Null if an EVM or Tron key named none."`
	NextIndex      int       `json:"next_index" doc:"The index under 0/ that is above all that were used or handed out."`
	FirstAddress   string    `json:"first_address" doc:"The address at 0/0. If the wallet shows another, the key or the type is wrong."`
	ReceiveTracked int       `json:"receive_tracked" doc:"How many addresses under 0/ are tracked."`
	ChangeTracked  int       `json:"change_tracked" doc:"How many under 1/, which only Bitcoin has."`
	CreatedAt      time.Time `json:"created_at" doc:"When tracking began."`
}
