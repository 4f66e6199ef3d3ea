package sre_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/pgtest"
)

// awaitMetric waits until each process gives a value for the sum of some series.
func awaitMetric(t *testing.T, prefix string, want float64, processes ...*harness.Process) {
	t.Helper()
	for _, p := range processes {
		harness.Eventually(t, fmt.Sprintf("%s of the %s to be %v", prefix, p.Args[0], want), func() bool { return p.Metric(prefix) == want })
	}
}

var runningService = regexp.MustCompile(`(?m)^chainbell_service_replicas\{.*\} [1-9]$`)

// awaitCensus waits until each process reports some text, and that all the services are running. A moment without that
// would be stretched into an outage.
func awaitCensus(t *testing.T, in *harness.Installation, text string) {
	t.Helper()
	for _, p := range processesOf(in) {
		var scrape string
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(p.Args[0], regexp.MustCompile(`(?m)^chainbell_(broker|service)_.*`).FindAllString(scrape, -1))
			}
		})
		harness.Eventually(t, "the "+p.Args[0]+" to report "+text, func() bool {
			scrape = p.Scrape()
			return strings.Contains(scrape, text) && len(runningService.FindAllString(scrape, -1)) == len(harness.AllServices)
		})
	}
}

func TestIncidentEveryDispatcherIsGone(t *testing.T) {
	t.Parallel()
	const dispatchers = `chainbell_service_replicas{role="dispatcher"`
	in := separate(t)
	in.Add("dispatcher").AwaitReady()
	in.API().Watch(wallet, harness.NewReceiver(t).URL)
	awaitCensus(t, in, dispatchers+"} 2")
	incident := beforeIncident(t, processesOf(in)...)

	for _, p := range in.Services["dispatcher"] {
		p.Kill()
	}
	in.Ingest().Publish(harness.Deposit(1, wallet))
	for _, service := range []string{"api", "producer", "retry-scheduler", "recorder"} {
		awaitMetric(t, dispatchers, 0, in.Services[service]...)
	}
	awaitMetric(t, `chainbell_backlog_messages{stage="dispatch"`, 1, in.Services["api"]...)
	incident.watch(func() { in.Ingest().Publish(harness.Deposit(2, wallet)) })
	incident.expect(2*time.Minute, `{alertname="ChainbellServiceDown", severity="critical", role="dispatcher"}`)
}

func TestIncidentTheDatabaseIsGone(t *testing.T) {
	t.Parallel()
	database := pgtest.Start(t)
	in := separate(t, "CHAINBELL_DATABASE_URL="+database.URL)
	receiver := harness.NewReceiver(t)
	in.API().Watch(wallet, receiver.URL)
	awaitCensus(t, in, "chainbell_broker_up 1")
	incident := beforeIncident(t, processesOf(in)...)

	database.Stop()
	in.Ingest().Publish(harness.Deposit(1, wallet))
	receiver.Await(1)
	incident.watch(func() { in.API().Must(503, "GET", "/notifications", "") })
	incident.expect(2*time.Minute, `{alertname="ChainbellDatabaseDown", severity="critical", role="database"}`)

	database.Start()
	awaitMetric(t, "chainbell_database_up", 1, in.Services["api"][0], in.Services["recorder"][0])
}

func TestIncidentABrokerServerStaysDead(t *testing.T) {
	t.Parallel()
	need(t, "promtool")
	servers, url := harness.NATSServers(t, "", "")
	in := harness.Separate(t, url, []string{"CHAINBELL_REPLICAS=3"}, harness.AllServices...)
	awaitCensus(t, in, "chainbell_broker_up 1")
	lost := "nats-1"
	// Another program's stream, with its only replica on that server, makes each list of the streams take 4 seconds.
	if os.Getenv("CHAINBELL_TEST_THOROUGH") != "" {
		neighbour, err := connect(t, url).CreateStream(t.Context(), jetstream.StreamConfig{Name: "NEIGHBOUR"})
		check(t, err)
		lost = neighbour.CachedInfo().Cluster.Leader
	}
	incident := beforeIncident(t, processesOf(in)...)

	servers[lost].Kill()
	awaitCensus(t, in, `chainbell_broker_missing_replicas{server="`+lost)
	var doctor harness.Result
	incident.watch(func() { doctor = harness.Run(t, in.Env, "doctor") })
	incident.expect(4*time.Minute,
		`{alertname="ChainbellBrokerRedundancyLost", severity="warning", role="broker", server="`+lost+`"}`)

	report := strings.Join(strings.Fields(doctor.Stdout), " ")
	if doctor.Code != 0 || strings.Contains(report, "ok broker") || !strings.Contains(report, "redundancy is gone: the server "+lost) {
		t.Errorf("doctor exited with %d:\n%s%s", doctor.Code, doctor.Stdout, doctor.Stderr)
	}
}

