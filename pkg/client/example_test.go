package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/chainbell/chainbell/pkg/client"
)

// installation stands in for Chainbell in the examples.
func installation() *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/channels", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"item":{"id":"c1","status":"active"},"webhook_secret":"vilna_whsec_example"}`)
	})
	mux.HandleFunc("POST /v1/addresses", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"type":"/errors/invalid-request","fields":[{"name":"value","reason":"is too short"}]}`)
	})
	return httptest.NewServer(mux)
}

func Example() {
	chainbell := installation()
	defer chainbell.Close()

	api, err := client.New(chainbell.URL, "vilna_api_...")
	if err != nil {
		log.Panic(err)
	}
	created, err := api.CreateChannel(context.Background(),
		client.ChannelInput{Name: "deposits", Config: client.ChannelConfigInput{URL: "https://example.com/webhooks"}},
		client.IdempotencyKey("create-deposits"))
	if err != nil {
		log.Panic(err)
	}
	// Store created.WebhookSecret now: it is not shown again.
	fmt.Println(created.Item.ID, created.Item.Status)
	// Output: c1 active
}

func ExampleProblem() {
	chainbell := installation()
	defer chainbell.Close()

	api, err := client.New(chainbell.URL, "vilna_api_...")
	if err != nil {
		log.Panic(err)
	}
	_, err = api.CreateAddress(context.Background(), client.AddressInput{Value: "0x12"})
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		fmt.Println(problem.Status, problem.Fields[0].Name, problem.Fields[0].Reason)
	}
	// Output: 400 value is too short
}
