package config

import (
	"net/netip"
	"net/url"
	"time"

	"github.com/spf13/pflag"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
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

	// Proxy is EgressProxy, once Settings.Check has parsed it.
	Proxy *url.URL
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
	f.BoolVar(&s.AllowHTTP, "allow-http", false, "accept destinations without TLS, such as http://")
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
		s.Proxy = parseURL(s.EgressProxy, "http", "https", "socks5")
		refuse(s.Proxy == nil, "--egress-proxy must be an http://, https:// or socks5:// URL")
	}
}

// Guard says which destinations deliveries may reach.
func (s *Delivery) Guard() egress.Guard {
	return egress.Guard{AllowHTTP: s.AllowHTTP, Allow: s.AllowCIDRs, HTTPOnly: s.EgressProxy != ""}
}

// EffectiveWindow is --duplicate-window, or --retention if that is shorter.
func (s *Delivery) EffectiveWindow() time.Duration { return min(s.DuplicateWindow, s.Retention) }

// parseRetention gives 0 for no limit.
func parseRetention(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	return parseDuration(text)
}
