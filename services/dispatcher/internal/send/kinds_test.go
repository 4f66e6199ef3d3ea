package send

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/twmb/franz-go/pkg/kfake"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/secret"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The guard permits the first of these alone. The injected dialer reaches no other, and fails the test if asked to.
var permitted, forbidden = netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.2")

// example.com is the name in httptest's certificate.
const permittedName, forbiddenName = "example.com", "inside.example"

func guardedConfig(t *testing.T) Config {
	own := natsServer(t, &server.Options{})
	conn := must(nats.Connect(own.ClientURL()))
	t.Cleanup(conn.Close)
	return Config{Box: must(secret.NewBox(secret.NewEncryptionKey())), Broker: conn, TelegramURL: "https://" + forbiddenName, Route: egress.Route{
		Guard: egress.Guard{AllowHTTP: true, Allow: []netip.Prefix{netip.PrefixFrom(permitted, 32)}},
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			if host == forbiddenName {
				return []netip.Addr{forbidden}, nil
			}
			return []netip.Addr{permitted}, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if netip.MustParseAddrPort(address).Addr() != permitted {
				t.Errorf("%s was dialled", address)
				return nil, errors.New("not dialled")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
}

// natsServer has JetStream.
func natsServer(t *testing.T, options *server.Options) *server.Server {
	options.Host, options.Port, options.NoSigs = permitted.String(), server.RANDOM_PORT, true
	options.JetStream, options.StoreDir = true, t.TempDir()
	options.AuthTimeout, options.TLSTimeout = 30, 30
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the NATS server did not start")
	}
	return s
}

// addStream makes one that takes the subject "pay".
func addStream(t *testing.T, s *server.Server, options ...nats.Option) {
	conn := must(nats.Connect("", append(options, nats.InProcessServer(s))...))
	t.Cleanup(conn.Close)
	must(must(conn.JetStream(nats.MaxWait(time.Minute))).AddStream(&nats.StreamConfig{Name: "pay"}))
}

func named(name, address string) string {
	_, port, _ := net.SplitHostPort(address)
	return net.JoinHostPort(name, port)
}

// expect makes one attempt on a new channel.
func expect(t *testing.T, cfg Config, kind string, settings catalog.Destination, outcome destination.Outcome, cause string) {
	t.Helper()
	channel := &catalog.Channel{ID: uuid.NewString(), Kind: kind}
	if err := channel.Seal(cfg.Box, settings); err != nil {
		t.Fatal(err)
	}
	s := New(cfg)
	defer s.Close()
	n := &pb.Notification{Id: uuid.NewString()}
	reply, err := s.Send(t.Context(), channel, Request{Notification: n, Body: [][]byte{[]byte("{}")}, Version: "v2", At: time.Now()})
	if err != nil || reply.Outcome != outcome || !strings.Contains(reply.Cause, cause) {
		t.Errorf("%s: got %s %q, %v; want %s %q", settings.Describe(kind), reply.Outcome, reply.Cause, err, outcome, cause)
	}
}

func everyKindAt(host string) map[string]catalog.Destination {
	return map[string]catalog.Destination{
		catalog.KindWebhook:  {URL: "https://" + host},
		catalog.KindNATS:     {URL: "nats://" + host, Subject: "pay"},
		catalog.KindRabbitMQ: {URL: "amqp://" + host, RoutingKey: "pay"},
		catalog.KindKafka:    {Brokers: []string{host + ":9092"}, Topic: "pay"},
		catalog.KindSlack:    {URL: "https://" + host + "/services/a"},
		catalog.KindTelegram: {BotToken: "1:a", ChatID: "1"},
	}
}

func TestNoKindDialsABlockedAddress(t *testing.T) {
	t.Parallel()
	cfg := guardedConfig(t)
	for kind, settings := range everyKindAt(forbiddenName) {
		expect(t, cfg, kind, settings, destination.Blocked, "127.0.0.2 is blocked")
	}
}

// advertising is a listener that claims another address.
type advertising struct {
	net.Listener
	address net.Addr
}

func (a advertising) Addr() net.Addr { return a.address }

func TestAnAddressThatAServerNamesPassesTheGuard(t *testing.T) {
	t.Parallel()
	cfg := guardedConfig(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	elsewhere := advertising{listener, net.TCPAddrFromAddrPort(netip.AddrPortFrom(forbidden, 9092))}
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "pay"),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return elsewhere, nil })))
	defer cluster.Close()
	expect(t, cfg, catalog.KindKafka, catalog.Destination{Brokers: []string{listener.Addr().String()}, Topic: "pay"}, destination.Blocked, "127.0.0.2 is blocked")

	redirecting := httptest.NewServer(http.RedirectHandler("http://"+forbiddenName, http.StatusTemporaryRedirect))
	defer redirecting.Close()
	cfg.TelegramURL = redirecting.URL
	for _, kind := range []string{catalog.KindSlack, catalog.KindTelegram} {
		expect(t, cfg, kind, catalog.Destination{URL: redirecting.URL, BotToken: "1:a", ChatID: "1"}, destination.Redirect, "never followed")
	}
}

