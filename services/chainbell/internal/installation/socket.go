package installation

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/nats-io/nats.go"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/embedded"
)

// ShareBroker lets the operator's commands reach the embedded broker through a Unix socket that only this user can open.
// The socket is outside the data directory, whose path may be too long for one, and which backups copy whole.
func ShareBroker(server *embedded.Server) (path string, stop func(), err error) {
	sweepSockets()
	private, err := os.MkdirTemp("", "chainbell-")
	if err != nil {
		return "", nil, err
	}
	path = filepath.Join(private, "broker.sock")
	listener, err := net.Listen("unix", path)
	if err != nil {
		removeSocket(path)
		return "", nil, err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, server)
		}
	}()
	return path, func() {
		listener.Close()
		removeSocket(path)
	}, nil
}

// sweepSockets removes what any killed serve has left, since its own data directory may never be used again.
func sweepSockets() {
	paths, _ := filepath.Glob(filepath.Join(os.TempDir(), "chainbell-[0-9]*", "broker.sock"))
	for _, path := range paths {
		conn, err := net.Dial("unix", path)
		if err == nil {
			conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			removeSocket(path)
		}
	}
}

// removeSocket is best effort: what stays is an empty directory among the temporary files.
func removeSocket(path string) {
	_ = os.Remove(path)
	_ = os.Remove(filepath.Dir(path))
}

// relay ends when either side does; which one, and why, is the client's to report.
func relay(client net.Conn, server *embedded.Server) {
	defer client.Close()
	inner, err := server.Dial()
	if err != nil {
		return
	}
	go func() {
		defer inner.Close()
		_, _ = io.Copy(inner, client)
	}()
	_, _ = io.Copy(client, inner)
}

// Socket leads to another process's embedded broker.
type Socket string

// InProcessConn dials it.
func (s Socket) InProcessConn() (net.Conn, error) { return net.Dial("unix", string(s)) }

// BrokerConfig says how to reach that broker.
func (s Socket) BrokerConfig(log *slog.Logger) broker.Config {
	return broker.Config{Options: []nats.Option{nats.InProcessServer(s)}, Logger: log}
}
