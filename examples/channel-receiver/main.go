// A receiver of channel webhooks. Run it with the channel's secret:
//
//	WEBHOOK_SECRET=vilna_whsec_... PORT=9000 go run ./examples/channel-receiver
//
// It listens on 127.0.0.1 unless HOST names another address, as it must for a sender in a container.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/chainbell/chainbell/pkg/webhook"
)

func main() {
	secret := os.Getenv("WEBHOOK_SECRET")
	if secret == "" {
		log.Fatal("set WEBHOOK_SECRET to the channel's webhook_secret")
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(os.Getenv("HOST"), "127.0.0.1"), cmp.Or(os.Getenv("PORT"), "9000")))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr().(*net.TCPAddr).Port)

	server := http.Server{Handler: webhook.Handler(secret, handle), ReadTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}

// A real receiver stores the notification here, with a unique key on EventID to drop repeats.
// Returning an error makes Chainbell retry.
func handle(_ context.Context, n webhook.Notification) error {
	fmt.Println("verified", n.EventID, n.Event)
	return nil
}
