// A receiver that credits each deposit to a SQL ledger exactly once. docs/receivers.md explains it.
//
//	WEBHOOK_SECRET=vilna_whsec_... CREDIT_SUBSCRIPTIONS=<id> LEDGER=ledger.db PORT=9000 go run ./examples/ledger
//
// It listens on 127.0.0.1 unless HOST names another address, as it must for a sender in a container.
package main

import (
	"cmp"
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	_ "modernc.org/sqlite"

	"github.com/chainbell/chainbell/pkg/webhook"
)

//go:embed schema.sql
var schema string

type ledger struct {
	db *sql.DB
	// crediting holds the ids of the subscriptions whose triggers wait long enough. Others only announce a deposit.
	crediting []string
}

func (l ledger) handle(ctx context.Context, n webhook.Notification) error {
	if n.State != "" {
		// If it was credited, somebody must look: GET /v1/transactions/{chain_gid}/{txid} says where it stands now.
		fmt.Println("notice", n.Item.ChainGID, n.Item.TxID, n.State, n.Reason)
	}
	for _, deposit := range webhook.Deposits(n) {
		if !slices.Contains(l.crediting, n.SubscriptionID) {
			fmt.Println("seen", deposit.Key, deposit.Amount)
		} else if err := l.credit(ctx, deposit, n.EventID); err != nil {
			// Chainbell sends the webhook again, and the deposits that were credited this time are passed over then.
			log.Print(err)
			return err
		}
	}
	return nil
}

// credit is one statement. If you also keep a balance, update it in one SQL transaction with this, when a row was added.
func (l ledger) credit(ctx context.Context, d webhook.Deposit, eventID string) error {
	result, err := l.db.ExecContext(ctx, `
		INSERT INTO credits (deposit_key, address, asset_gid, amount, event_id) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (deposit_key) DO NOTHING`, d.Key, d.Address, d.AssetGID, d.Amount.String(), eventID)
	if err != nil {
		return fmt.Errorf("credit %s: %w", d.Key, err)
	}
	added, err := result.RowsAffected()
	if added == 1 {
		fmt.Println("credited", d.Key, d.Amount)
	}
	return err
}

func main() {
	secret, crediting := os.Getenv("WEBHOOK_SECRET"), strings.Fields(strings.ReplaceAll(os.Getenv("CREDIT_SUBSCRIPTIONS"), ",", " "))
	if secret == "" || len(crediting) == 0 {
		log.Fatal("set WEBHOOK_SECRET to the channel's webhook_secret, and CREDIT_SUBSCRIPTIONS to the ids of the subscriptions that confirm a deposit")
	}
	db, err := sql.Open("sqlite", cmp.Or(os.Getenv("LEDGER"), "ledger.db")+"?_pragma=busy_timeout(5000)")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // SQLite has one writer
	if _, err := db.Exec(schema); err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(os.Getenv("HOST"), "127.0.0.1"), cmp.Or(os.Getenv("PORT"), "9000")))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr().(*net.TCPAddr).Port)

	server := http.Server{Handler: webhook.Handler(secret, ledger{db, crediting}.handle), ReadTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}
