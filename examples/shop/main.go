// A shop that sells one thing, and ships it once its invoice is confirmed. docs/payments.md explains it.
//
//	CHAINBELL_API_KEY=vilna_api_... WEBHOOK_SECRET=vilna_whsec_... XPUB_ID=<id> \
//		ASSET_GID=eip155:1/slip44:60 PRICE=10000000000000000 go run ./examples/shop
//
// Point a channel at /webhook, and subscribe it to the event invoice.updated. The shop listens on 127.0.0.1 unless HOST
// names another address. It keeps its orders in memory, where a real one would use its database.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/pkg/webhook"
)

const timeToPay = 30 * time.Minute

type order struct {
	revision  int64
	isShipped bool
}

type shop struct {
	api *client.Client
	// terms are the same for every order, but for their time.
	terms client.InvoiceInput

	mu sync.Mutex
	// orders are by their invoices' ids.
	orders map[string]order
}

func showFront(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprint(w, `<!doctype html><title>Shop</title><form method="post" action="/orders"><button>Buy a bell</button></form>`)
}

// buy sends the customer to the payer's page. Each order gets an address of its own.
func (s *shop) buy(w http.ResponseWriter, r *http.Request) {
	terms := s.terms
	terms.ExpiresAt = time.Now().Add(timeToPay)
	invoice, err := s.api.CreateInvoice(r.Context(), terms)
	if err != nil {
		log.Print(err)
		http.Error(w, "We can't take orders just now.", http.StatusBadGateway)
		return
	}
	s.mu.Lock()
	s.orders[invoice.Item.ID] = order{}
	s.mu.Unlock()
	http.Redirect(w, r, invoice.Item.PaymentURL, http.StatusSeeOther)
}

func (s *shop) handle(_ context.Context, n webhook.Notification) error {
	if n.Outbound == nil || n.Outbound.Invoice == nil {
		return nil
	}
	invoice := n.Outbound.Invoice
	s.mu.Lock()
	defer s.mu.Unlock()
	// Webhooks may come twice and out of order.
	o, isOurs := s.orders[invoice.ID]
	if !isOurs || invoice.Revision <= o.revision {
		return nil
	}
	o.revision = invoice.Revision
	fmt.Println("order", invoice.ID, "is", invoice.Status, "with", invoice.ReceivedAmount)
	switch {
	case invoice.IsReversed:
		fmt.Println("order", invoice.ID, "has lost its payment: stop the parcel if you can")
	case invoice.Status == "confirmed" && !o.isShipped:
		// "paid" is not enough, since a reorganisation can take it back.
		o.isShipped = true
		fmt.Println("shipping", invoice.ID)
	}
	s.orders[invoice.ID] = o
	return nil
}

func main() {
	need := func(name string) string {
		value := os.Getenv(name)
		if value == "" {
			log.Fatalf("set %s", name)
		}
		return value
	}
	api, err := client.New(cmp.Or(os.Getenv("CHAINBELL_API_URL"), "http://127.0.0.1:8080"), need("CHAINBELL_API_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	terms := client.InvoiceInput{XpubID: need("XPUB_ID"), AssetGID: need("ASSET_GID"), Amount: need("PRICE")}
	s := &shop{api: api, terms: terms, orders: map[string]order{}}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", showFront)
	mux.HandleFunc("POST /orders", s.buy)
	mux.Handle("/webhook", webhook.Handler(need("WEBHOOK_SECRET"), s.handle))
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(os.Getenv("HOST"), "127.0.0.1"), cmp.Or(os.Getenv("PORT"), "9000")))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr().(*net.TCPAddr).Port)
	server := http.Server{Handler: mux, ReadTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}
