package sre_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

const chart = "deploy/helm/chainbell"

func render(t *testing.T, args ...string) []manifest {
	t.Helper()
	return parseManifests(t, run(t, nil, "helm", append([]string{"template", "chainbell", source(t, chart)}, args...)...))
}

// everything are the arguments that switch on every optional part.
func everything(t *testing.T) []string {
	return []string{"--values", source(t, "test/sre/testdata/everything.yaml"), "--set-file", "prometheusRule.rules=" + source(t, alertsFile)}
}

func TestHelmLint(t *testing.T) {
	t.Parallel()
	run(t, nil, "helm", "lint", "--strict", source(t, chart))
	run(t, nil, "helm", append([]string{"lint", "--strict", source(t, chart)}, everything(t)...)...)
}

func TestChartValues(t *testing.T) {
	t.Parallel()
	all := render(t, everything(t)...)
	for kind, want := range map[string]int{
		"Deployment": 9, "PodDisruptionBudget": 5, "NetworkPolicy": 9, "HorizontalPodAutoscaler": 2, "ScaledObject": 3,
		"ServiceMonitor": 1, "PrometheusRule": 1, "Secret": 0,
	} {
		equal(t, kind+" objects", len(ofKind(all, kind)), want)
	}
	memory := map[string]string{"api": "921MiB", "producer": "921MiB", "dispatcher": "1382MiB", "retry-scheduler": "460MiB", "recorder": "429MiB"}
	references := map[string]string{"chainbell/encryption-key": "key", "chainbell/nats-url": "nats", "chainbell/database-url": "database", "proxy/url": "proxy",
		"chainbell/node-url": "node", "chainbell/ingest-key": "ingest"}
	for _, m := range ofKind(all, "Deployment") {
		c := m.container(t, references)
		name := c.args[0]
		for _, want := range []string{"{name: temporary, mountPath: /tmp}", "/etc/chainbell/authority-1, readOnly: true"} {
			equal(t, name+" has "+want, strings.Contains(m.text, want), true)
		}
		equal(t, name+" trusts the authorities", slices.Contains(c.env, "SSL_CERT_DIR=/etc/chainbell/authority-0:/etc/chainbell/authority-1"), true)
		if name == "index" {
			equal(t, "an indexer has its node", slices.Contains(c.env, "CHAINBELL_RPC_URL=node"), true)
			equal(t, "an indexer has the encryption key", slices.Contains(c.env, "CHAINBELL_ENCRYPTION_KEY=key"), false)
			continue
		}
		for _, want := range []string{"GOMEMLIMIT=" + memory[name], "CHAINBELL_EGRESS_IPS=192.0.2.1,192.0.2.2"} {
			equal(t, name+" has "+want, slices.Contains(c.env, want), true)
		}
		equal(t, name+" has the database's URL", slices.Contains(c.env, "CHAINBELL_DATABASE_URL=database"), name == "api" || name == "recorder")
		equal(t, name+": replicas beside an autoscaler", m.Spec.Replicas, 0)
		equal(t, name+": the grace period covers a drain", m.Spec.Template.Spec.Grace > 20, true)
	}
}

func TestChartServicesDeliver(t *testing.T) {
	t.Parallel()
	all := render(t, "--set", "settings.allow-http=true,settings.allow-cidr=127.0.0.0/8,settings.retry-schedule=500ms")
	_, database := startDatabase(t)
	secrets := documentedSecrets(t)
	broker, monitor := startCluster(t, secrets)

	var containers []container
	for _, m := range ofKind(all, "Deployment") {
		containers = append(containers, slices.Repeat([]container{m.container(t, secrets)}, m.Spec.Replicas)...)
	}
	deploy(t, containers, "@nats:4222", "@"+broker, "@postgres:5432", "@"+database).deliver(t)

	state := get("http://" + monitor + "/jsz?accounts=true&consumers=true&config=true")
	for _, scaled := range ofKind(render(t, everything(t)...), "ScaledObject") {
		for _, trigger := range scaled.Spec.Triggers {
			want := trigger.Metadata
			if want.Stream == "" {
				continue
			}
			stream := gjson.Get(state, fmt.Sprintf("account_details.#(name==%q).stream_detail.#(name==%q)", want.Account, want.Stream))
			equal(t, fmt.Sprintf("KEDA's consumer %v exists", want), stream.Get(fmt.Sprintf("consumer_detail.#(name==%q)", want.Consumer)).Exists(), true)
			equal(t, "replicas of "+want.Stream, stream.Get("config.num_replicas").Int(), 3)
		}
	}
}

// documentedSecrets runs the docs' commands with a kubectl that prints its arguments, and returns the values by "secret/key".
func documentedSecrets(t *testing.T) map[string]string {
	t.Helper()
	need(t, "openssl")
	secrets := map[string]string{}
	for line := range strings.Lines(run(t, nil, "bash", "-ec", `kubectl() { echo "$@"; }; `+codeBlocks(t, "docs/kubernetes.md", "Secrets")[0])) {
		args := strings.Fields(strings.TrimPrefix(line, "create secret generic "))
		for _, arg := range args[1:] {
			key, value, _ := strings.Cut(strings.TrimPrefix(arg, "--from-literal="), "=")
			secrets[args[0]+"/"+key] = value
		}
	}
	return secrets
}

// startCluster runs the three servers of deploy/kubernetes/nats.yaml, and returns one's client and monitoring addresses.
func startCluster(t *testing.T, secrets map[string]string) (client, monitor string) {
	t.Helper()
	all := parseManifests(t, read(t, "deploy/kubernetes/nats.yaml"))
	set, config := ofKind(all, "StatefulSet")[0], ofKind(all, "ConfigMap")[0].Data["nats.conf"]
	var routes []string
	for i := range set.Spec.Replicas {
		routes = append(routes, fmt.Sprintf("nats-%d.nats:6222", i), harness.FreeAddr(t))
	}
	for i := range set.Spec.Replicas {
		client, monitor, secrets["metadata.name"] = harness.FreeAddr(t), harness.FreeAddr(t), fmt.Sprintf("nats-%d", i)
		env := strings.Split(onLoopback(t, strings.Join(set.container(t, secrets).env, "\n"), routes...), "\n")
		own := onLoopback(t, config, "0.0.0.0:4222", client, "0.0.0.0:8222", monitor, "0.0.0.0:6222", routes[2*i+1], "/data", t.TempDir())
		harness.Start(t, natsServer(t), env, "--config", tempFile(t, own))
	}
	return client, monitor
}
