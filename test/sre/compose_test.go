package sre_test

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

type composeService struct {
	Command     []string
	Environment map[string]string
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
	Volumes       []struct{ Type, Source string }
	ContainerName string `json:"container_name"`
}

// composeConfig is the compose file as Compose resolves it, with only the variables given.
func composeConfig(t *testing.T, env ...string) map[string]composeService {
	t.Helper()
	var config struct{ Services map[string]composeService }
	resolved := run(t, env, "docker-compose", "--file", source(t, "docker-compose.yml"), "--env-file", tempFile(t, ""), "config", "--format", "json")
	check(t, json.Unmarshal([]byte(resolved), &config))
	return config.Services
}

func TestComposeConfig(t *testing.T) {
	t.Parallel()
	services := composeConfig(t)
	equal(t, "services", len(services), len(harness.AllServices)+4)
	for name, service := range services {
		for _, port := range service.Ports {
			equal(t, name+" is published on", port.HostIP, "127.0.0.1")
		}
		for _, volume := range service.Volumes {
			if volume.Type == "bind" {
				_, err := os.Stat(volume.Source)
				check(t, err)
			}
		}
	}
	dispatcher := services["dispatcher"]
	equal(t, "the dispatcher can be scaled", len(dispatcher.Ports) == 0 && dispatcher.ContainerName == "", true)
	equal(t, "private ranges allowed by default", dispatcher.Environment["CHAINBELL_ALLOW_CIDR"], "")
}

func TestComposeServicesDeliver(t *testing.T) {
	t.Parallel()
	services := composeConfig(t, "CHAINBELL_ALLOW_HTTP=true", "CHAINBELL_ALLOW_CIDR=127.0.0.0/8", "CHAINBELL_RETRY_SCHEDULE=500ms")
	_, database := startDatabase(t)
	broker, collector := harness.FreeAddr(t), newOTLPReceiver(t)
	config := onLoopback(t, read(t, "deploy/compose/nats.conf"), "0.0.0.0:4222", broker, "/data", t.TempDir())
	harness.Start(t, natsServer(t), nil, "--config", tempFile(t, config))

	var containers []container
	for _, name := range slices.Concat(harness.AllServices, []string{"dispatcher", "dispatcher"}) {
		c := container{args: services[name].Command}
		for variable, value := range services[name].Environment {
			c.env = append(c.env, variable+"="+value)
		}
		containers = append(containers, c)
	}
	deploy(t, containers, "//nats:4222", "//"+broker, "@postgres:5432", "@"+database, "collector:4318", collector.addrs["http/protobuf"]).deliver(t)

	spans, _, _ := collector.received()
	equal(t, "an attempt reached the collector", slices.ContainsFunc(spans, func(s span) bool { return s.service == "chainbell-dispatcher" }), true)
}

func natsServer(t *testing.T) string { return harness.Build(t, "github.com/nats-io/nats-server/v2") }
