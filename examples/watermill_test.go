package examples_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
)

func TestWatermillPublisher(t *testing.T) {
	broker := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true,
	}))
	broker.Start()
	t.Cleanup(func() { broker.Shutdown(); broker.WaitForShutdown() })
	if !broker.ReadyForConnections(30 * time.Second) {
		t.Fatal("the broker did not start")
	}
	conn := must(nats.Connect(broker.ClientURL()))
	t.Cleanup(conn.Close)
	config := jetstream.StreamConfig{Name: "INGEST", Subjects: []string{"chainbell.v1.ingest.>"}}
	stream := must(must(jetstream.New(conn)).CreateStream(t.Context(), config))

	const record = `{"item":{"chain_gid":"eip155:1","txid":"0x1","n":1.10}}`
	file := filepath.Join(t.TempDir(), "record.json")
	written := os.WriteFile(file, []byte(record+"\n"), 0o600)
	out, err := exec.CommandContext(t.Context(), build(t, "./watermill-publisher"), broker.ClientURL(), file).CombinedOutput()
	if err := errors.Join(written, err); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	var got chainbellv1.ChainRecords
	err = proto.Unmarshal(must(stream.GetLastMsgForSubject(t.Context(), "chainbell.v1.ingest.chain.eip155:1")).Data, &got)
	if err != nil || len(got.GetRecords()) != 1 || string(got.GetRecords()[0].GetTransaction()) != record {
		t.Errorf("stored %v, %v", &got, err)
	}
}
