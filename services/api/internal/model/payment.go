package model

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/internal/ledger"
)

// InvoiceInput asks for an amount by a time.
type InvoiceInput struct {
	Address   string         `json:"address,omitzero" doc:"A tracked address. It has one open invoice, or several with different memos. Give this or xpub_id."`
	XpubID    string         `json:"xpub_id,omitzero" doc:"An extended key, whose next unused address the invoice gets. This is the safer way, since on a reused address a late payer pays the newer invoice."`
	AssetGID  string         `json:"asset_gid" doc:"A CAIP-19 asset id, which also names the chain."`
	Amount    string         `json:"amount" doc:"In base units, as a string of digits."`
	Tolerance string         `json:"tolerance,omitzero" doc:"How far short of the amount still covers it, in base units. By default 0."`
	ExpiresAt time.Time      `json:"expires_at" doc:"The last moment at which a payment is on time."`
	Memo      string         `json:"memo,omitzero" doc:"What a payment must carry: up to 256 bytes, or 80 on Bitcoin. An EVM token's transfers carry none."`
	Metadata  jsontext.Value `json:"metadata,omitzero" doc:"Your own JSON object, of up to 16 KiB. The payer never sees it."`
}

// InvoiceQuery selects a page of invoices.
type InvoiceQuery struct {
	Paging
	Status  string `query:"status" enum:"pending,underpaid,paid,overpaid,confirmed,expired,cancelled" doc:"Only those with this status."`
	Address string `query:"address" doc:"Only those on this address."`
}

// PublicInvoice is what a payer needs to know of an invoice.
type PublicInvoice struct {
	ID             string       `json:"id" doc:"The invoice's id."`
	Status         string       `json:"status" enum:"pending,underpaid,paid,overpaid,confirmed,expired,cancelled" doc:"The last three are final."`
	IsReversed     bool         `json:"is_reversed" doc:"True while a confirmed invoice's payment has lost its block."`
	IsPayable      bool         `json:"is_payable" doc:"True while money is due, expires_at has not passed and the address is tracked. Show the address only then."`
	ChainGID       string       `json:"chain_gid" doc:"The chain to pay on."`
	Network        string       `json:"network" doc:"That chain's name."`
	Address        string       `json:"address" doc:"Where to pay."`
	AssetGID       string       `json:"asset_gid" doc:"What to pay in."`
	Asset          ledger.Asset `json:"asset" doc:"Its symbol and decimals, if it is a coin or a listed token."`
	Amount         string       `json:"amount" doc:"What is asked, in base units."`
	ReceivedAmount string       `json:"received_amount" doc:"What has come on time and is in a block."`
	MempoolAmount  string       `json:"mempool_amount" doc:"What has been sent on time and waits for a block."`
	DueAmount      string       `json:"due_amount" doc:"What is left to pay."`
	LateAmount     string       `json:"late_amount" doc:"What came too late to count."`
	Memo           *string      `json:"memo" doc:"What the payment must carry, or null."`
	WalletLink     *string      `json:"wallet_link" doc:"A BIP 21, EIP-681 or Solana Pay link for the due amount. Null if it is not payable, or the chain has no such standard. Only Solana's carries the memo."`
	ExpiresAt      time.Time    `json:"expires_at" doc:"The last moment at which a payment is on time."`
}

// PayoutInput registers a transaction that the project has broadcast.
type PayoutInput struct {
	ChainGID    string   `json:"chain_gid" doc:"A CAIP-2 chain id."`
	Txid        string   `json:"txid" doc:"The transaction. One that is registered already is 409."`
	Reference   string   `json:"reference,omitzero" doc:"Your own name for it, of up to 256 bytes."`
	IsDeposit   bool     `json:"is_deposit,omitzero" doc:"Set this when one customer withdraws to another's address, so that the transfer counts as a deposit's amount."`
	StuckAfter  *int     `json:"stuck_after,omitzero" minimum:"1" maximum:"31536000" doc:"Seconds without a block after which it is stuck. By default 1,800."`
	FromAddress string   `json:"from_address,omitzero" doc:"With nonce, what identifies a rival on an EVM chain. They are learnt from the mempool otherwise."`
	Nonce       *uint64  `json:"nonce,omitzero" maximum:"9007199254740991" doc:"The sender's nonce."`
	Spends      []string `json:"spends,omitzero" maxItems:"2500" doc:"What identifies a rival on Bitcoin: the outputs that it spends, each as txid:vout."`
}

// PayoutQuery selects a page of payouts.
type PayoutQuery struct {
	Paging
	Status string `query:"status" enum:"unseen,mempool,included,confirmed,failed,replaced" doc:"Only those with this status."`
}

// RegisteredPayout is a new payout, with what may keep it from being followed.
type RegisteredPayout struct {
	Item     ledger.Payout `json:"item" doc:"The object."`
	Warnings []string      `json:"warnings,omitempty" doc:"What may keep its status from being right."`
}
