//go:build unix

package faults_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

// pauseFor outlasts the ack wait, a producer's lease, and the time between its rounds of tidying.
const pauseFor = 21 * time.Second

// fault breaks something, and returns what checks the time in between and mends it. Several can so overlap.
type fault struct {
	name    string
	inflict func(*cluster) (mend func())
}

func TestTheClusterLosesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	var kills, cuts []fault
	for _, service := range harness.AllServices {
		kills, cuts = append(kills, kill(service)), append(cuts, cutOff(service))
	}
	kills = append(kills, fault{"kill a tenant's queues", killQueues})
	freezes := []fault{{"pause a producer", pauseProducer}, {"pause a dispatcher", pauseDispatcher}}
	failovers := []fault{isolateLeader("CHAINBELL_INGEST")}
	if c.database != nil {
		failovers = append(failovers, fault{"fail PostgreSQL over", failOver})
		freezes = append(freezes, fault{"stop PostgreSQL", stopDatabase})
	} else {
		t.Log("PostgreSQL is not installed: the services share a SQLite file, which is never stopped")
	}
	rolling, restart := fault{"rolling restart", rollingRestart}, fault{"restart the cluster", restartCluster}

	// The short run inflicts faults together, since most take an ack wait to get over.
	steps := [][]fault{{rolling}, kills, freezes, cuts, {loseMachine("CHAINBELL_NOTIFICATIONS")}, failovers, {restart}}
	n := rounds(t)
	if n == 0 && !missing.IsForbidden() {
		t.Log("pauses, cuts and failovers take two more minutes: set CHAINBELL_TEST_NO_SKIPS, as CI does")
		steps = [][]fault{{rolling}, kills, {restart}}
	}
	if n > 0 {
		all := slices.Concat(kills, cuts, freezes, failovers, []fault{rolling, restart, isolateLeader("CHAINBELL_NOTIFICATIONS")})
		for _, stream := range []string{"CHAINBELL_INGEST", "CHAINBELL_NOTIFICATIONS", "CHAINBELL_RETRIES"} {
			all = append(all, loseLeader(stream), loseMachine(stream))
		}
		steps = slices.Collect(slices.Chunk(slices.Repeat(all, n), 1))
		c.random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	}
	t.Logf("seed %d", seed(t))
	records := int(setting(t, "CHAINBELL_FAULT_RECORDS", 0))
	if records > 0 {
		c.flood = newFlood(c, records)
	}
	for _, step := range steps {
		if count := c.endure(step, records/len(steps)+1); step[0].name == rolling.name && count.repeated > 0 {
			t.Errorf("a rolling restart repeated %d notifications", count.repeated)
		}
		if t.Failed() {
			return
		}
	}
}

// endure runs the load through some faults, beside so many of the flood's records.
func (c *cluster) endure(faults []fault, records int) tally {
	var names []string
	var mends []func()
	c.load.start()
	auditFlood := func() {}
	if c.flood != nil {
		auditFlood = c.flood.start(records)
	}
	for _, f := range faults {
		names, mends = append(names, f.name), append(mends, f.inflict(c))
	}
	// What is left must carry the load by itself.
	c.load.flowing()
	for _, mend := range mends {
		mend()
	}
	c.awaitReady()
	c.load.flowing()
	auditFlood()
	return c.load.audit(strings.Join(names, ", "))
}

func rollingRestart(c *cluster) func() {
	for _, p := range c.processes() {
		if p.Args[0] != "dispatcher" {
			p.Restart()
			continue
		}
		c.load.midAttempt(p, func() { p.Signal(syscall.SIGTERM) })
		if code := p.Wait(); code != 0 {
			c.t.Fatalf("a dispatcher exited with %d after SIGTERM", code)
		}
		p.Start()
		p.AwaitReady()
	}
	return func() {}
}

func kill(service string) fault {
	return fault{"kill one " + service, func(c *cluster) func() {
		p := c.victim(service)
		if service == "dispatcher" {
			return killDispatcher(c, p)
		}
		p.Kill()
		return p.Start
	}}
}

// killDispatcher leaves it dead until the other replica has taken its attempts over.
func killDispatcher(c *cluster, p *harness.Process) func() {
	var killedAt time.Time
	var orphans []key
	// Fresh work must be arriving, whatever else has just been killed.
	c.load.flowing()
	c.load.midAttempt(p, func() {
		p.Kill()
		killedAt = time.Now()
		harness.Eventually(c.t, "its requests to break off", func() bool {
			for k, e := range c.load.snapshot() {
				if e.abandoned && e.resumedAt.IsZero() {
					orphans = append(orphans, k)
				}
			}
			return len(orphans) > 0
		})
	})
	return func() {
		var took time.Duration
		harness.Eventually(c.t, "the killed dispatcher's work to resume", func() bool {
			entries := c.load.snapshot()
			return !slices.ContainsFunc(orphans, func(k key) bool {
				took = max(took, entries[k].resumedAt.Sub(killedAt))
				return entries[k].resumedAt.IsZero()
			})
		})
		c.t.Logf("a killed dispatcher's work resumed after %s", took.Round(100*time.Millisecond))
		// The short run shares its machine with other tests.
		if took > 30*time.Second && rounds(c.t) > 0 {
			c.t.Error("that is past the promised 30 seconds")
		}
		p.Start()
	}
}

func pauseDispatcher(c *cluster) (mend func()) {
	p := c.victim("dispatcher")
	c.load.flowing()
	c.load.midAttempt(p, func() { mend = pause(p) })
	return mend
}

