package stores_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +[A-Z]`)
	flagLine    = regexp.MustCompile(`(?m)^ +((?:-\w, )?--[a-z0-9-]+)(?:.*(\(default .*\)))?`)
)

func TestEveryCommandAndFlagOfTheReleaseRemains(t *testing.T) {
	t.Parallel()
	old, now := harness.LastRelease.Program(t), harness.Binary(t)
	accepted, err := os.ReadFile(filepath.Join(harness.Root(), ".ci", "accepted-breaks"))
	check(t, err)
	broken := func(format string, args ...any) {
		line := "command line: " + fmt.Sprintf(format, args...)
		if !slices.Contains(strings.Split(string(accepted), "\n"), line) {
			t.Errorf("not in .ci/accepted-breaks: %s", line)
		}
	}
	flags := 0
	for pending := []string{""}; len(pending) > 0; pending = pending[1:] {
		args := append(strings.Fields(pending[0]), "--help")
		was, is := harness.RunProgram(t, old, nil, args...).Stdout, harness.RunProgram(t, now, nil, args...).Stdout
		if !strings.Contains(is, "chainbell"+pending[0]+" ") && !strings.Contains(is, "chainbell"+pending[0]+"\n") {
			broken("chainbell%s is gone", pending[0])
		}
		for _, sub := range commandLine.FindAllStringSubmatch(was, -1) {
			if sub[1] != "help" && sub[1] != "completion" {
				pending = append(pending, pending[0]+" "+sub[1])
			}
		}
		defaults := map[string]string{}
		for _, flag := range flagLine.FindAllStringSubmatch(is, -1) {
			defaults[flag[1]] = flag[2]
		}
		for _, flag := range flagLine.FindAllStringSubmatch(was, -1) {
			flags++
			if value, shown := defaults[flag[1]]; shown && value != flag[2] {
				broken("%s had %s, and has %s", flag[1], cmp.Or(flag[2], "no default"), cmp.Or(value, "no default"))
			} else if _, name, _ := strings.Cut(flag[1], "--"); !shown {
				// It may be hidden and still taken.
				if answer := harness.RunProgram(t, now, nil, append(args, "--"+name+"=1")...); strings.Contains(answer.Stderr, "unknown flag") || "--"+name != flag[1] {
					broken("%s is gone", flag[1])
				}
			}
		}
	}
	equal(t, fmt.Sprint("the help gave many flags: ", flags), flags > 300, true)
}

func TestTheReleasedCommandLineWorksAgainstThisServer(t *testing.T) {
	t.Parallel()
	s, receiver := newSite(t).start(), harness.NewReceiver(t)
	s.program = harness.LastRelease.Program(t)
	record := filepath.Join(t.TempDir(), "records.jsonl")
	check(t, os.WriteFile(record, []byte(harness.Deposit(1, deposits)), 0o600))

	channel := gjson.Get(s.must("channels", "create", receiver.URL, "--json"), "item.id").Str
	s.must("addresses", "add", deposits)
	s.must("subscriptions", "create", "--channel", channel, "--trigger", "block")
	s.must("publish", record)
	id := receiver.Await(1)[0].EventID()
	s.api().Await("/notifications/"+id, "item.status", "delivered")
	for command, want := range map[string]string{
		"channels list": channel, "addresses list": deposits, "subscriptions list": "block", "notifications list": id,
		"notifications show " + id: "delivered", "channels logs " + channel: "200", "keys list": "First",
	} {
		equal(t, command+" shows "+want, strings.Contains(s.must(strings.Fields(command)...), want), true)
	}
	s.must("notifications", "resend", id)
	receiver.Await(2)
}

func TestTheReleasedIndexerWorksAgainstThisServer(t *testing.T) {
	t.Parallel()
	anvil, err := exec.LookPath("anvil")
	if err != nil {
		missing.Program(t, "anvil is not on PATH")
	}
	addr := harness.FreeAddr(t)
	node := harness.Start(t, anvil, nil, "--host", "127.0.0.1", "--port", addr[strings.Index(addr, ":")+1:], "--cache-path", t.TempDir())
	t.Cleanup(func() { node.Signal(syscall.SIGTERM); node.Wait() })
	node.Printed(`Listening on (\S+)`)
	nodeURL := harness.OneAtATime(t, addr)
	call := func(method, params string) gjson.Result {
		res, err := http.Post(nodeURL, "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":[`+params+`]}`))
		check(t, err)
		defer res.Body.Close()
		answer, err := io.ReadAll(res.Body)
		check(t, err)
		return gjson.GetBytes(answer, "result")
	}
	s, receiver := newSite(t).start(), harness.NewReceiver(t)
	s.api().Track("deposits", deposits)
	s.api().Subscribe(s.api().Channel(receiver.URL), `{"kind":"block","after_blocks":2}`)
	indexer := harness.Start(t, harness.LastRelease.Program(t), []string{"CHAINBELL_INGEST_KEY=" + s.IngestKey},
		"index", "evm", "--rpc-url", nodeURL, "--api-url", s.api().URL, "--ops-listen", "127.0.0.1:0", "--poll-interval", "50ms", "--from-block", "1")

	// The second deposit comes while the indexer is stopped, so it must resume from this server's tip.
	for n := range 2 {
		txid := call("eth_sendTransaction", `{"from":`+call("eth_accounts", "").Get("0").Raw+`,"to":"`+deposits+`","value":"0x1"}`).Str
		call("anvil_mine", `"0x3"`)
		if n > 0 {
			indexer.Args = indexer.Args[:len(indexer.Args)-2]
			indexer.Start()
		}
		equal(t, "the deposit", receiver.Expect(n + 1)[n].Get("item.txid").Str, txid)
		indexer.Stop()
	}
}
