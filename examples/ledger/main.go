// A receiver that keeps a SQL ledger from the deposit trigger, reversals included. docs/receivers.md explains it.
//
//	WEBHOOK_SECRET=vilna_whsec_... LEDGER=ledger.db PORT=9000 go run ./examples/ledger
//
// It credits the addresses whose label starts with "customer", in the assets of ACCEPTED_ASSETS, or else the listed ones.
// It listens on 127.0.0.1 unless HOST names another address, as it must for a sender in a container.
package main

import (
	"cmp"
	"context"
	"database/sql"
	_ "embed"
	"errors"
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
	db             *sql.DB
	acceptedAssets []string
}

func (l ledger) handle(ctx context.Context, n webhook.Notification) error {
	if n.Deposit == nil || n.IsTest {
		// Another trigger only announces a deposit.
		for _, deposit := range webhook.Deposits(n) {
			fmt.Println("seen", deposit.Key, deposit.Amount)
		}
		return nil
	}
	err := l.apply(ctx, *n.Deposit)
	if err != nil {
		log.Printf("apply %s: %v", n.Deposit.Key, err)
	}
	return err // Chainbell sends the webhook again.
}

func (l ledger) isCreditable(d webhook.DepositState) bool {
	isAccepted := d.Asset.IsListed
	if len(l.acceptedAssets) > 0 {
		isAccepted = slices.Contains(l.acceptedAssets, d.Asset.GID)
	}
	return isAccepted && strings.HasPrefix(strings.ToLower(d.Label), "customer")
}

// apply keeps the highest revision of a key. If you also keep a balance, change it here by the difference.
func (l ledger) apply(ctx context.Context, d webhook.DepositState) error {
	tx, err := l.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var revision int64
	was := "0"
	err = tx.QueryRowContext(ctx, `SELECT revision, amount FROM credits WHERE deposit_key = $1`, d.Key).Scan(&revision, &was)
	isNew := errors.Is(err, sql.ErrNoRows)
	switch {
	case err != nil && !isNew:
		return err
	case isNew && !l.isCreditable(d):
		fmt.Println("passed over", d.Key)
		return nil
	case d.Revision <= revision:
		return nil
	}
	amount := d.Credit().String()
	_, err = tx.ExecContext(ctx, `INSERT INTO credits (deposit_key, revision, address, asset_gid, amount) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (deposit_key) DO UPDATE SET revision = $2, amount = $5`, d.Key, d.Revision, d.Address, d.Asset.GID, amount)
	if err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	if amount == was {
		return nil
	}
	if amount == "0" {
		fmt.Println("reversed", d.Key, amount)
	} else {
		fmt.Println("credited", d.Key, amount)
	}
	return nil
}

func main() {
	secret := os.Getenv("WEBHOOK_SECRET")
	if secret == "" {
		log.Fatal("set WEBHOOK_SECRET to the channel's webhook_secret")
	}
	acceptedAssets := strings.Fields(strings.ReplaceAll(os.Getenv("ACCEPTED_ASSETS"), ",", " "))
	db, err := sql.Open("sqlite", cmp.Or(os.Getenv("LEDGER"), "ledger.db")+"?_pragma=busy_timeout(5000)&_txlock=immediate")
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

	server := http.Server{Handler: webhook.Handler(secret, ledger{db, acceptedAssets}.handle), ReadTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}