// farBehind is a node with 10,000 blocks, 12 seconds apart, that is slow to give each.
func farBehind(t *testing.T, chainID int) *evmNode {
	node := startEVMNode(t, chainID, 400*time.Millisecond)
	for left := 10_000; left >= 0; left-- {
		node.mine(time.Now().Add(-time.Duration(left) * 12 * time.Second))
	}
	return node
}

func TestIncidentASlowNodeLeavesTheIndexerBehind(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	receiver := harness.NewReceiver(t)
	in.API().Subscribe(in.API().Channel(receiver.URL), `{"kind":"event"}`, `"filter":{"event_types":["chain.stalled"]}`)
	incident := beforeIncident(t, in.Serve)

	// A development chain never counts as stalled, so only its indexer can tell. --to-block keeps that from jumping ahead.
	listed, local := farBehind(t, 1), farBehind(t, 31337)
	indexers := []*harness.Process{
		startIndexer(t, in, listed.url, nil, "--from-block", "1"),
		startIndexer(t, in, local.url, nil, "--from-block", "1", "--to-block", "1000000"),
	}
	incident.processes = append(incident.processes, indexers...)
	stalled := string(receiver.Await(1)[0].Body)
	for _, want := range []string{`"chainGid":"eip155:1"`, `"reason":"behind"`} {
		equal(t, "chain.stalled has "+want, strings.Contains(stalled, want), true)
	}
	harness.Eventually(t, "the local chain's indexer to have begun", func() bool {
		return indexers[1].Metric("chainbell_indexer_blocks_total") > 0
	})
	incident.watch(func() {})
	incident.expect(11*time.Minute,
		`{alertname="ChainbellChainStalled", severity="critical", chain="eip155:1"}`,
		`{alertname="ChainbellIndexerBehind", severity="critical", role="indexer", chain="eip155:31337"}`)
}

func TestIncidentEndpointsGiveNoReply(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--retry-schedule", "200ms")
	closed := "http://" + harness.FreeAddr(t)
	healthy := harness.NewReceiver(t)
	in.API().Watch(wallet, healthy.URL)
	// One tenant has most of the traffic, for five endpoints that are down. Another's rate limit holds its own back.
	_, tenant := in.NewProject()
	for range 5 {
		tenant.Watch(wallet, closed)
	}
	_, limited := in.NewProject()
	limited.Watch(harness.Address(2), harness.NewReceiver(t).URL, `"rate_limit":2`)
	in.Ingest().Publish(harness.Deposits(1000, 1200, harness.Address(2))...)
	harness.Eventually(t, "those to be parked", func() bool { return in.Serve.Metric(`chainbell_history_parked{due="true"`) > 0 })
	awaitMetric(t, `chainbell_backlog_messages{stage="dispatch"`, 0, in.Serve)
	published := 0
	traffic := func() {
		in.Ingest().Publish(harness.Deposits(published, published+20, wallet)...)
		published += 20
		healthy.Await(published)
	}
	const unreached = `chainbell_projects_attempted{reached="false"`

	incident := beforeIncident(t, in.Serve)
	traffic()
	awaitMetric(t, unreached, 1, in.Serve)
	incident.watch(traffic)
	incident.expect(20 * time.Minute)

	// Three more projects make most of them, as when the network is at fault.
	for range 3 {
		_, other := in.NewProject()
		other.Watch(wallet, closed)
	}
	traffic()
	awaitMetric(t, unreached, 4, in.Serve)
	incident.watch(traffic)
	incident.expect(16*time.Minute, `{alertname="ChainbellEndpointsUnreachable", severity="warning", role="dispatcher"}`)
}