func TestTheOperatorsRulesStopAnExistingQueue(t *testing.T) {
	t.Parallel()
	cfg := guardedConfig(t)
	cfg.Route.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
		t.Errorf("%s was dialled", address)
		return nil, errors.New("not dialled")
	}
	proxied, strict := cfg, cfg
	proxied.Route.Proxy = &url.URL{Scheme: "http", Host: "127.0.0.1:1"}
	strict.Route.Guard.AllowHTTP = false
	for kind, settings := range everyKindAt(permittedName) {
		if catalog.IsQueue(kind) {
			expect(t, proxied, kind, settings, destination.Blocked, "--egress-proxy")
			expect(t, strict, kind, settings, destination.Blocked, "--allow-http")
		}
	}
}

func TestChainbellsOwnAccountIsRefused(t *testing.T) {
	t.Parallel()
	ours, theirs := server.NewAccount("ours"), server.NewAccount("theirs")
	onlyPay := &server.Permissions{Publish: &server.SubjectPermission{Allow: []string{"pay"}}}
	s := natsServer(t, &server.Options{Accounts: []*server.Account{ours, theirs}, Users: []*server.User{
		{Username: "chainbell", Password: "a", Account: ours}, {Username: "insider", Password: "a", Account: ours, Permissions: onlyPay},
		{Username: "admin", Password: "a", Account: theirs}, {Username: "tenant", Password: "a", Account: theirs, Permissions: onlyPay},
	}})
	if err := must(s.LookupAccount("theirs")).EnableJetStream(nil, nil); err != nil {
		t.Fatal(err)
	}
	addStream(t, s, nats.UserInfo("admin", "a"))
	cfg := guardedConfig(t)
	cfg.Broker = must(nats.Connect(s.ClientURL(), nats.UserInfo("chainbell", "a")))
	defer cfg.Broker.Close()
	heard := must(cfg.Broker.SubscribeSync("pay"))

	as := func(user, subject string) catalog.Destination {
		return catalog.Destination{URL: "nats://" + user + ":a@" + named(permittedName, s.Addr().String()), Subject: subject}
	}
	expect(t, cfg, catalog.KindNATS, as("insider", "pay"), destination.Refused, "Chainbell itself runs on")
	expect(t, cfg, catalog.KindNATS, as("tenant", "pay"), destination.Success, "")
	expect(t, cfg, catalog.KindNATS, as("tenant", "other"), destination.Refused, "lacks a permission")
	if count, _, _ := heard.Pending(); count != 0 {
		t.Errorf("%d messages were published in Chainbell's account", count)
	}
}

func TestANATSCredentialsFile(t *testing.T) {
	t.Parallel()
	operator, system, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	accounts := &server.MemAccResolver{}
	for _, key := range []nkeys.KeyPair{system, account} {
		claims := jwt.NewAccountClaims(must(key.PublicKey()))
		if key == account {
			claims.Limits.DiskStorage = jwt.NoLimit
		}
		if err := accounts.Store(claims.Subject, must(claims.Encode(operator))); err != nil {
			t.Fatal(err)
		}
	}
	s := natsServer(t, &server.Options{TrustedKeys: []string{must(operator.PublicKey())}, AccountResolver: accounts, SystemAccount: must(system.PublicKey())})
	file := must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed())))
	addStream(t, s, nats.UserCredentialBytes(file))

	cfg, settings := guardedConfig(t), catalog.Destination{URL: s.ClientURL(), Subject: "pay"}
	expect(t, cfg, catalog.KindNATS, settings, destination.Refused, "refused the credentials")
	settings.Credentials = strings.TrimSpace(string(file))
	expect(t, cfg, catalog.KindNATS, settings, destination.Success, "")
}

func TestQueuesOverTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	serverTLS := &tls.Config{Certificates: donor.TLS.Certificates, MinVersion: tls.VersionTLS12}
	trusting := &catalog.TLS{CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))}
	cfg := guardedConfig(t)
	cfg.Route.Guard.AllowHTTP = false

	key := must(nkeys.CreateUser())
	secured := natsServer(t, &server.Options{TLSConfig: serverTLS, Nkeys: []*server.NkeyUser{{Nkey: must(key.PublicKey())}}})
	addStream(t, secured, nats.Nkey(must(key.PublicKey()), key.Sign))
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "pay"), kfake.TLS(serverTLS)))
	defer cluster.Close()
	for kind, settings := range map[string]catalog.Destination{
		catalog.KindNATS:  {URL: "tls://" + named(permittedName, secured.Addr().String()), Subject: "pay", Credentials: string(must(key.Seed()))},
		catalog.KindKafka: {Brokers: []string{"tls://" + cluster.ListenAddrs()[0]}, Topic: "pay"},
	} {
		expect(t, cfg, kind, settings, destination.TLS, "not trusted")
		settings.TLS = trusting
		expect(t, cfg, kind, settings, destination.Success, "")
	}
	expect(t, cfg, catalog.KindRabbitMQ, catalog.Destination{URL: "amqps://" + donor.Listener.Addr().String()}, destination.TLS, "not trusted")
	missing := catalog.Destination{Brokers: []string{"tls://" + cluster.ListenAddrs()[0]}, Topic: "other", TLS: trusting}
	expect(t, cfg, catalog.KindKafka, missing, destination.Refused, "UNKNOWN_TOPIC")

	plain := natsServer(t, &server.Options{})
	expect(t, cfg, catalog.KindNATS, catalog.Destination{URL: "tls://" + plain.Addr().String(), Subject: "pay"}, destination.TLS, "does not offer it")
}
