package destinations_test

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

// link carries a channel's connections to its server. Through it any server can be down, slow or hung.
type link struct {
	t       testing.TB
	address string
	// delay holds each reply up, and isMute throws replies away.
	delay  atomic.Int64
	isMute atomic.Bool
	// open counts the connections.
	open *atomic.Int64
	// tls, if set before it is up, has it speak TLS to the channel.
	tls *tls.Config

	mu       sync.Mutex
	server   string
	listener net.Listener
	conns    []net.Conn
}

// newLink returns one that is down.
func newLink(t testing.TB) *link {
	l := &link{t: t, address: harness.FreeAddr(t), open: new(atomic.Int64)}
	t.Cleanup(l.down)
	return l
}

func (l *link) leadTo(server string) {
	l.server = server
	l.up()
}

func (l *link) up() {
	// A process that is being forked may hold the last listener for a moment.
	var listener net.Listener
	harness.Eventually(l.t, "the link's port", func() bool {
		var err error
		listener, err = net.Listen("tcp", l.address)
		return err == nil
	})
	if l.tls != nil {
		listener = tls.NewListener(listener, l.tls)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listener = listener
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(client)
		}
	}()
}

// down breaks the connections, and refuses new ones.
func (l *link) down() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener != nil {
		l.listener.Close()
	}
	for _, conn := range l.conns {
		conn.Close()
	}
}

func (l *link) carry(client net.Conn) {
	defer client.Close()
	l.open.Add(1)
	defer l.open.Add(-1)
	server, err := net.Dial("tcp", l.server)
	if err != nil {
		return
	}
	l.mu.Lock()
	l.conns = append(l.conns, client)
	l.mu.Unlock()
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
		time.Sleep(time.Duration(l.delay.Load()))
		if l.isMute.Load() {
			return len(p), nil
		}
		return client.Write(p)
	}), server)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// noise is text that compression doesn't shorten.
func noise(size int) string {
	raw := make([]byte, size)
	rand.Read(raw)
	return base64.StdEncoding.EncodeToString(raw)[:size]
}
