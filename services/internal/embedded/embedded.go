// Package embedded runs a NATS server inside the process.
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// Config sets up the broker that runs inside the process.
type Config struct {
	Dir string
	// SyncInterval is how often it syncs to disk; 0 syncs before each acknowledgement.
	SyncInterval time.Duration
	// Listen opens a port for other programs, such as an indexer. The zero value opens none.
	Listen netip.AddrPort
	// MaxStorage in bytes; 0 takes three quarters of the free disk space.
	MaxStorage int64
	Logger     *slog.Logger
}

// Server is a NATS server inside the process.
type Server struct {
	server     *server.Server
	maxStorage int64
	log        *slog.Logger
}

// Start starts the server and waits until it has read its streams.
func Start(cfg Config) (*Server, error) {
	opts := &server.Options{
		ServerName: "chainbell", JetStream: true, StoreDir: cfg.Dir, NoSigs: true,
		SyncInterval: cfg.SyncInterval, SyncAlways: cfg.SyncInterval == 0,
		JetStreamMaxStore: -1, JetStreamMaxMemory: -1,
		DontListen: !cfg.Listen.IsValid(),
		// Every service of the process shares one connection.
		MaxPending: 256 << 20,
		// Acknowledgements and replies each have a subject that never comes again.
		NoSublistCache: true,
	}
	if cfg.MaxStorage > 0 {
		// The services keep to the limit by themselves. A server that refused every write could never be drained, so
		// its own limit leaves room for all that is stored to be copied once.
		opts.JetStreamMaxStore = 2*cfg.MaxStorage + 256<<20
	}
	if cfg.Listen.IsValid() {
		opts.Host = cfg.Listen.Addr().String()
		opts.Port = int(cfg.Listen.Port())
		if opts.Port == 0 {
			opts.Port = server.RANDOM_PORT
		}
	}
	srv, err := server.NewServer(opts)
	if err != nil {
		return nil, fmt.Errorf("start the embedded broker: %w", err)
	}
	logger := &serverLog{log: cfg.Logger.With("component", "nats")}
	srv.SetLogger(logger, false, false)
	srv.Start()
	for !srv.ReadyForConnections(100*time.Millisecond) || logger.fatal.Load() != nil {
		cause := logger.fatal.Load()
		if cause != nil {
			srv.Shutdown()
			return nil, errors.New("start the embedded broker: " + *cause)
		}
	}
	return &Server{server: srv, maxStorage: cmp.Or(cfg.MaxStorage, srv.JetStreamConfig().MaxStore), log: cfg.Logger}, nil
}

// BrokerConfig connects to the server without a socket.
func (s *Server) BrokerConfig() broker.Config {
	return broker.Config{
		Options:    []nats.Option{nats.InProcessServer(s.server)},
		MaxStorage: s.maxStorage,
		Logger:     s.log,
	}
}

// URL is where other programs connect, if Listen was set.
func (s *Server) URL() string { return s.server.ClientURL() }

// Dial opens a connection that speaks the NATS protocol.
func (s *Server) Dial() (net.Conn, error) { return s.server.InProcessConn() }

// Health returns an error once a write has failed, after which the server takes no more for that stream until it restarts.
func (s *Server) Health() error {
	status := s.server.Healthz(nil)
	if strings.Contains(status.Error, "write error") || !s.server.JetStreamEnabled() {
		return fmt.Errorf("the embedded broker can't write, and needs a restart once its disk is mended: %s", status.Error)
	}
	return nil
}

// Stop flushes the streams and waits for the server to end.
func (s *Server) Stop() {
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

// serverLog passes the server's messages to slog, and keeps the one that explains a failed start.
type serverLog struct {
	log   *slog.Logger
	fatal atomic.Pointer[string]
}

func (l *serverLog) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l *serverLog) Warnf(format string, v ...any)   { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l *serverLog) Errorf(format string, v ...any)  { l.log.Error(fmt.Sprintf(format, v...)) }
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Tracef(string, ...any)           {}

func (l *serverLog) Fatalf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	l.fatal.CompareAndSwap(nil, &text)
	l.log.Error(text)
}
