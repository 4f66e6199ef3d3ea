package model

import "time"

// AddressInput is an address to track.
type AddressInput struct {
	Value string  `json:"value" doc:"An address, bare or in a payment link. It can't be changed."`
	Label *string `json:"label,omitzero" doc:"Up to 256 bytes, sent in the references of this project's notifications."`
}

// Address is an address that a project tracks.
type Address struct {
	Value     string    `json:"value" doc:"The address, spelled as first given."`
	Label     string    `json:"label" doc:"The project's label for it."`
	Family    *string   `json:"family" doc:"The family of chain that it is for, such as evm. Null if Chainbell doesn't know its form."`
	CreatedAt time.Time `json:"created_at" doc:"When tracking began."`
	XpubID    string    `json:"xpub_id,omitzero" doc:"The extended key that it was derived from."`
	Path      string    `json:"path,omitzero" doc:"Its path below that key, such as 0/7."`
}

// AddressQuery selects addresses.
type AddressQuery struct {
	Paging
	Q string `query:"q" maxLength:"256" doc:"Only those that start with this text, or have it in their label, in any letter case."`
}

// ImportInput is many addresses.
type ImportInput struct {
	Items []AddressInput `json:"items" maxItems:"10000" doc:"The addresses. One with no label keeps the label that it has."`
}

// ImportCounts says what an import did. An address given twice counts once.
type ImportCounts struct {
	Created      int `json:"created" doc:"Addresses that are new."`
	Updated      int `json:"updated" doc:"Addresses that got another label."`
	Unchanged    int `json:"unchanged" doc:"Addresses that were there already, with the same label."`
	Unrecognised int `json:"unrecognised,omitzero" doc:"How many of all those have a null family, if any do. They are tracked as they are, since a registered chain may have such addresses."`
}
