package model

import "time"

// AddressInput is an address to track.
type AddressInput struct {
	Value string  `json:"value" doc:"A hex, bech32 or base58 address. It can't be changed."`
	Label *string `json:"label,omitzero" doc:"Up to 256 bytes, sent in the references of this project's notifications."`
}

// Address is an address that a project tracks.
type Address struct {
	Value     string    `json:"value" doc:"The address, spelled as first given."`
	Label     string    `json:"label" doc:"The project's label for it."`
	CreatedAt time.Time `json:"created_at" doc:"When tracking began."`
}

// ImportInput is many addresses.
type ImportInput struct {
	Items []AddressInput `json:"items" maxItems:"10000" doc:"The addresses. One with no label keeps the label that it has."`
}

// ImportCounts says what an import did. An address given twice counts once.
type ImportCounts struct {
	Created   int `json:"created" doc:"Addresses that are new."`
	Updated   int `json:"updated" doc:"Addresses that got another label."`
	Unchanged int `json:"unchanged" doc:"Addresses that were there already, with the same label."`
}
