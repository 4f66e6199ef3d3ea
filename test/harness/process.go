package harness

import (
	"bytes"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Timeout bounds every wait. It is far above what anything takes, so that a busy machine fails no test.
const Timeout = 60 * time.Second

// FreeAddr returns a loopback address that nothing listens on. Its port is below those that the system gives to outgoing
// connections, so it stays free while a process restarts.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 1000 {
		// Browsers refuse 10080.
		port := 10_100 + rand.IntN(21_900)
		addr := "127.0.0.1:" + strconv.Itoa(port)
		// The UDP port of the same number is the claim, which other packages' test processes see too.
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if canBind(port) {
			return addr
		}
	}
	t.Fatal("found no free port")
	return ""
}

// canBind tries the port without listening on it. A process that another test forks meanwhile holds a copy of the
// socket for a moment, and on Linux only a copy that listens keeps others off the port.
func canBind(port int) bool {
	// Until it is closed, no program that the harness starts may inherit the socket.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(socket)
	err = syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	if err != nil {
		return false
	}
	loopback := &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
	return syscall.Bind(socket, loopback) == nil
}

// Eventually waits until the condition holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for wait, end := 5*time.Millisecond, time.Now().Add(Timeout); !condition(); wait = min(2*wait, 100*time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(wait)
	}
}

// Process is a program that a test started. It can be started again with the same arguments.
type Process struct {
	Path string
	Args []string
	Env  []string
	// Ops is the address of /readyz, if it has one.
	Ops string

	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
	mu     sync.Mutex
	output bytes.Buffer
}

// Start runs a program until the test ends. A failed test shows the end of its output.
func Start(t testing.TB, path string, env []string, args ...string) *Process {
	t.Helper()
	p := &Process{Path: path, Args: args, Env: env, t: t}
	t.Cleanup(func() {
		p.Kill()
		output := p.Output()
		if strings.Contains(output, "WARNING: DATA RACE") || strings.Contains(output, "\npanic: ") {
			t.Errorf("%v raced or panicked", args[:min(len(args), 1)])
		}
		if t.Failed() {
			t.Logf("the output of %v ends:\n%s", args[:min(len(args), 1)], output[max(len(output)-6000, 0):])
		}
	})
	p.Start()
	return p
}

// Start starts a process that has ended.
func (p *Process) Start() {
	p.t.Helper()
	cmd := exec.Command(p.Path, p.Args...)
	exited := make(chan struct{})
	cmd.Env = append(cleanEnviron(), p.Env...)
	cmd.Stdout = p
	cmd.Stderr = p
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		// The exit code is read from the process's state.
		_ = cmd.Wait()
		close(exited)
	}()
}

// cleanEnviron leaves out the settings of whoever runs the tests.
func cleanEnviron() []string {
	return slices.DeleteFunc(
		os.Environ(),
		func(v string) bool { return strings.HasPrefix(v, "CHAINBELL_") || strings.HasPrefix(v, "OTEL_") },
	)
}

func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Output is all that the process has written, over all its runs.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// PID is the id of the current run.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal signals the process, unless it has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Wait returns the exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Timeout):
		p.Signal(syscall.SIGQUIT)
		<-p.exited
		p.t.Fatalf("%v did not end", p.Args)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and expects a clean exit.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	code := p.Wait()
	if code != 0 {
		p.t.Fatalf("%s exited with %d after SIGTERM", p.Args[0], code)
	}
}

// Kill is kill -9.
func (p *Process) Kill() {
	if p.cmd != nil {
		p.Signal(os.Kill)
		<-p.exited
	}
}

// Restart is Stop, Start and AwaitReady.
func (p *Process) Restart() {
	p.t.Helper()
	p.Stop()
	p.Start()
	p.AwaitReady()
}

// Probe returns the status of a path at the ops address, or 0.
func (p *Process) Probe(path string) int {
	res, err := client.Get("http://" + p.Ops + path)
	if err != nil {
		return 0
	}
	res.Body.Close()
	return res.StatusCode
}

// AwaitReady waits for /readyz.
func (p *Process) AwaitReady() {
	p.t.Helper()
	Eventually(p.t, p.Args[0]+" to be ready", func() bool {
		select {
		case <-p.exited:
			p.t.Fatalf("%s ended before it was ready", p.Args[0])
		default:
		}
		return p.Probe("/readyz") == http.StatusOK
	})
}

// Result is what a command left.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a chainbell command to its end.
func Run(t testing.TB, env []string, args ...string) Result {
	t.Helper()
	return RunProgram(t, Binary(t), env, args...)
}

// Printed waits until the process has printed a match, and returns its first group.
func (p *Process) Printed(pattern string) string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	Eventually(p.t, pattern+" to be printed", func() bool { return re.MatchString(p.Output()) })
	return re.FindStringSubmatch(p.Output())[1]
}
