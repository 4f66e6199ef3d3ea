package sre_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
)

// object returns a rendered object as JSON, which doesn't exist if there is none.
func object(t *testing.T, all []manifest, kind, name string) gjson.Result {
	t.Helper()
	for _, m := range ofKind(all, kind) {
		if m.Metadata.Name != name {
			continue
		}
		var tree any
		check(t, yaml.Unmarshal([]byte(m.text), &tree))
		text, err := json.Marshal(tree)
		check(t, err)
		return gjson.ParseBytes(text)
	}
	return gjson.Result{}
}

func TestChartValuesReachThePods(t *testing.T) {
	t.Parallel()
	all := render(t, everything(t)...)
	variable := func(name string) string { return fmt.Sprintf("containers.0.env.#(name==%q)#.value", name) }
	for deployment, wants := range map[string]map[string]string{
		"dispatcher-f3": {
			variable("TEAM"): `["delivery"]`, variable("GOMAXPROCS"): `["4"]`,
			variable("CHAINBELL_LOG_LEVEL"): `["warn"]`, variable("CHAINBELL_MAX_BACKLOG"): `["5"]`,
			"priorityClassName": "payments", "serviceAccountName": "chainbell",
			"containers.0.image":                     "registry.example/chainbell:20261226@sha256:" + strings.Repeat("0123456789abcdef", 4),
			"containers.0.envFrom.0.secretRef.name":  "sign-on",
			"containers.0.securityContext.runAsUser": "1234", "containers.0.securityContext.readOnlyRootFilesystem": "true",
			"topologySpreadConstraints.#.topologyKey":                                             `["topology.kubernetes.io/zone"]`,
			`topologySpreadConstraints.0.labelSelector.matchLabels.app\.kubernetes\.io/component`: "dispatcher",
		},
		"recorder-f3": {
			variable("TEAM"): `["everyone"]`, variable("CHAINBELL_LOG_LEVEL"): `[]`, variable("CHAINBELL_MAX_BACKLOG"): `["2000000"]`,
			"serviceAccountName": "recorder", "initContainers.0.name": "proxy",
		},
		"index-tron": {variable("TEAM"): `["nodes"]`, "priorityClassName": "payments"},
	} {
		pod := object(t, all, "Deployment", "chainbell-"+deployment).Get("spec.template.spec")
		for path, want := range wants {
			equal(t, deployment+": "+path, pod.Get(path).String(), want)
		}
	}
	account := object(t, all, "ServiceAccount", "chainbell")
	equal(t, "the account's annotation", account.Get(`metadata.annotations.example\.com/role`).Str, "chainbell")

	trigger := object(t, all, "ScaledObject", "chainbell-dispatcher").Get(`spec.triggers.#(type=="metrics-api").metadata`)
	equal(t, "KEDA's metric", trigger.Get("valueLocation").Str, scalingSignal)
	equal(t, "where KEDA reads it", trigger.Get("url").Str, "http://chainbell-dispatcher.default.svc:9464/metrics")
	equal(t, "that Service's port", object(t, all, "Service", "chainbell-dispatcher").Get("spec.ports.0.port").Int(), 9464)
}

func TestAnIndexerGetsOnlyWhatItNeeds(t *testing.T) {
	t.Parallel()
	all := render(t, everything(t)...)
	pod := object(t, all, "Deployment", "chainbell-index-tron").Get("spec.template.spec")
	for path, want := range map[string]string{
		"containers.0.env.#.valueFrom.secretKeyRef.key": `["ingest-key","node-url"]`,
		"volumes.#.name":       `["temporary","authority-0","authority-1"]`,
		"containers.0.envFrom": "",
		"serviceAccountName":   "",
	} {
		equal(t, path, pod.Get(path).String(), want)
	}
	egress := object(t, all, "NetworkPolicy", "chainbell-index-tron").Get("spec.egress")
	equal(t, "its ports: DNS, the API and the collector", egress.Get("#.ports.#.port|@flatten").Raw, "[53,53,8080,4317,4318]")
	equal(t, "its addresses", egress.Get("#.to.#.ipBlock.cidr|@flatten").Raw, `["192.0.2.7/32","0.0.0.0/0","::/0"]`)
}

func TestZeroReplicasStopAnAutoscaledService(t *testing.T) {
	t.Parallel()
	for mode, kind := range map[string]string{"cpu": "HorizontalPodAutoscaler", "keda": "ScaledObject"} {
		all := render(t, "--set", "services.dispatcher.replicas=0,defaults.autoscaling.mode="+mode)
		equal(t, mode+": replicas", object(t, all, "Deployment", "chainbell-dispatcher-f3").Get("spec.replicas").Raw, "0")
		equal(t, mode+": the dispatcher's autoscaler", object(t, all, kind, "chainbell-dispatcher").Exists(), false)
		equal(t, mode+": the recorder's autoscaler", object(t, all, kind, "chainbell-recorder").Exists(), true)
	}
}

func TestTheChartRefusesWhatItWouldIgnore(t *testing.T) {
	t.Parallel()
	const indexer = "indexers.eth.family=evm,indexers.eth.rpcURL=key,"
	for value, wants := range map[string][]string{
		"services.dispatcher.replica=3":                      {"dispatcher", "replica"},
		"services.dispatch.replicas=3":                       {"dispatch", "retry-scheduler"},
		"services.dispatcher.autoscaling.max=3":              {"autoscaling", "max"},
		"services.dispatcher.family=evm":                     {"dispatcher", "family"},
		"services.dispatcher.settings.nats-url=x":            {"settings.nats-url"},
		"priorityClassName=payments":                         {"priorityClassName"},
		"image.digest=latest":                                {"digest"},
		"settings.encryption-key=x":                          {"settings.encryption-key"},
		"defaults.autoscaling.mode=lag":                      {"mode", "keda"},
		"defaults.autoscaling.mode=cpu,defaults.replicas=11": {"maxReplicas"},
		"defaults.resources.limits.memory=1T":                {"memory limit"},
		"authorities[0]=company-ca":                          {"authorities", "object"},
		"indexers.eth.family=ethereum":                       {"family", "evm"},
		indexer + "indexers.eth.replicas=2":                  {"eth", "replicas"},
		indexer + "indexers.eth.rpcURL=http://127.0.0.1/":    {"must name the key"},
	} {
		_, stderr, err := try(t, nil, "helm", "template", source(t, chart), "--set", value)
		if err == nil || slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(stderr, want) }) {
			t.Errorf("--set %s: got %v, %q; want a refusal with %q", value, err, stderr, wants)
		}
	}
}
