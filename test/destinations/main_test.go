// Package destinations_test runs every kind of channel against the real binary.
package destinations_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// together runs subtests at once, however few processors there are, since they mostly wait.
func together[T any](t *testing.T, cases map[string]T, run func(t *testing.T, name string, value T)) {
	var running sync.WaitGroup
	for name, value := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { run(t, name, value) }) })
	}
	running.Wait()
}

// tenant is a subtest's own address, and its view of a shared installation.
type tenant struct {
	t           testing.TB
	api, ingest harness.Client
	address     string
	channel     harness.Channel
}

var numbers struct {
	sync.Mutex
	last int
}

func nextNumber() int {
	numbers.Lock()
	defer numbers.Unlock()
	numbers.last++
	return numbers.last
}

// newTenant makes a channel that is told of the inclusions on a new address.
func newTenant(t testing.TB, in *harness.Installation, config string) *tenant {
	n := &tenant{
		t: t, api: harness.Client{URL: in.URL, Key: in.APIKey, T: t}, ingest: harness.Client{URL: in.URL, Key: in.IngestKey, T: t},
		address: harness.Address(nextNumber()),
	}
	created := n.api.Must(201, "POST", "/channels", `{"config":{`+config+`}}`)
	n.channel = harness.Channel{ID: created.Get("item.id").Str, Secret: created.Get("webhook_secret").Str}
	n.api.Track("Alice <!channel> & @bob", n.address)
	n.subscribe(n.channel)
	return n
}

func (n *tenant) subscribe(channel harness.Channel) {
	n.api.Subscribe(channel, harness.OnBlock, `"filter":{"addresses":["`+n.address+`"]}`)
}

// deposit publishes a transaction for each size of padding, in one request, and returns their txids.
func (n *tenant) deposit(paddings ...int) (txids []string) {
	var records []string
	for _, size := range paddings {
		tx := harness.Tx{Txid: harness.Txid(nextNumber()), Address: n.address, Block: harness.Block{Height: 100}}
		tx.Extra = `"padding":"` + noise(size) + `",`
		txids = append(txids, tx.Txid)
		records = append(records, tx.String())
	}
	n.ingest.Publish(records...)
	return txids
}

// await waits until the transaction's notification has a status, and returns it with its attempts.
func (n *tenant) await(txid, status string) gjson.Result {
	n.t.Helper()
	id := n.api.Await("/notifications?channel_id="+n.channel.ID+"&txid="+txid, "items.#", "1").Get("items.0.id").Str
	return n.api.Await("/notifications/"+id, "item.status", status).Get("item")
}

func contains(t testing.TB, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s is %q, without %q", what, got, want)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