func pauseProducer(c *cluster) func() { return pause(c.victim("producer")) }

func pause(p *harness.Process) func() {
	p.Signal(syscall.SIGSTOP)
	over := time.After(pauseFor)
	return func() {
		<-over
		p.Signal(syscall.SIGCONT)
	}
}

// cutOff stalls a replica's connection until it has given the connection up.
func cutOff(service string) fault {
	return fault{"cut off one " + service, func(c *cluster) func() {
		p, relay := c.Services[service][1], c.relays[service]
		if service == "producer" {
			// Alone it takes every chain, and it is cut off before the other can have any back.
			other := c.Services[service][0]
			other.Stop()
			defer other.Start()
			harness.Eventually(c.t, "the relayed producer to have the chain", func() bool {
				return p.Metric(`chainbell_chain_tip_height{chain="eip155:1"`) > 0
			})
			c.load.flowing()
		}
		logged := len(p.Output())
		relay.gate.shut()
		return func() {
			harness.Eventually(c.t, "the "+service+" to miss the broker", func() bool {
				return strings.Contains(p.Output()[logged:], "lost the broker") && p.Probe("/readyz") == http.StatusServiceUnavailable
			})
			if service == "api" {
				ingest := harness.Client{URL: harness.APIURL(p), Key: c.IngestKey, T: c.t}
				unavailable(c.t, ingest.Do("POST", "/ingest/transactions", harness.Deposit(0, stranger)))
			}
			relay.gate.open()
		}
	}}
}

func unavailable(t *testing.T, reply harness.Reply) {
	t.Helper()
	if reply.Status != http.StatusServiceUnavailable || reply.Header.Get("Retry-After") == "" {
		t.Errorf("got %d with Retry-After %q, want 503 with one: %.300s", reply.Status, reply.Header.Get("Retry-After"), reply.Raw)
	}
}

func stopDatabase(c *cluster) func() {
	c.database.Stop()
	return func() {
		for _, path := range []string{"/notifications", "/webhooks/deliveries", "/transactions/" + harness.Ethereum + "/" + harness.Txid(1)} {
			unavailable(c.t, c.API().Do("GET", path, ""))
		}
		c.API().Must(200, "GET", "/channels", "")
		c.database.Start()
	}
}

// failOver crashes the primary, and promotes a synchronous standby that the services' URL also names.
func failOver(c *cluster) func() {
	c.spare.Follow(c.database)
	c.load.flowing()
	c.database.Crash()
	return func() {
		c.spare.Promote()
		c.database, c.spare = c.spare, c.database
	}
}

// isolateLeader cuts a stream's leader off from the other servers, but not from its clients.
func isolateLeader(stream string) fault {
	return fault{"leave the leader of " + stream + " in the minority", func(c *cluster) func() {
		leader := c.leader(stream)
		var cut []*relay
		for name, server := range c.servers {
			if server == leader {
				cut = c.links[name]
			}
		}
		for _, link := range cut {
			link.gate.shut()
		}
		// The leader takes about 10 seconds to notice, and meanwhile acts as one.
		over := time.After(15 * time.Second)
		return func() {
			<-over
			// The replicas that were on its side have moved to the majority.
			c.awaitReady()
			for _, link := range cut {
				link.gate.open()
			}
			c.leader(stream)
		}
	}}
}

func loseLeader(stream string) fault {
	return fault{"kill the leader of " + stream, func(c *cluster) func() {
		server := c.leader(stream)
		server.Kill()
		return func() {
			server.Start()
			c.leader(stream)
		}
	}}
}

// loseMachine starts every replica of every service while a stream's last leader is dead.
func loseMachine(stream string) fault {
	return fault{"start every service without the leader of " + stream, func(c *cluster) func() {
		mend := loseLeader(stream).inflict(c)
		for _, p := range c.processes() {
			p.Signal(syscall.SIGTERM)
		}
		for _, p := range c.processes() {
			p.Wait()
		}
		began := time.Now()
		for _, p := range c.processes() {
			p.Start()
		}
		c.awaitReady()
		took := time.Since(began)
		c.t.Logf("the services were ready after %s", took.Round(100*time.Millisecond))
		// The short run shares its machine with other tests.
		if took > 30*time.Second && rounds(c.t) > 0 {
			c.t.Error("that is past the promised 30 seconds")
		}
		return mend
	}}
}

// restartCluster kills every server at once, and then checks that each replica of each service sees a channel change.
func restartCluster(c *cluster) func() {
	const disabled = `chainbell_channels_disabled{reason="manual"`
	api := c.API()
	before, channel := c.Services["api"][0].Metric(disabled), api.Channel(c.load.receiver.URL+"/unused")
	for _, server := range c.servers {
		server.Signal(syscall.SIGKILL)
	}
	for _, server := range c.servers {
		server.Wait()
	}
	unavailable(c.t, c.Ingest().Do("POST", "/ingest/transactions", harness.Deposit(0, stranger)))
	for _, server := range c.servers {
		server.Start()
	}
	return func() {
		api.Await("/channels/"+channel.ID, "item.status", "active")
		harness.Eventually(c.t, "the channel to be disabled", func() bool {
			return api.Do("POST", "/channels/"+channel.ID+"/actions/disable", "").Status == http.StatusOK
		})
		for _, p := range c.processes() {
			harness.Eventually(c.t, fmt.Sprintf("each %s to see the change", p.Args[0]), func() bool { return p.Metric(disabled) == before+1 })
		}
	}
}
