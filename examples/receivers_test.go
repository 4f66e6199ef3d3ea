// Package examples_test runs the example programs as their readers would.
package examples_test

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/missing"
)

const secret = "c2VjcmV0"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func build(t *testing.T, pkg string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "example")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", binary, pkg).CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", pkg, err, out)
	}
	return binary
}

// host is a loopback address other than the default, where the system has one.
func host() string {
	if runtime.GOOS == "linux" {
		return "127.0.0.2"
	}
	return "127.0.0.1"
}

// start runs a receiver, and returns its URL and a function that reads its next line.
func start(t *testing.T, program string) (url string, nextLine func() string) {
	t.Helper()
	var command []string
	switch filepath.Ext(program) {
	case ".mjs":
		command = []string{"node", program}
	case ".py":
		command = []string{"python3", program}
	default:
		command = []string{build(t, program)}
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		missing.Program(t, "%s is not installed", command[0])
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "WEBHOOK_SECRET="+secret, "HOST="+host(), "PORT=0"), os.Stderr
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cancel(); _ = cmd.Wait() })
	nextLine = func() string { lines.Scan(); return lines.Text() }
	port, ok := strings.CutPrefix(nextLine(), "listening on ")
	if !ok {
		t.Fatalf("the first line is %q", port)
	}
	return "http://" + host() + ":" + port, nextLine
}

func mac(text string) string {
	h := hmac.New(sha256.New, []byte(secret))
	h.Write([]byte(text))
	return fmt.Sprintf("%x", h.Sum(nil))
}

func signAt(at time.Time, body string) string {
	return fmt.Sprintf("t=%d,v2=00,v1=zz,v1=%s,v1=%s", at.Unix(), mac("older"), mac(fmt.Sprint(at.Unix(), ".", body)))
}

func TestReceivers(t *testing.T) {
	const body = `{"event_id":"e1","item":{"txid":"é"},"eventType":"webhook.test"}`
	for _, program := range []string{
		"./channel-receiver", "channel-receiver/receiver.mjs", "channel-receiver/receiver.py",
		"outbound-receiver/receiver.mjs", "outbound-receiver/receiver.py",
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			url, nextLine := start(t, program)
			sign, want := func(body string) string { return signAt(time.Now(), body) }, "verified e1 transaction.notification"
			if strings.HasPrefix(program, "outbound") {
				sign, want = mac, "verified e1 webhook.test"
			}
			for _, tc := range []struct {
				body, signature string
				status          int
			}{
				{body, "", http.StatusUnauthorized},
				{body + " ", sign(body), http.StatusUnauthorized},
				{body, sign(body) + "00", http.StatusUnauthorized},
				{body, signAt(time.Now().Add(-10*time.Minute), body), http.StatusUnauthorized},
				{body, signAt(time.Now().Add(10*time.Minute), body), http.StatusUnauthorized},
				{body, "t=\xb2,v1=" + strings.Repeat("\xff", 64), http.StatusUnauthorized},
				{body, "t=" + strings.Repeat("9", 5000), http.StatusUnauthorized},
				{"\xff", sign("\xff"), http.StatusBadRequest},
				{"null", sign("null"), http.StatusBadRequest},
				{body, sign(body), http.StatusNoContent},
			} {
				request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(tc.body)))
				request.Header.Set("X-Webhook-Signature", tc.signature)
				request.Header.Set("X-Webhook-Event-Id", "e1")
				request.Header.Set("X-Webhook-Event", "transaction.notification")
				response, err := http.DefaultClient.Do(request)
				if err != nil {
					t.Fatal(err)
				}
				response.Body.Close()
				if response.StatusCode != tc.status {
					t.Errorf("%q signed %.100q: status %d; want %d", tc.body, tc.signature, response.StatusCode, tc.status)
				}
			}
			if got := nextLine(); got != want {
				t.Errorf("printed %q; want %q", got, want)
			}
		})
	}
}
