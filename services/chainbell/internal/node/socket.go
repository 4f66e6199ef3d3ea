package node

import (
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// shareBroker lets the operator's commands reach the embedded broker through a Unix socket that only this user can open.
// The socket is outside the data directory, whose path may be too long for one, and which backups copy whole.
func shareBroker(server *broker.Embedded, dir datadir.Dir) (path string, stop func(), err error) {
	if killed, err := dir.Running(); err == nil && filepath.Base(killed.BrokerSocket) == "broker.sock" && !answers(killed.BrokerSocket) {
		removeSocket(killed.BrokerSocket)
	}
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

// answers is true for the socket of a running serve, which a copy of its directory names too.
func answers(path string) bool {
	conn, err := net.Dial("unix", path)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// removeSocket is best effort: what stays is an empty directory among the temporary files.
func removeSocket(path string) {
	_ = os.Remove(path)
	_ = os.Remove(filepath.Dir(path))
}

// relay ends when either side does; which one, and why, is the client's to report.
func relay(client net.Conn, server *broker.Embedded) {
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
