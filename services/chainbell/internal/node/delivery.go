package node

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"time"

	"github.com/spf13/pflag"

	"github.com/chainbell/chainbell/services/dispatcher"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/producer"
	"github.com/chainbell/chainbell/services/recorder"
	"github.com/chainbell/chainbell/services/retryscheduler"
)

// Delivery says how notifications are sent, retried and kept.
type Delivery struct {
	Retention                     time.Duration
	DuplicateWindow               time.Duration
	DuplicateWindowSize           int
	TransactionRetention          time.Duration
	MaxChannels, MaxSubscriptions int

	AllowCIDRs    []netip.Prefix
	AllowHTTP     bool
	EgressProxy   string
	ProxyResolves bool
	EgressIPs     []string
	TelegramURL   string

	RetrySchedule, OutboundRetrySchedule []time.Duration
	OutboundMaxAttempts                  int

	// proxy is set by check.
	proxy *url.URL
}

// Flags declares the flags, and sets the defaults.
func (s *Delivery) Flags(f *pflag.FlagSet) {
	f.Var(
		parsed(&s.Retention, "720h", parseDuration),
		"retention",
		"`time` for which finished and held notifications are kept and duplicates recognised",
	)
	f.Var(
		parsed(&s.TransactionRetention, "", parseRetention),
		"transaction-retention",
		"`time` for which transactions are kept; for good if not given",
	)
	f.Var(
		parsed(&s.DuplicateWindow, "24h", parseDuration),
		"duplicate-window",
		"`time` for which a producer recognises duplicates without asking the history",
	)
	f.IntVar(&s.DuplicateWindowSize, "duplicate-window-size", 500_000, "the most notifications in each chain's duplicate window")
	f.IntVar(&s.MaxChannels, "max-channels", catalog.DefaultMaxPerProject, "the most channels that a project may have")
	f.IntVar(&s.MaxSubscriptions, "max-subscriptions", catalog.DefaultMaxPerProject, "the most subscriptions that a project may have")

	f.Var(Ranges(&s.AllowCIDRs), "allow-cidr", "otherwise blocked `ranges` that deliveries may reach, comma-separated")
	f.BoolVar(&s.AllowHTTP, "allow-http", false, "accept http:// destinations")
	f.StringVar(&s.EgressProxy, "egress-proxy", "", "`URL` of an http, https or socks5 proxy for every delivery")
	f.BoolVar(
		&s.ProxyResolves,
		"egress-proxy-resolves",
		false,
		"leave names to the proxy, which alone must then keep deliveries from private addresses",
	)
	f.Var(listOf(&s.EgressIPs, "", parseEgressIP), "egress-ips", "`addresses` that deliveries come from, for receivers' firewalls")
	f.StringVar(&s.TelegramURL, "telegram-api-url", "https://api.telegram.org", "`URL` of the Bot API for Telegram channels")

	f.Var(
		listOf(&s.RetrySchedule, "30s,2m,10m,30m,1h,2h,4h,6h,10h", parseStep),
		"retry-schedule",
		"`waits` between a channel's attempts; the last repeats",
	)
	f.Var(
		listOf(&s.OutboundRetrySchedule, "10s,30s,1m,5m,15m", parseStep),
		"outbound-retry-schedule",
		"`waits` between an outbound delivery's attempts",
	)
	f.IntVar(&s.OutboundMaxAttempts, "outbound-max-attempts", 5, "attempts before an outbound delivery is dead")
}

func (s *Delivery) check(refuse func(wrong bool, format string, args ...any)) {
	refuse(len(s.RetrySchedule) == 0, "--retry-schedule needs at least one wait")
	refuse(len(s.OutboundRetrySchedule) == 0, "--outbound-retry-schedule needs at least one wait")
	refuse(s.OutboundMaxAttempts < 1, "--outbound-max-attempts must be at least 1")
	refuse(s.DuplicateWindowSize < 1, "--duplicate-window-size must be at least 1")
	refuse(s.MaxChannels < 1, "--max-channels must be at least 1")
	refuse(s.MaxSubscriptions < 1, "--max-subscriptions must be at least 1")
	refuse(s.ProxyResolves && s.EgressProxy == "", "--egress-proxy-resolves needs --egress-proxy")
	refuse(parseURL(s.TelegramURL, "http", "https") == nil, "--telegram-api-url must be an http:// or https:// URL")
	if s.EgressProxy != "" {
		s.proxy = parseURL(s.EgressProxy, "http", "https", "socks5")
		refuse(s.proxy == nil, "--egress-proxy must be an http://, https:// or socks5:// URL")
	}
}

func (s *Delivery) guard() egress.Guard {
	return egress.Guard{AllowHTTP: s.AllowHTTP, Allow: s.AllowCIDRs, HTTPOnly: s.EgressProxy != ""}
}

func (s *Delivery) duplicateWindow() time.Duration { return min(s.DuplicateWindow, s.Retention) }

// parseRetention gives 0 for no limit.
func parseRetention(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	return parseDuration(text)
}

func (n *Node) runProducer(ctx context.Context) error {
	return producer.Run(ctx, producer.Config{
		Broker: n.store.Broker, Catalog: n.store.Catalog, Window: n.duplicateWindow(), WindowSize: n.DuplicateWindowSize,
		Logger: n.Logger.With("service", Producer),
	})
}

func (n *Node) runDispatcher(ctx context.Context) error {
	return dispatcher.Run(ctx, dispatcher.Config{
		Broker:      n.store.Broker,
		Catalog:     n.store.Catalog,
		Route:       egress.Route{Guard: n.guard(), Proxy: n.proxy, ProxyResolves: n.ProxyResolves},
		UserAgent:   "Chainbell/" + Version(),
		Replicas:    n.census.dispatchers,
		Logger:      n.Logger.With("service", Dispatcher),
		ConsoleURL:  n.consoleURL(),
		TelegramURL: n.TelegramURL,
	})
}

// consoleURL is empty in a process that neither was told it nor serves the console.
func (n *Node) consoleURL() string {
	if n.PublicURL != "" || n.listener == nil {
		return n.PublicURL
	}
	return localURL(n.listener.Addr().(*net.TCPAddr))
}

func (n *Node) runRetryScheduler(ctx context.Context) error {
	return retryscheduler.Run(ctx, retryscheduler.Config{
		Broker: n.store.Broker, Catalog: n.store.Catalog, Schedule: n.RetrySchedule, OutboundSchedule: n.OutboundRetrySchedule,
		OutboundMaxAttempts: n.OutboundMaxAttempts, Logger: n.Logger.With("service", RetryScheduler),
	})
}

func (n *Node) runRecorder(ctx context.Context) error {
	return recorder.Run(ctx, recorder.Config{
		Broker: n.store.Broker, Catalog: n.store.Catalog, History: n.history, Retention: n.Retention,
		TransactionRetention: n.TransactionRetention, Window: n.duplicateWindow(), WindowSize: n.DuplicateWindowSize,
		Logger: n.Logger.With("service", Recorder),
	})
}
