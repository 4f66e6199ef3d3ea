// Package events defines the events of a platform. The catalog route, the checks at ingest and the docs all come from Types.
package events

import "slices"

// Kind is the JSON form of a field.
type Kind string

// The kinds of field. Each is a JSON string.
const (
	Text    Kind = "string"
	Decimal Kind = "decimal"
	Time    Kind = "date-time"
)

// Field is one member of an event's data.
type Field struct {
	Name string
	Kind Kind
	// Optional fields may be null or absent.
	Optional bool
	// Values, if any, are the only ones allowed.
	Values      []string
	Description string
}

// Type is one kind of event.
type Type struct {
	Name, Description string
	EntityType        string
	// EntityFields are the fields of data that, joined by colons, make the entityId.
	EntityFields []string
	Fields       []Field
}

// TestType is the event that a test sends. It is not in the catalog, and can't be published.
const TestType = "webhook.test"

var statuses = []string{"Submitted", "PendingSignature", "Broadcasting", "Confirming", "Completed", "Failed", "Cancelled"}

// Types are the built-in types that a platform may publish.
var Types = []Type{
	{
		Name: "transaction.created", Description: "A deposit, withdrawal or internal transfer was created.",
		EntityType: "transaction", EntityFields: []string{"transactionId"},
		Fields: append(transactionFields(statuses[:1]),
			Field{Name: "createdAt", Kind: Time, Description: "When the transaction was created."},
		),
	},
	{
		Name: "transaction.status.updated", Description: "A transaction moved to another status.",
		EntityType: "transaction", EntityFields: []string{"transactionId"},
		Fields: append(transactionFields(statuses),
			Field{Name: "previousStatus", Kind: Text, Values: statuses, Description: "The status before this change."},
			Field{Name: "failureReason", Kind: Text, Optional: true, Description: "Set only on Failed."},
			Field{Name: "completedAt", Kind: Time, Optional: true, Description: "Set only on a final status."},
		),
	},
	{
		Name: "wallet.created", Description: "A wallet was created and has a deposit address.",
		EntityType: "wallet", EntityFields: []string{"walletId"},
		Fields: []Field{
			{Name: "walletId", Kind: Text, Description: "The wallet."},
			{Name: "vaultId", Kind: Text, Description: "The vault that holds it."},
			{Name: "assetId", Kind: Text, Description: "Its asset."},
			{Name: "label", Kind: Text, Optional: true, Description: "Its label."},
			{Name: "depositAddress", Kind: Text, Description: "Where deposits go."},
			{Name: "depositTag", Kind: Text, Optional: true, Description: "The tag or memo that deposits must carry."},
			{Name: "status", Kind: Text, Values: []string{"Active"}, Description: "The wallet's status."},
			{Name: "createdAt", Kind: Time, Description: "When the wallet was created."},
		},
	},
	{
		Name: "balance.updated", Description: "A balance changed. The event carries no figures: read the balance from the platform again.",
		EntityType: "balance", EntityFields: []string{"vaultAccountId", "assetId"},
		Fields: []Field{
			{Name: "vaultAccountId", Kind: Text, Description: "The vault account."},
			{Name: "assetId", Kind: Text, Description: "The asset."},
		},
	},
}

func transactionFields(status []string) []Field {
	return []Field{
		{Name: "transactionId", Kind: Text, Description: "The transaction."},
		{Name: "type", Kind: Text, Values: []string{"Deposit", "Withdrawal", "InternalTransfer"}, Description: "What it does."},
		{Name: "status", Kind: Text, Values: status, Description: "Its status."},
		{Name: "vaultId", Kind: Text, Description: "The vault."},
		{Name: "vaultExternalId", Kind: Text, Optional: true, Description: "The customer's own id for the vault."},
		{Name: "vaultName", Kind: Text, Description: "The vault's name."},
		{Name: "assetId", Kind: Text, Description: "The asset."},
		{Name: "assetSymbol", Kind: Text, Description: "The asset's symbol."},
		{Name: "assetNetwork", Kind: Text, Description: "The asset's network."},
		{Name: "sourceWalletId", Kind: Text, Optional: true, Description: "Null for a deposit."},
		{Name: "destinationWalletId", Kind: Text, Optional: true, Description: "Set only for an InternalTransfer."},
		{Name: "amount", Kind: Decimal, Description: "The amount, in units of the asset."},
		{Name: "sourceAddress", Kind: Text, Description: "Where the funds come from."},
		{Name: "destinationAddress", Kind: Text, Description: "Where they go."},
		{Name: "destinationTag", Kind: Text, Optional: true, Description: "The destination's tag or memo."},
		{Name: "txHash", Kind: Text, Optional: true, Description: "The hash on the chain, once there is one."},
		{Name: "networkFee", Kind: Decimal, Optional: true, Description: "The network's fee."},
		{Name: "feeCurrency", Kind: Text, Optional: true, Description: "What the fee is paid in."},
		{Name: "amountUSD", Kind: Decimal, Optional: true, Description: "The amount in US dollars."},
		{Name: "feeUSD", Kind: Decimal, Optional: true, Description: "The fee in US dollars."},
		{Name: "note", Kind: Text, Optional: true, Description: "A free-text note."},
	}
}

// Names lists the built-in types, and then the platform's own.
func Names(custom CustomTypes) []string {
	var names []string
	for _, t := range Types {
		names = append(names, t.Name)
	}
	for _, t := range Custom(custom) {
		names = append(names, t.Type)
	}
	return names
}

// Find returns a built-in type, or nil.
func Find(name string) *Type {
	i := slices.IndexFunc(Types, func(t Type) bool { return t.Name == name })
	if i >= 0 {
		return &Types[i]
	}
	return nil
}

// Required lists the fields that must be there and not null.
func (t *Type) Required() []string {
	var names []string
	for _, f := range t.Fields {
		if !f.Optional {
			names = append(names, f.Name)
		}
	}
	return names
}
