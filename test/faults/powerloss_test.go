//go:build linux

package faults_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

// outlet runs serve under strace, which shows what it writes and syncs, and can cut its power.
type outlet struct {
	*harness.Installation
	t     *testing.T
	trace string
}

func newOutlet(t *testing.T, args ...string) *outlet {
	strace, err := exec.LookPath("strace")
	if err != nil {
		missing.Program(t, "strace is not on PATH")
	}
	if out, err := exec.Command(strace, "-o", os.DevNull, "true").CombinedOutput(); err != nil {
		t.Skipf("strace may not trace here: %s", out)
	}
	in := harness.ServeWith(t, quickRetries, slices.Concat(harness.Loopback, args)...)
	o := &outlet{in, t, filepath.Join(t.TempDir(), "trace")}
	in.Serve.Stop()
	// With -D, serve stays the process that the test started.
	options := []string{"-D", "-f", "--seccomp-bpf", "-y", "-s", "0", "-o", o.trace, "-e", "trace=pwrite64,fsync,fdatasync,/^rename"}
	in.Serve.Path, in.Serve.Args = strace, slices.Concat(options, []string{in.Serve.Path}, in.Serve.Args)
	o.restore()
	return o
}

func (o *outlet) restore() {
	o.Serve.Start()
	o.Serve.AwaitReady()
}

// cut kills serve, and takes from its logs, which are the broker's blocks and SQLite's, all that was not synced.
func (o *outlet) cut() {
	t := o.t
	o.Serve.Kill()
	trace, err := os.ReadFile(o.trace)
	if err != nil {
		t.Fatal(err)
	}
	var logs int
	for path, from := range unsynced(string(trace)) {
		if !strings.HasSuffix(path, ".blk") && !strings.HasSuffix(path, ".db-wal") {
			continue
		}
		logs++
		info, err := os.Stat(path)
		if err == nil && from < info.Size() {
			err = os.Truncate(path, from)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
	}
	if logs == 0 {
		t.Fatal("the trace shows no write to a log")
	}
	o.reboot()
}

// reboot has the data directory say that it was last used before the machine started.
func (o *outlet) reboot() {
	path := filepath.Join(o.DataDir, "witness.json")
	var witness map[string]json.RawMessage
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &witness)
	}
	if err == nil {
		witness["boot"] = json.RawMessage(`"before the power loss"`)
		text, err = json.Marshal(witness)
	}
	err = errors.Join(err, os.WriteFile(path, text, 0o600))
	if err != nil {
		o.t.Fatal(err)
	}
}

var (
	writeCall  = regexp.MustCompile(`^pwrite64\(\d+<([^>]+)>, .*, \d+, (\d+)`)
	syncCall   = regexp.MustCompile(`^f(?:data)?sync\(\d+<([^>]+)>`)
	renameCall = regexp.MustCompile(`^rename\w*\(.*"([^"]+)", .*"([^"]+)"`)
)

// unsynced gives, for each file that a trace shows a write to, the lowest offset written and not synced. A sync covers the
// writes that ended before it began, and counts only once it has ended.
func unsynced(trace string) map[string]int64 {
	type write struct {
		offset  int64
		endedAt int
	}
	type call struct {
		text    string
		beganAt int
	}
	writes, running := map[string][]write{}, map[string]call{}
	noteWrite := func(text string, endedAt int) {
		if m := writeCall.FindStringSubmatch(text); m != nil {
			offset, _ := strconv.ParseInt(m[2], 10, 64)
			writes[m[1]] = append(writes[m[1]], write{offset, endedAt})
		}
	}
	for at, line := range strings.Split(trace, "\n") {
		thread, text, _ := strings.Cut(line, " ")
		c := call{strings.TrimSpace(text), at}
		if strings.HasSuffix(line, "<unfinished ...>") {
			running[thread] = c
			continue
		}
		if strings.HasPrefix(c.text, "<...") {
			c = running[thread]
			delete(running, thread)
		}
		noteWrite(c.text, at)
		if !strings.HasSuffix(line, "= 0") {
			continue
		}
		if m := syncCall.FindStringSubmatch(c.text); m != nil {
			writes[m[1]] = slices.DeleteFunc(writes[m[1]], func(w write) bool { return w.endedAt < c.beganAt })
		} else if m := renameCall.FindStringSubmatch(c.text); m != nil {
			writes[m[2]] = writes[m[1]]
			delete(writes, m[1])
		}
	}
	for _, c := range running {
		noteWrite(c.text, math.MaxInt)
	}
	lowest := map[string]int64{}
	for path, left := range writes {
		lowest[path] = math.MaxInt64
		for _, w := range left {
			lowest[path] = min(lowest[path], w.offset)
		}
	}
	return lowest
}

func TestAPowerLossUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	o := newOutlet(t)
	l := newLoad(t, o.Installation, o.URL)
	l.keepBooks()
	l.start()
	for range 2 * max(rounds(t), 1) {
		l.flowing()
		o.cut()
		o.restore()
	}
	l.flowing()
	l.audit("power loss")
}

// The second case shows that the simulation does take what wasn't synced. A queue that had just been emptied may then
// have lost its place, which a start refuses unless told otherwise.
func TestOnlyASyncBeforeEachAcknowledgementOutlastsAPowerLoss(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"by default": nil, "every second": {"--sync-interval", "1s", "--accept-data-loss"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOutlet(t, args...)
			lost := depositsLostToPower(o, 1)
			// The last acknowledgement may happen to come just before a sync.
			for round := 2; args != nil && lost == 0 && round <= 5; round++ {
				lost = depositsLostToPower(o, round)
			}
			if (lost > 0) != (args != nil) {
				t.Errorf("%d acknowledged deposits were never notified", lost)
			}
		})
	}
}

// depositsLostToPower cuts the power right after some deposits were acknowledged, and then confirms their block.
func depositsLostToPower(o *outlet, round int) int {
	const count = 20
	address, height, receiver := harness.Address(round), 100+3*round, harness.NewReceiver(o.t)
	deposit := func(n int) string {
		return harness.Tx{Txid: harness.Txid(1000*round + n), Address: address, Block: harness.Block{Height: height}}.String()
	}
	o.API().Track("watched", address)
	o.API().Subscribe(o.API().Channel(receiver.URL), `{"kind":"block","after_blocks":2}`, `"filter":{"addresses":["`+address+`"]}`)
	// A clean stop syncs the subscription.
	o.Serve.Restart()
	for n := range count {
		o.Ingest().Publish(deposit(n))
	}
	o.cut()
	o.restore()

	o.Ingest().Publish(deposit(count))
	o.Ingest().Heads(harness.Heads("", height, height+2)...)
	o.API().Await("/notifications?txid="+harness.Txid(1000*round+count), "items.0.status", "delivered")
	o.API().Await("/notifications?status=pending", "items.#", "0")
	notified := map[string]bool{}
	for _, r := range receiver.Requests() {
		notified[r.Get("item.txid").Str] = true
	}
	return count + 1 - len(notified)
}
