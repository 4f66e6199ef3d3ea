// A plain Watermill program that publishes one transaction record to Chainbell's broker:
//
//	go run ./examples/watermill-publisher nats://127.0.0.1:4222 record.json
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-nats/v2/pkg/nats"
	"github.com/ThreeDotsLabs/watermill/message"
	"google.golang.org/protobuf/proto"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: watermill-publisher NATS_URL RECORD_FILE")
	}
	if err := publish(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func publish(natsURL, file string) error {
	record, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var fields struct {
		Item struct {
			ChainGID string `json:"chain_gid"`
			TxID     string `json:"txid"`
		} `json:"item"`
	}
	if err := json.Unmarshal(record, &fields); err != nil {
		return fmt.Errorf("%s must hold one JSON record: %w", file, err)
	}
	if fields.Item.ChainGID == "" {
		return fmt.Errorf("%s has no item.chain_gid", file)
	}
	payload, err := proto.Marshal(&chainbellv1.ChainRecords{Records: []*chainbellv1.ChainRecord{
		{Record: &chainbellv1.ChainRecord_Transaction{Transaction: bytes.TrimSpace(record)}},
	}})
	if err != nil {
		return err
	}

	// The defaults are what Chainbell needs: JetStream, no stream of the publisher's own, and the payload as it is.
	publisher, err := nats.NewPublisher(nats.PublisherConfig{URL: natsURL}, watermill.NopLogger{})
	if err != nil {
		return err
	}
	defer publisher.Close()

	// To continue a trace, set the message's "traceparent" metadata.
	msg := message.NewMessage(watermill.NewUUID(), payload)
	if err := publisher.Publish("chainbell.v1.ingest.chain."+fields.Item.ChainGID, msg); err != nil {
		return err
	}
	fmt.Println("published", fields.Item.TxID)
	return nil
}
