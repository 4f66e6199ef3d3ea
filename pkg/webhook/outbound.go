package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// OutboundEvent is an outbound (custody) delivery.
type OutboundEvent struct {
	EventType  string          `json:"eventType"`
	EntityType string          `json:"entityType"`
	EntityID   string          `json:"entityId"`
	Timestamp  time.Time       `json:"timestamp"`
	Data       json.RawMessage `json:"data"` // as published

	// Data, decoded. All are nil for "webhook.test" and for a type newer than this package.
	Transaction *TransactionData `json:"-"` // "transaction.created" and "transaction.status.updated"
	Wallet      *WalletData      `json:"-"` // "wallet.created"
	Balance     *BalanceData     `json:"-"` // "balance.updated"
	Invoice     *Invoice         `json:"-"` // "invoice.updated" and "invoice.reversed"
	Payout      *Payout          `json:"-"` // "payout.updated"

	// EventID and DeliveryID come from headers, which the signature does not cover. Only a handler sets them.
	EventID    string `json:"-"` // the same on every retry: drop repeats by it
	DeliveryID string `json:"-"` // new for each attempt
}

// TransactionData is a custody transaction. Amounts are decimal strings. A null or absent field is its zero value.
type TransactionData struct {
	TransactionID string `json:"transactionId"`
	Type          string `json:"type"` // "Deposit", "Withdrawal" or "InternalTransfer"
	// Status is "Submitted", "PendingSignature", "Broadcasting", "Confirming", "Completed", "Failed" or "Cancelled".
	Status              string `json:"status"`
	VaultID             string `json:"vaultId"`
	VaultExternalID     string `json:"vaultExternalId,omitempty"`
	VaultName           string `json:"vaultName"`
	AssetID             string `json:"assetId"`
	AssetSymbol         string `json:"assetSymbol"`
	AssetNetwork        string `json:"assetNetwork"`
	SourceWalletID      string `json:"sourceWalletId,omitempty"`      // empty for a deposit
	DestinationWalletID string `json:"destinationWalletId,omitempty"` // only for an internal transfer
	Amount              string `json:"amount"`
	SourceAddress       string `json:"sourceAddress"`
	DestinationAddress  string `json:"destinationAddress"`
	DestinationTag      string `json:"destinationTag,omitempty"`
	TxHash              string `json:"txHash,omitempty"`
	NetworkFee          string `json:"networkFee,omitempty"`
	FeeCurrency         string `json:"feeCurrency,omitempty"`
	AmountUSD           string `json:"amountUSD,omitempty"`
	FeeUSD              string `json:"feeUSD,omitempty"`
	Note                string `json:"note,omitempty"`

	// Only in "transaction.created".
	CreatedAt time.Time `json:"createdAt,omitzero"`

	// Only in "transaction.status.updated".
	PreviousStatus string    `json:"previousStatus,omitempty"`
	FailureReason  string    `json:"failureReason,omitempty"` // only when "Failed"
	CompletedAt    time.Time `json:"completedAt,omitzero"`    // only with a final status
}

// WalletData is a new custody wallet.
type WalletData struct {
	WalletID       string    `json:"walletId"`
	VaultID        string    `json:"vaultId"`
	AssetID        string    `json:"assetId"`
	Label          string    `json:"label,omitempty"`
	DepositAddress string    `json:"depositAddress"`
	DepositTag     string    `json:"depositTag,omitempty"`
	Status         string    `json:"status"` // "Active"
	CreatedAt      time.Time `json:"createdAt"`
}

// BalanceData names a balance that changed. It has no figures: read the balance from the platform again.
type BalanceData struct {
	VaultAccountID string `json:"vaultAccountId"`
	AssetID        string `json:"assetId"`
}

// ParseOutbound decodes an outbound delivery's body. It checks no signature: call [VerifyOutbound] first.
func ParseOutbound(body []byte) (OutboundEvent, error) {
	var e OutboundEvent
	err := json.Unmarshal(body, &e)
	if err != nil {
		return OutboundEvent{}, fmt.Errorf("webhook: decode outbound event: %w", err)
	}
	data := unescapePlus(e.Data)
	switch e.EventType {
	case "":
		return OutboundEvent{}, errors.New("webhook: the outbound event has no eventType")
	case "transaction.created", "transaction.status.updated":
		e.Transaction = new(TransactionData)
		err = json.Unmarshal(data, e.Transaction)
	case "invoice.updated", "invoice.reversed":
		e.Invoice = new(Invoice)
		err = json.Unmarshal(data, e.Invoice)
	case "payout.updated":
		e.Payout = new(Payout)
		err = json.Unmarshal(data, e.Payout)
	case "wallet.created":
		e.Wallet = new(WalletData)
		err = json.Unmarshal(data, e.Wallet)
	case "balance.updated":
		e.Balance = new(BalanceData)
		err = json.Unmarshal(data, e.Balance)
	}
	if err != nil {
		return OutboundEvent{}, fmt.Errorf("webhook: decode the data of %s: %w", e.EventType, err)
	}
	return e, nil
}
