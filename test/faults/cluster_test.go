//go:build unix

package faults_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/pgtest"
	"github.com/chainbell/chainbell/test/queues"
)

// cluster is three NATS servers and two replicas of each service, under load.
type cluster struct {
	*harness.Installation
	t       *testing.T
	load    *load
	random  *rand.Rand
	servers map[string]*harness.Process
	js      jetstream.JetStream
	// relays carry the connections of each service's second replica.
	relays map[string]*relay
	// links carry the routes to and from each server.
	links map[string][]*relay
	// database is nil when the services share a SQLite file. spare is stopped until it becomes a standby.
	database, spare *pgtest.Server
	// flood is nil in the short run.
	flood *flood
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, random: rand.New(rand.NewPCG(seed(t), 1)), servers: map[string]*harness.Process{}, relays: map[string]*relay{}, links: map[string][]*relay{}}
	harness.Binary(t)
	rabbit := queues.StartRabbitMQ(t)
	var clients, routes []string
	for range 3 {
		clients, routes = append(clients, harness.FreeAddr(t)), append(routes, harness.FreeAddr(t))
	}
	name := func(i int) string { return fmt.Sprint("nats-", i) }
	for i := range clients {
		var peers []string
		for j := range routes {
			if i != j {
				link := newRelay(t, routes[j:j+1])
				peers, c.links[name(i)], c.links[name(j)] = append(peers, link.URL), append(c.links[name(i)], link), append(c.links[name(j)], link)
			}
		}
		// Clients and servers must not learn the servers' own addresses, or they would go round their relays.
		c.servers[name(i)], _ = harness.NATSServer(t, clients[i], "", fmt.Sprintf(`server_name: %s
			cluster { name: faults, listen: %q, advertise: %q, no_advertise: true, routes: ["%s"] }`, name(i), routes[i], harness.FreeAddr(t), strings.Join(peers, `", "`)))
	}
	env := append([]string{"CHAINBELL_REPLICAS=3", "CHAINBELL_DUPLICATE_WINDOW_SIZE=100000"}, quickRetries...)
	if hasPostgres() {
		c.database, c.spare = pgtest.Start(t), pgtest.Start(t)
		c.spare.Stop()
		env = append(env, "CHAINBELL_DATABASE_URL="+c.database.WithHost(c.spare))
	}

	url := "nats://" + strings.Join(clients, ",nats://")
	c.Installation = harness.Separate(t, url, env, harness.AllServices...)
	for _, service := range harness.AllServices {
		c.relays[service] = newRelay(t, clients)
		c.Add(service, "--nats-url", c.relays[service].URL)
	}
	c.awaitReady()
	t.Cleanup(c.showBacklog)
	c.js = connect(t, url)
	c.load = newLoad(t, c.Installation, harness.APIURL(c.Services["api"][0]), harness.APIURL(c.Services["api"][1]))
	c.load.keepBooks()
	c.load.addQueues(queues.StartNATS(t), rabbit)
	return c
}

func connect(t *testing.T, url string) jetstream.JetStream {
	conn, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}
	return js
}

func (c *cluster) processes() []*harness.Process {
	var all []*harness.Process
	for _, service := range harness.AllServices {
		all = append(all, c.Services[service]...)
	}
	return all
}

func (c *cluster) awaitReady() {
	c.t.Helper()
	for _, p := range c.processes() {
		p.AwaitReady()
	}
}

// showBacklog tells a failed test's reader which stage is stuck.
func (c *cluster) showBacklog() {
	for _, p := range c.processes() {
		p.Signal(syscall.SIGCONT)
		if !c.t.Failed() || p.Args[0] != "producer" || p.Probe("/healthz") == 0 {
			continue
		}
		c.t.Logf("a producer reports:\n%s", strings.Join(stuckMetrics.FindAllString(p.Scrape(), -1), "\n"))
	}
}

var stuckMetrics = regexp.MustCompile(`(?m)^chainbell_(backlog_messages|chain_tip|history_parked|retries_waiting).*`)

// victim picks a replica that has something to lose: of the producers, the one that applies the chain.
func (c *cluster) victim(service string) *harness.Process {
	c.t.Helper()
	replicas, i := c.Services[service], c.random.IntN(2)
	if service == "producer" {
		harness.Eventually(c.t, "a producer to have the chain", func() bool {
			i = slices.IndexFunc(replicas, func(p *harness.Process) bool { return p.Metric(`chainbell_chain_tip_height{chain="eip155:1"`) > 0 })
			return i >= 0
		})
	}
	return replicas[i]
}

// leader waits until a stream has a leader whose followers are up to date, and returns its server.
func (c *cluster) leader(stream string) *harness.Process {
	c.t.Helper()
	var leader *harness.Process
	harness.Eventually(c.t, stream+" to have three current replicas", func() bool {
		s, err := c.js.Stream(c.t.Context(), stream)
		if err != nil || s.CachedInfo().Cluster == nil {
			return false
		}
		group := s.CachedInfo().Cluster
		leader = c.servers[group.Leader]
		return leader != nil && len(group.Replicas) == 2 && group.Replicas[0].Current && group.Replicas[1].Current
	})
	return leader
}

// hasPostgres looks where pgtest does, which would skip the whole test.
func hasPostgres() bool {
	_, err := exec.LookPath("initdb")
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	return err == nil || len(found) > 0
}
