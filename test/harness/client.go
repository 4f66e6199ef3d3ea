package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

var client = &http.Client{Timeout: Timeout, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Client calls the API with one key.
type Client struct {
	URL, Key string
	T        testing.TB
}

// API has the first project's key.
func (in *Installation) API() Client { return Client{in.URL, in.APIKey, in.t} }

// Ingest has the ingest key.
func (in *Installation) Ingest() Client { return Client{in.URL, in.IngestKey, in.t} }

// Management has the management key.
func (in *Installation) Management() Client { return Client{in.URL, in.ManagementKey, in.t} }

// NewProject makes a project and returns its id and a client with a key of its own.
func (in *Installation) NewProject() (string, Client) {
	in.t.Helper()
	id := in.Management().Must(201, "POST", "/workspaces/"+in.WorkspaceID+"/projects", `{"name":"another"}`).Get("item.id").Str
	key := in.Management().Must(201, "POST", "/projects/"+id+"/keys", `{"name":"all","permissions":[
		"api:channel:read","api:channel:write","api:subscription:write","api:address:read","api:address:write","api:address:delete","api:notification:read",
		"api:notification:write","api:transaction:read","api:webhook:read","api:webhook:write","api:invoice:read","api:invoice:write"]}`).Get("key").Str
	return id, Client{in.URL, key, in.t}
}

// Reply is an answer. Its JSON is read by gjson paths.
type Reply struct {
	gjson.Result
	Status int
	Header http.Header
}

// Try sends a request to a path under /v1. Headers are name and value pairs.
func (c Client) Try(method, path, body string, headers ...string) (Reply, error) {
	req, err := http.NewRequest(method, c.URL+"/v1"+path, strings.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	req.Header.Set("X-Api-Key", c.Key)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i+1 < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := client.Do(req)
	if err != nil {
		return Reply{}, err
	}
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	return Reply{gjson.ParseBytes(data), res.StatusCode, res.Header}, err
}

// Do is Try that fails the test if no answer comes.
func (c Client) Do(method, path, body string, headers ...string) Reply {
	c.T.Helper()
	reply, err := c.Try(method, path, body, headers...)
	if err != nil {
		c.T.Fatal(err)
	}
	return reply
}

// Must is Do that fails the test on another status.
func (c Client) Must(status int, method, path, body string, headers ...string) Reply {
	c.T.Helper()
	reply := c.Do(method, path, body, headers...)
	if reply.Status != status {
		c.T.Fatalf("%s %s: got %d, want %d: %s", method, path, reply.Status, status, reply.Raw)
	}
	return reply
}

// Await reads a path until a field of the answer has a value, and returns that answer.
func (c Client) Await(path, field, want string) Reply {
	c.T.Helper()
	var reply Reply
	defer func() {
		got := reply.Get(field).String()
		if got != want {
			c.T.Logf("the last answer was %d: %.2000s", reply.Status, reply.Raw)
		}
	}()
	Eventually(c.T, fmt.Sprintf("%s of %s to be %q", field, path, want), func() bool {
		reply = c.Do("GET", path, "")
		return reply.Get(field).String() == want
	})
	return reply
}

// Channel is a channel that a test made.
type Channel struct{ ID, Secret string }

// Channel creates one. config holds further members of its config, such as `"max_attempts":2`.
func (c Client) Channel(url string, config ...string) Channel {
	c.T.Helper()
	members := strings.Join(append([]string{`"kind":"webhook","url":` + Quote(url)}, config...), ",")
	reply := c.Must(201, "POST", "/channels", `{"name":"test","config":{`+members+`}}`)
	return Channel{reply.Get("item.id").Str, reply.Get("webhook_secret").Str}
}

// OnBlock is the trigger that fires at inclusion.
const OnBlock = `{"kind":"block","after_blocks":0}`

// Subscribe creates a subscription and returns its id. members are further members of the body, such as a filter.
func (c Client) Subscribe(channel Channel, trigger string, members ...string) string {
	c.T.Helper()
	body := strings.Join(append([]string{`"name":"test","channel_id":"` + channel.ID + `","trigger":` + trigger}, members...), ",")
	return c.Must(201, "POST", "/subscriptions", "{"+body+"}").Get("item.id").Str
}

// Track imports addresses, each with the label.
func (c Client) Track(label string, addresses ...string) {
	c.T.Helper()
	items := make([]string, len(addresses))
	for i, address := range addresses {
		items[i] = `{"value":"` + address + `","label":` + Quote(label) + `}`
	}
	c.Must(200, "POST", "/addresses/actions/import", `{"items":[`+strings.Join(items, ",")+`]}`)
}

// Watch makes a channel that is told of inclusions on one address, and tracks that address.
func (c Client) Watch(address, url string, config ...string) Channel {
	c.T.Helper()
	channel := c.Channel(url, config...)
	c.Track("watched", address)
	c.Subscribe(channel, OnBlock, `"filter":{"addresses":["`+address+`"]}`)
	return channel
}

// Publish posts transactions.
func (c Client) Publish(records ...string) {
	c.T.Helper()
	c.Must(202, "POST", "/ingest/transactions", strings.Join(records, "\n"))
}

// Heads posts heads.
func (c Client) Heads(records ...string) {
	c.T.Helper()
	c.Must(202, "POST", "/ingest/heads", strings.Join(records, "\n"))
}

// Quote writes a JSON string, leaving <, > and & as they are.
func Quote(text string) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(text); err != nil {
		panic(err)
	}
	return strings.TrimSpace(out.String())
}
