package node

import (
	"log/slog"
	"net/netip"
	"net/url"
	"time"

	"github.com/spf13/pflag"

	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
)

// Settings are the flags of a process. Every service takes them all, so one set of variables can serve every replica.
type Settings struct {
	Connection
	Logging
	Listen, OpsListen string
	Profiling         bool

	SyncInterval time.Duration
	NATSListen   netip.AddrPort
	MaxStorage   int64
	MaxBacklog   int

	DatabaseURL         string
	Retention           time.Duration
	DuplicateWindow     time.Duration
	DuplicateWindowSize int
	HeldLimit           int

	AllowCIDRs  []netip.Prefix
	AllowHTTP   bool
	EgressProxy string
	EgressIPs   []string

	RetrySchedule, OutboundRetrySchedule []time.Duration
	OutboundMaxAttempts                  int

	KeyRateLimit        int
	TrustedProxies      []netip.Prefix
	PublicURL, TraceURL string
	RPCUpstreams        []string
	RPCMethods          []string

	// These are set by Check.
	proxy     *url.URL
	upstreams map[string]string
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
	f.StringVar(&c.EncryptionKey, "encryption-key", "", "32 bytes in `base64` that encrypt stored secrets; generated with the embedded broker, else required")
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

	f.Var(parsed(&s.SyncInterval, "1s", parseSyncInterval), "sync-interval", "`interval` at which the embedded broker syncs to disk, or always")
	f.Var(parsed(&s.NATSListen, "", parseNATSListen), "nats-listen", "open the embedded broker to programs on this machine, at a loopback `address`")
	f.Var(parsed(&s.MaxStorage, "", parseSize), "max-storage", "disk `size`, such as 20GiB, that one copy of the streams may fill; ingest is refused from 80% of it")
	f.IntVar(&s.MaxBacklog, "max-backlog", 1_000_000, "notifications waiting for a dispatcher at which ingest is refused")

	f.StringVar(&s.DatabaseURL, "database-url", "", "`URL` of the history: postgres://… or sqlite:<path>; serve defaults to SQLite in the data directory")
	f.Var(parsed(&s.Retention, "720h", parseDuration), "retention", "`time` for which finished and held notifications are kept and duplicates recognised")
	f.Var(parsed(&s.DuplicateWindow, "24h", parseDuration), "duplicate-window", "`time` for which the broker recognises duplicates without asking the history")
	f.IntVar(&s.DuplicateWindowSize, "duplicate-window-size", 500_000, "the most notifications in the duplicate window")
	f.IntVar(&s.HeldLimit, "held-limit", 10_000, "notifications of a disabled channel that stay in the broker; the rest move to the history")

	f.Var(Ranges(&s.AllowCIDRs), "allow-cidr", "otherwise blocked `ranges` that deliveries may reach, comma-separated")
	f.BoolVar(&s.AllowHTTP, "allow-http", false, "accept http:// destinations")
	f.StringVar(&s.EgressProxy, "egress-proxy", "", "`URL` of an http, https or socks5 proxy for every delivery")
	f.Var(listOf(&s.EgressIPs, "", parseEgressIP), "egress-ips", "`addresses` that deliveries come from, for receivers' firewalls")

	f.Var(listOf(&s.RetrySchedule, "30s,2m,10m,30m,1h,2h,4h,6h,10h", parseStep), "retry-schedule", "`waits` between a channel's attempts; the last repeats")
	f.Var(listOf(&s.OutboundRetrySchedule, "10s,30s,1m,5m,15m", parseStep), "outbound-retry-schedule", "`waits` between an outbound delivery's attempts")
	f.IntVar(&s.OutboundMaxAttempts, "outbound-max-attempts", 5, "attempts before an outbound delivery is dead")

	f.IntVar(&s.KeyRateLimit, "key-rate-limit", 1000, "requests a second for each key and API replica; ingest keys are exempt")
	f.Var(Ranges(&s.TrustedProxies), "trusted-proxies", "`ranges` of the proxies whose X-Forwarded-For and X-Forwarded-Proto count")
	f.StringVar(&s.PublicURL, "public-url", "", "`URL` at which people reach the console, for invitation links")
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
