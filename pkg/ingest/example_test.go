package ingest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/pkg/ingest"
)

// printingAPI stands in for Chainbell, so that the examples run anywhere.
func printingAPI() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println(r.Method, r.URL.Path)
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, `{"accepted":1}`)
	}))
}

func Example() {
	api := printingAPI()
	defer api.Close()

	client, err := ingest.NewHTTP(api.URL, "vilna_ing_example")
	if err != nil {
		log.Panic(err)
	}
	const chain, txid = "tron:mainnet", "7c2d4206"
	minedAt := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	deposit := ingest.Transaction{Item: ingest.Item{
		ChainGID: chain, TxID: txid, CreatedAt: minedAt,
		Activity: []ingest.Activity{{
			ChainGID: chain, TxID: txid, CreatedAt: minedAt, EntryKind: "native_transfer", Direction: "in",
			Address: "TJRabPrwbZy45sbavfcjinPJC18kjpRTv8", AssetGID: chain + "/slip44:195", Delta: ingest.Amount{Base: "5000000"},
		}},
		Details: ingest.Details{
			Family: "tron", IsSuccess: true, Fee: ingest.Amount{Base: "0"}, Block: &ingest.Block{Hash: "b2", Height: 2},
		},
	}}
	head := ingest.Head{ChainGID: chain, BlockHeight: 2, BlockHash: "b2", ParentHash: "b1"}
	if err := client.Publish(context.Background(), deposit, head); err != nil {
		log.Panic(err)
	}
	// Output:
	// POST /v1/ingest/transactions
	// POST /v1/ingest/heads
}

func ExampleEvent() {
	api := printingAPI()
	defer api.Close()

	client, err := ingest.NewHTTP(api.URL, "vilna_ing_example")
	if err != nil {
		log.Panic(err)
	}
	err = client.Publish(context.Background(), ingest.Event{
		ProjectID: "the project's id", EventType: "balance.updated", EntityType: "balance", EntityID: "vault-1:ETH",
		Timestamp: time.Now(), Data: json.RawMessage(`{"vaultAccountId":"vault-1","assetId":"ETH"}`),
	})
	if err != nil {
		log.Panic(err)
	}
	// Output: POST /v1/ingest/events
}

func ExampleClient_Tip() {
	client, err := ingest.NewHTTP("http://127.0.0.1:8080", os.Getenv("CHAINBELL_INGEST_KEY"))
	if err != nil {
		log.Panic(err)
	}
	switch tip, err := client.Tip(context.Background(), "eip155:1"); {
	case errors.Is(err, ingest.ErrNotFound):
		fmt.Println("start anywhere")
	case err != nil:
		log.Panic(err)
	case tip.LowestMissingHeight != nil:
		fmt.Println("fill the gap from", *tip.LowestMissingHeight)
	default:
		fmt.Println("go on from", tip.BlockHeight+1, "if its parent is", tip.BlockHash)
	}
}

func ExampleNewJetStream() {
	conn, err := nats.Connect(nats.DefaultURL)
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		log.Panic(err)
	}
	head := ingest.RawHead(`{"chain_gid":"tron:mainnet","block_height":2,"block_hash":"b2","parent_hash":"b1"}`)
	if err := ingest.NewJetStream(js).Publish(context.Background(), head); err != nil {
		log.Panic(err)
	}
}
