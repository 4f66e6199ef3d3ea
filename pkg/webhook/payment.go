package webhook

import (
	"encoding/json"
	"time"
)

// Invoice is the data of "invoice.updated" and "invoice.reversed". Amounts are in base units. Events may come out of
// order, so keep the one with the highest Revision. A null field is its zero value.
type Invoice struct {
	ID string `json:"id"`
	// Status is "pending", "underpaid", "paid" or "overpaid", or for good "confirmed", "expired" or "cancelled".
	Status          string           `json:"status"`
	IsReversed      bool             `json:"is_reversed"` // it is confirmed, but a reorganisation has taken the money back
	ChainGID        string           `json:"chain_gid"`
	Address         string           `json:"address"`
	XpubID          string           `json:"xpub_id"`
	AssetGID        string           `json:"asset_gid"`
	Amount          string           `json:"amount"`
	Tolerance       string           `json:"tolerance"`
	Memo            string           `json:"memo"`
	Metadata        json.RawMessage  `json:"metadata"`
	ReceivedAmount  string           `json:"received_amount"`
	LateAmount      string           `json:"late_amount"`
	Deposits        []InvoiceDeposit `json:"deposits"`
	OmittedDeposits int              `json:"omitted_deposits"` // those past the 100 that are listed
	PaymentURL      string           `json:"payment_url"`
	Revision        int64            `json:"revision"`
	ExpiresAt       time.Time        `json:"expires_at"`
	CreatedAt       time.Time        `json:"created_at"`
	UpdatedAt       time.Time        `json:"updated_at"`
}

// InvoiceDeposit is a payment of an invoice.
type InvoiceDeposit struct {
	DepositState
	IsLate bool `json:"is_late"` // it counts in LateAmount
}

// Payout is the data of "payout.updated". Keep the one with the highest Revision. A null text is empty.
type Payout struct {
	ID string `json:"id"`
	// Status is "unseen", "mempool", "included", "confirmed", "failed" or "replaced".
	Status      string    `json:"status"`
	IsStuck     bool      `json:"is_stuck"`
	ReplacedBy  string    `json:"replaced_by"` // the confirmed rival's txid
	ChainGID    string    `json:"chain_gid"`
	TxID        string    `json:"txid"`
	BlockHeight *uint64   `json:"block_height"`
	Reference   string    `json:"reference"`
	IsDeposit   bool      `json:"is_deposit"`
	StuckAfter  int       `json:"stuck_after"` // seconds
	FromAddress string    `json:"from_address"`
	Nonce       *uint64   `json:"nonce"`
	Spends      []string  `json:"spends"`
	Revision    int64     `json:"revision"`
	CreatedAt   time.Time `json:"created_at"`
	UpdatedAt   time.Time `json:"updated_at"`
}
