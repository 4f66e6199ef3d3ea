package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// serve is a `chainbell serve` that the bench owns, as a process of its own so that its memory and CPU are its own.
type serve struct {
	binary, dir    string
	args           []string
	apiURL, opsURL string
	process        *os.Process
	exited         chan struct{}
}

func newServe(binary string, args []string) (_ *serve, err error) {
	if binary == "" {
		binary, err = os.Executable()
		if err != nil {
			return nil, err
		}
	}
	var addresses []string
	for range 2 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	dir, err := os.MkdirTemp("", "chainbell-bench-")
	s := &serve{binary: binary, dir: dir, apiURL: "http://" + addresses[0], opsURL: "http://" + addresses[1]}
	s.args = append([]string{
		"serve", "--data-dir", string(s.data()), "--listen", addresses[0], "--ops-listen", addresses[1],
		"--allow-http", "--allow-cidr", "127.0.0.0/8", "--profiling",
	}, args...)
	return s, err
}

func (s *serve) data() datadir.Dir { return datadir.Dir(filepath.Join(s.dir, "data")) }

// start returns once the process is ready.
func (s *serve) start(ctx context.Context, c *client) error {
	log, err := os.Create(filepath.Join(s.dir, "serve.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.binary, s.args...)
	exited := make(chan struct{})
	// The variables of a real installation must not send the load there.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CHAINBELL_") })
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process, s.exited = cmd.Process, exited
	go func() {
		// A failure shows in its log, and as requests that fail.
		_ = cmd.Wait()
		close(exited)
	}()
	for began := time.Now(); time.Since(began) < 5*stallTimeout && broker.Sleep(ctx, 20*time.Millisecond); {
		select {
		case <-exited:
			text, _ := os.ReadFile(log.Name())
			return fmt.Errorf("serve did not start: %s", text[max(len(text)-1000, 0):])
		default:
		}
		if c.call(ctx, http.MethodGet, s.opsURL+"/readyz", http.Header{}, nil, nil) == nil {
			return nil
		}
	}
	return errors.New("serve did not become ready")
}

func (s *serve) stop() {
	if s.process == nil {
		return
	}
	if s.process.Signal(syscall.SIGTERM) != nil {
		// It has ended already, or the system has no such signal.
		_ = s.process.Kill()
	}
	<-s.exited
}

// peakResident is in bytes, and 0 on a system other than Linux.
func (s *serve) peakResident() (bytes float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(peak, &bytes)
	return bytes * 1024
}

// usage is what a process has used so far.
type usage struct {
	cpu      time.Duration
	resident float64
}

// readUsage gives zeros if there is no ops address, or it doesn't answer.
func readUsage(ctx context.Context, c *client, opsURL string) (u usage) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, opsURL+"/metrics", nil)
	if err != nil || opsURL == "" {
		return u
	}
	res, err := c.transport.RoundTrip(req)
	if err != nil {
		return u
	}
	defer res.Body.Close()
	for lines := bufio.NewScanner(res.Body); lines.Scan(); {
		name, text, _ := strings.Cut(lines.Text(), " ")
		value, _ := strconv.ParseFloat(text, 64)
		switch name {
		case "process_cpu_seconds_total":
			u.cpu = time.Duration(value * float64(time.Second))
		case "process_resident_memory_bytes":
			u.resident = value
		}
	}
	return u
}
