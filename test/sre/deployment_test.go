package sre_test

import (
	"encoding/json"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/pgtest"
)

var addressPattern = regexp.MustCompile(`([A-Za-z0-9][\w.-]*):\d{4,5}\b`)

// onLoopback replaces addresses, given in pairs, and fails the test if any other host is left to listen on or to dial.
func onLoopback(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	text = strings.NewReplacer(pairs...).Replace(text)
	// A user and password can look like a host and port.
	for _, addr := range addressPattern.FindAllStringSubmatch(regexp.MustCompile(`//[^/@\s]*@`).ReplaceAllString(text, "//"), -1) {
		if addr[1] != "127.0.0.1" {
			t.Fatalf("the test has no loopback address for %s", addr[0])
		}
	}
	return text
}

func listens(addr string) bool {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// startDatabase runs a PostgreSQL with a user and a database named chainbell, as the image makes them.
func startDatabase(t *testing.T) (server *pgtest.Server, addr string) {
	t.Helper()
	server = pgtest.Start(t)
	conn, err := pgx.Connect(t.Context(), server.URL)
	check(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "CREATE DATABASE chainbell")
	check(t, err)
	return server, addressPattern.FindString(server.URL)
}

// container is what a deployment gives one replica.
type container struct{ args, env []string }

// deployment is containers run as plain processes.
type deployment struct {
	processes []*harness.Process
	apiURL    string
	apiEnv    []string
}

// deploy starts the containers with nothing added and nothing changed but addresses, which are given in pairs.
func deploy(t *testing.T, containers []container, addresses ...string) deployment {
	t.Helper()
	var d deployment
	for _, c := range containers {
		api, ops := harness.FreeAddr(t), harness.FreeAddr(t)
		pairs := append([]string{"0.0.0.0:8080", api, "=:8080", "=" + api, "0.0.0.0:9464", ops, "=:9464", "=" + ops}, addresses...)
		env := strings.Split(onLoopback(t, strings.Join(c.env, "\n"), pairs...), "\n")
		if !slices.Contains(env, "CHAINBELL_OPS_LISTEN="+ops) || c.args[0] == "api" && !slices.Contains(env, "CHAINBELL_LISTEN="+api) {
			t.Fatalf("%s would not listen on its container's ports", c.args[0])
		}
		p := harness.Start(t, harness.Binary(t), env, c.args...)
		p.Ops = ops
		d.processes = append(d.processes, p)
		if c.args[0] == "api" {
			d.apiURL, d.apiEnv = "http://"+api, env
		}
	}
	for _, p := range d.processes {
		p.AwaitReady()
	}
	return d
}

// deliver runs `chainbell init` as an exec in the API's container would, and then sends a webhook through every
// service: its first attempt fails.
func (d deployment) deliver(t *testing.T) {
	t.Helper()
	var keys harness.Credentials
	result := harness.Run(t, d.apiEnv, "init")
	if err := json.Unmarshal([]byte(result.Stdout), &keys); err != nil {
		t.Fatalf("init: %v\n%s", err, result.Stderr)
	}
	api, ingest := harness.Client{URL: d.apiURL, Key: keys.APIKey, T: t}, harness.Client{URL: d.apiURL, Key: keys.IngestKey, T: t}
	receiver := harness.NewReceiver(t).Answering(harness.Status(500))
	channel := api.Watch(wallet, receiver.URL)
	ingest.Publish(harness.Deposit(1, wallet))
	got := receiver.Await(1)[0]
	receiver.Answering(harness.Status(200))

	check(t, webhook.Verify(got.Body, got.Header.Get("X-Webhook-Signature"), channel.Secret, got.At))
	equal(t, "txid", got.Get("item.txid").Str, harness.Txid(1))
	api.Await("/notifications/"+got.EventID(), "item.status", "delivered")
	for _, p := range d.processes {
		p.Stop()
		equal(t, "a key in the log of "+p.Args[0], strings.Contains(p.Output(), keys.APIKey), false)
	}
}
