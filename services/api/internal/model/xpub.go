package model

import "time"

// XpubInput is an extended public key to track.
type XpubInput struct {
	Value       string `json:"value" doc:"An account's xpub, ypub or zpub. A private key is refused, and never stored or logged."`
	Label       string `json:"label,omitzero" doc:"Up to 256 bytes. Each of its addresses starts with this label."`
	AddressType string `json:"address_type,omitzero" enum:"p2pkh,p2sh-p2wpkh,p2wpkh,p2tr,evm,tron" doc:"Required for an xpub. A ypub or zpub implies it."`
	GapLimit    *int   `json:"gap_limit,omitzero" minimum:"1" maximum:"100000" default:"1000" doc:"How many addresses are tracked past the last one used. Keep it above the most that you hand out and nobody pays."`
}

// XpubLimitInput is what can be changed of an extended key.
type XpubLimitInput struct {
	GapLimit int `json:"gap_limit" minimum:"1" maximum:"100000" doc:"How many addresses are tracked past the last one used. It can only be raised."`
}

// Xpub is an extended public key whose addresses a project tracks.
type Xpub struct {
	ID             string    `json:"id" doc:"The xpub_id of its addresses."`
	Value          string    `json:"value" doc:"The key."`
	Label          string    `json:"label" doc:"The label that its addresses start with."`
	AddressType    string    `json:"address_type" enum:"p2pkh,p2sh-p2wpkh,p2wpkh,p2tr,evm,tron" doc:"The type of its addresses."`
	GapLimit       int       `json:"gap_limit" doc:"How many addresses are tracked past the last one used."`
	FirstAddress   string    `json:"first_address" doc:"The address at 0/0. If the wallet shows another, the key or the type is wrong."`
	ReceiveTracked int       `json:"receive_tracked" doc:"How many addresses under 0/ are tracked."`
	ChangeTracked  int       `json:"change_tracked" doc:"How many under 1/, which only Bitcoin has."`
	CreatedAt      time.Time `json:"created_at" doc:"When tracking began."`
}
