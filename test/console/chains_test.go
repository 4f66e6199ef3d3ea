package console_test

import (
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

func TestTheOverviewsCommandConnectsItsChain(t *testing.T) {
	t.Parallel()
	anvil, err := exec.LookPath("anvil")
	if err != nil {
		missing.Program(t, "anvil is not on PATH")
	}
	// serve has this port unless told otherwise. If it can't be had, something else has it, which does as well.
	taken, err := net.Listen("tcp", "127.0.0.1:9464")
	if err == nil {
		defer taken.Close()
	}
	chromium, in, node := findChromium(t), harness.Serve(t), harness.FreeAddr(t)
	_, port, _ := net.SplitHostPort(node)
	harness.Start(t, anvil, nil, "--host", "127.0.0.1", "--port", port, "--chain-id", "1", "--block-time", "1", "--cache-path", t.TempDir()).
		Printed(`Listening on (\S+)`)
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)

	const ethereum = `[...document.querySelectorAll("#chains li")].find((e) => e.querySelector("strong").innerText == "Ethereum")`
	printed := evaluate[string](b, ethereum+`.querySelector("pre").textContent`)
	command := strings.Fields(strings.NewReplacer("NODE_URL", "http://"+node, "INGEST_KEY", in.IngestKey).Replace(printed))
	harness.Start(t, harness.Binary(t), nil, command[1:]...)
	in.API().Await("/stats", "item.tips.#", "1")
	b.open(in.URL)
	if row := evaluate[string](b, ethereum+".innerText"); !strings.Contains(row, "Block ") || strings.Contains(row, "Not connected") {
		t.Errorf("after %q, Ethereum's row says %q", printed, row)
	}
}

func TestTodaysBarHasTodaysDate(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	in.API().Watch(harness.Address(1), harness.NewReceiver(t).URL)
	in.Ingest().Publish(harness.Deposit(1, harness.Address(1)))
	sent := in.API().Await("/notifications", "items.0.status", "delivered").Get("items.0.last_attempt_at").Time().UTC()
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)
	for period, step := range map[string]time.Duration{"24h": time.Hour, "7d": 6 * time.Hour, "30d": 24 * time.Hour} {
		b.open(in.URL + "/p/" + in.ProjectID + "?period=" + period)
		want := sent.Truncate(step).Format("2 Jan 15:04 UTC") + ": 1"
		if got := evaluate[string](b, `document.querySelector(".chart rect title").textContent`); got != want {
			t.Errorf("over %s the bar says %q, want %q", period, got, want)
		}
	}
}
