package stores_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

func files(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			all[path] = string(data)
		}
		return err
	}))
	return all
}

func TestTheDoctorOnADataDirectory(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.must("doctor")
	_, err := os.Stat(s.dir)
	equal(t, "the directory is still to be made", os.IsNotExist(err), true)

	receiver := harness.NewReceiver(t)
	s.start().api().Watch(deposits, receiver.URL)
	s.ingest().Publish(harness.Deposit(1, deposits))
	s.ingest().Heads(harness.Heads("", 100, 101)...)
	receiver.Await(1)
	healthy := gjson.Parse(s.must("doctor", "--json", "--egress-proxy", receiver.URL))
	equal(t, "the checks that pass", healthy.Get(`#(verdict=="ok")#.check`).Raw, `["broker","clock","storage","key","data","services","eip155:1","database","proxy"]`)

	s.refuses("doctor --encryption-key "+encryptionKey(2), "failed   key")
	s.refuses("doctor --egress-proxy http://user:hunter2@"+harness.FreeAddr(t), "correct --egress-proxy")
	s.refuses("doctor --database-url sqlite:"+filepath.Join(t.TempDir(), "other.db"), "the history is empty")
	down := s.run("doctor", "--database-url", "postgres://user:hunter2@"+harness.FreeAddr(t)+"/db")
	if down.Code == 0 || !strings.Contains(down.Stdout, "check --database-url") || strings.Contains(down.Stdout, "hunter2") {
		t.Errorf("a database that is down: %+v", down)
	}

	s.stop()
	before := files(t, s.dir)
	s.must("doctor")
	equal(t, "the files are as they were", maps.Equal(files(t, s.dir), before), true)
}

func TestTheDoctorCreatesNothingOnExternalStores(t *testing.T) {
	t.Parallel()
	_, url := harness.NATS(t)
	s := externalSite(t, url)
	for range 2 {
		report := s.must("doctor")
		equal(t, "a new broker in "+report, strings.Contains(report, "no installation yet"), true)
		equal(t, "a new database in "+report, strings.Contains(report, "schema 0 of"), true)
	}
}

func TestTheDoctorSaysWhetherAServerSyncs(t *testing.T) {
	t.Parallel()
	const (
		exported = `exports: [{service: "$SYS.REQ.SERVER.PING.JSZ", response: stream}]`
		imported = `imports: [{service: {account: SYS, subject: "$SYS.REQ.SERVER.PING.JSZ"}}]`
	)
	for name, c := range map[string]struct{ sync, imports, verdict, detail string }{
		"it does":         {"sync_interval: always", imported, "ok", "before each acknowledgement: one"},
		"it doesn't":      {"", imported, "warning", "the server one syncs every 2m0s"},
		"it doesn't tell": {"sync_interval: always", "", "warning", "not checked"},
	} {
		t.Run(name, func(t *testing.T) {
			addr := harness.FreeAddr(t)
			server, _ := harness.NATSServer(t, addr, c.sync, "server_name: one\nsystem_account: SYS\n"+
				"accounts { SYS { "+exported+" }, A { jetstream: enabled, users: [{user: a, password: a}]\n"+c.imports+" } }")
			server.Printed("(Server is ready)")
			s := newSite(t, "CHAINBELL_NATS_URL=nats://a:a@"+addr, "CHAINBELL_ENCRYPTION_KEY="+encryptionKey(1))
			finding := gjson.Get(s.must("doctor", "--json"), `#(check=="sync")`)
			equal(t, "the verdict", finding.Get("verdict").Str, c.verdict)
			equal(t, "the cause in "+finding.Raw, strings.Contains(finding.Get("detail").Str, c.detail), true)
		})
	}
}
