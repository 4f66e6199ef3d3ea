// Package config declares, parses and checks the flags of Chainbell's processes.
package config

import (
	"log/slog"
	"net/netip"
	"time"

	"github.com/spf13/pflag"

	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
)

// Settings are the flags of a process. Every service takes them all, so one set of variables can serve every replica.
type Settings struct {
	Connection
	Logging
	Delivery
	Listen, OpsListen string
	Profiling         bool

	SyncInterval time.Duration
	NATSListen   netip.AddrPort
	MaxStorage   int64
	MaxBacklog   int

	AcceptDataLoss bool

	DatabaseURL string

	KeyRateLimit        int
	TrustedProxies      []netip.Prefix
	PublicURL, TraceURL string
	PortalOrigins       []string
	SignOn              SignOn
	RPCUpstreams        []string
	RPCMethods          []string

	// Upstreams is RPCUpstreams by chain, once Check has parsed it.
	Upstreams map[string]string
}

// Connection is how a command reaches an installation's broker and secrets.
type Connection struct {
	DataDir                            string
	NATSURL, NATSCreds                 string
	NATSTLSCA, NATSTLSCert, NATSTLSKey string
	Replicas                           int
	EncryptionKey                      string
}

// Logging says what goes to standard error.
type Logging struct {
	LogLevel  slog.Level
	LogFormat string
}

// Flags declares the flags.
func (c *Connection) Flags(f *pflag.FlagSet) {
	f.StringVar(&c.DataDir, "data-dir", datadir.Default, "`directory` of the embedded broker, SQLite and the generated encryption key")
	f.StringVar(&c.NATSURL, "nats-url", "", "`URLs` of an external NATS with JetStream, comma-separated")
	f.StringVar(&c.NATSCreds, "nats-creds", "", "NATS credentials `file`")
	f.StringVar(&c.NATSTLSCA, "nats-tls-ca", "", "`file` of the authorities that may sign the NATS servers' certificates")
	f.StringVar(&c.NATSTLSCert, "nats-tls-cert", "", "client certificate `file` for NATS")
	f.StringVar(&c.NATSTLSKey, "nats-tls-key", "", "`file` of the client certificate's key")
	f.IntVar(&c.Replicas, "replicas", 1, "copies of each stream in a NATS cluster")
	f.StringVar(
		&c.EncryptionKey,
		"encryption-key",
		"",
		"32 bytes in `base64` that encrypt stored secrets, or a list whose first seals and all open; generated with the embedded broker, else required",
	)
}

// Flags declares the flags.
func (l *Logging) Flags(f *pflag.FlagSet) {
	f.TextVar(&l.LogLevel, "log-level", slog.LevelInfo, "the least `level` logged: debug, info, warn or error")
	f.Var(parsed(&l.LogFormat, "auto", parseLogFormat), "log-format", "`format` of the log: text, json, or auto for text on a terminal")
}

// OpsListenFlag declares --ops-listen.
func OpsListenFlag(f *pflag.FlagSet, into *string) {
	f.StringVar(into, "ops-listen", "127.0.0.1:9464", "`address` of /healthz, /readyz and /metrics")
}

// Flags declares the flags, and sets the defaults.
func (s *Settings) Flags(f *pflag.FlagSet) {
	s.Connection.Flags(f)
	s.Logging.Flags(f)
	f.StringVar(&s.Listen, "listen", "127.0.0.1:8080", "`address` of the API and the console")
	OpsListenFlag(f, &s.OpsListen)
	f.BoolVar(&s.Profiling, "profiling", false, "serve Go's profiler at /debug/pprof/ of --ops-listen")

	f.Var(parsed(&s.SyncInterval, "always", parseSyncInterval), "sync-interval",
		"`interval` at which the embedded broker syncs to disk, or always: before each acknowledgement")
	f.Var(
		parsed(&s.NATSListen, "", parseNATSListen),
		"nats-listen",
		"open the embedded broker to programs on this machine, at a loopback `address`",
	)
	f.Var(
		parsed(&s.MaxStorage, "", parseSize),
		"max-storage",
		"disk `size`, such as 20GiB, that one copy of the streams may fill; ingest is refused from 80% of it",
	)
	f.IntVar(&s.MaxBacklog, "max-backlog", 1_000_000, "notifications waiting for a dispatcher at which ingest is refused")
	f.BoolVar(
		&s.AcceptDataLoss,
		"accept-data-loss",
		false,
		"start although stored data is damaged or missing, and go on without it; give it once",
	)

	f.StringVar(
		&s.DatabaseURL,
		"database-url",
		"",
		"`URL` of the history: postgres://… or sqlite:<path>; serve defaults to SQLite in the data directory",
	)
	s.Delivery.Flags(f)

	f.IntVar(&s.KeyRateLimit, "key-rate-limit", 1000, "requests a second for each key and API replica; ingest keys are exempt")
	f.Var(Ranges(&s.TrustedProxies), "trusted-proxies", "`ranges` of the proxies whose X-Forwarded-For and X-Forwarded-Proto count")
	f.StringVar(
		&s.PublicURL,
		"public-url",
		"",
		"`URL` at which people reach the console, for links in invitations, portals and chat messages",
	)
	f.StringSliceVar(
		&s.PortalOrigins,
		"portal-origins",
		nil,
		"`origins`, such as https://app.example.com, whose pages may frame what a portal link opens",
	)
	s.SignOn.Flags(f)
	f.StringVar(&s.TraceURL, "trace-url", "", "`URL` of a trace in your tracing tool, with {trace_id} in it")
	// These are checked later, since a flag's own error would quote the node's URL.
	f.StringSliceVar(&s.RPCUpstreams, "rpc-upstream", nil, "`chain=URL` of a node for the RPC gateway, comma-separated")
	f.StringSliceVar(&s.RPCMethods, "rpc-methods", nil, "`methods` that the RPC gateway passes on, in place of its own list")
}

// Defaults returns the settings of a process started with no flags.
func Defaults() *Settings {
	s := &Settings{}
	s.Flags(pflag.NewFlagSet("", pflag.ContinueOnError))
	return s
}
