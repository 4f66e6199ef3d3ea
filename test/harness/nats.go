package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// NATSServer runs a server with further settings for its jetstream block and for the top level. It returns the
// directory of its files too.
func NATSServer(t testing.TB, listen, jetStream, more string) (*Process, string) {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "nats.conf")
	config := fmt.Sprintf("listen: %q\njetstream {\nstore_dir: %q\n%s\n}\n%s\n", listen, dir, jetStream, more)
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return Start(t, Build(t, "github.com/nats-io/nats-server/v2"), nil, "-c", file), dir
}

// NATSCluster runs three servers with further settings, and returns their URLs as one list.
func NATSCluster(t testing.TB, jetStream, more string) string {
	t.Helper()
	_, url := NATSServers(t, jetStream, more)
	return url
}

// NATSServers is NATSCluster that returns the servers too, by name.
func NATSServers(t testing.TB, jetStream, more string) (servers map[string]*Process, url string) {
	t.Helper()
	servers = map[string]*Process{}
	var clients, routes []string
	for range 3 {
		clients = append(clients, FreeAddr(t))
		routes = append(routes, FreeAddr(t))
	}
	for i := range clients {
		name := fmt.Sprint("nats-", i)
		servers[name], _ = NATSServer(
			t,
			clients[i],
			jetStream,
			fmt.Sprintf("server_name: %s\ncluster { name: test, listen: %q, routes: [\"nats://%s\"] }\n%s",
				name, routes[i], strings.Join(routes, `", "nats://`), more),
		)
	}
	return servers, "nats://" + strings.Join(clients, ",nats://")
}
