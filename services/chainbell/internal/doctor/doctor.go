// Package doctor checks an installation without changing it, and says how to mend what it finds.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/chainstatus"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/integrity"
	"github.com/chainbell/chainbell/services/internal/layout"
	"github.com/chainbell/chainbell/services/internal/process"
)

// Verdict grades a Finding.
type Verdict string

// The verdicts. A failure keeps Chainbell from working.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failure Verdict = "failed"
)

// Finding is the result of one of the doctor's checks. One that is not OK says how to mend it.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
}

const (
	timeout = 5 * time.Second
	// A chain's blocks may be an hour apart, as Bitcoin's now and then are.
	quietChain, waitingRecords = 2 * time.Hour, time.Minute
	// Leases last 6 seconds, and receivers allow a signature 300.
	skewWarning, skewFailure = 2 * time.Second, time.Minute
)

type doctor struct {
	*config.Settings
	broker   *broker.Broker
	findings []Finding
}

func (d *doctor) say(check string, verdict Verdict, format string, args ...any) {
	d.findings = append(d.findings, Finding{check, verdict, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; ")})
}

// failed notes an error, if there is one.
func (d *doctor) failed(check string, err error) bool {
	if err != nil {
		d.say(check, Failure, "%v", err)
	}
	return err != nil
}

// Examine checks what a service with these settings would meet. It changes nothing.
func Examine(ctx context.Context, s *config.Settings) []Finding {
	d := &doctor{Settings: s}
	if d.failed("settings", s.Check(config.Serve)) {
		return d.findings
	}
	var noted sqldb.Stamp
	if d.reachBroker(ctx) {
		defer d.broker.Close()
		d.checkSync(ctx)
		if d.checkBroker(ctx) {
			d.checkKey(ctx)
			d.checkStreams(ctx)
			d.checkServices(ctx)
			d.checkChains(ctx)
			_, err := integrity.ReadNote(ctx, d.broker, installation.StampKey, &noted)
			d.failed("data", err)
		}
	}
	d.checkDatabase(ctx, noted)
	d.checkProxy(ctx)
	return d.findings
}

func (d *doctor) reachBroker(ctx context.Context) bool {
	quiet := slog.New(slog.DiscardHandler)
	cfg, err := d.BrokerConfig(quiet)
	dir := datadir.Dir(d.DataDir)
	if d.NATSURL == "" {
		if _, err := dir.Format(); d.failed("data", err) {
			return false
		}
		running, _ := dir.Running()
		conn, dialErr := installation.Socket(running.BrokerSocket).InProcessConn()
		if dialErr != nil {
			d.checkStoppedDirectory(dir)
			return false
		}
		conn.Close()
		cfg = installation.Socket(running.BrokerSocket).BrokerConfig(quiet)
	}
	if err == nil {
		reach, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		d.broker, err = broker.Dial(reach, cfg)
		if err != nil && !broker.IsPermanent(err) {
			err = fmt.Errorf("%w: check --nats-url, the --nats-tls flags and the way to the server", err)
		}
	}
	return !d.failed("broker", err)
}

// checkStoppedDirectory does without the broker, whose start would change its files.
func (d *doctor) checkStoppedDirectory(dir datadir.Dir) {
	audit, err := dir.Audit()
	switch {
	case d.failed("data", err):
	case len(audit.Losses) > 0:
		d.failed("data", layout.Loss(audit.Losses...))
	case !dir.HasBroker():
		d.say("data", OK, "%s holds no installation yet", dir)
		return
	default:
		d.say("data", OK, "the broker's files are whole")
	}
	format, _ := dir.Format() // reachBroker has checked it.
	if 0 < format && format < broker.Format {
		d.sayOlder(string(dir), format)
	}
	if dir.HasBroker() {
		_, err = d.Box()
		d.failed("key", err)
		d.say("broker", Warning, "serve is not running: start it, to have the key and the chains checked too")
	}
}

// checkBroker reports whether there is an installation of this format to check further.
func (d *doctor) checkBroker(ctx context.Context) bool {
	plan, err := layout.MakePlan(ctx, d.broker, broker.Format)
	if d.failed("broker", err) && len(plan.Stored()) == 0 {
		return false
	}
	if err == nil && d.checkReplicas(ctx) {
		d.say("broker", OK, "nats-server %s, and the account's limits suffice", d.broker.Conn.ConnectedServerVersion())
	}
	found, err := layout.Attach(ctx, d.broker)
	switch {
	case d.failed("data", err):
		return false
	case found.IsUpgrading:
		d.say(
			"data",
			Warning,
			"an upgrade from format %d is under way or was cut short: any service of this release finishes it",
			found.Format,
		)
	case d.failed("data", layout.CheckComplete(ctx, d.broker)):
		return false
	case found.Format == 0:
		d.say("data", OK, "the broker holds no installation yet; the first service creates it")
	case found.Format < broker.Format:
		d.sayOlder("the broker", found.Format)
		d.checkKey(ctx)
		d.checkStreams(ctx)
	}
	if found.Format != broker.Format {
		return false
	}

	began := time.Now()
	stream, err := d.broker.JS.Stream(ctx, broker.StreamIngest)
	if !d.failed("clock", err) {
		info := stream.CachedInfo()
		trip := time.Since(began)
		skew := max(info.TimeStamp.Sub(began.Add(trip/2)).Abs()-trip/2, 0).Round(time.Millisecond)
		d.checkClock(skew)
		if d.broker.Conn.ConnectedClusterName() != "" && info.Config.Replicas < 3 {
			d.say(
				"broker",
				Warning,
				"the streams have %d replica in a cluster, so one lost server stops them: give --replicas 3",
				info.Config.Replicas,
			)
		}
	}
	storage, err := capacity.Read(ctx, d.broker)
	if !d.failed("storage", err) {
		verdict, advice := OK, ""
		if storage.Above(0.6) {
			verdict, advice = Warning, "; ingest is refused from 80%: raise the limit, or look for a service or an endpoint that is behind"
		}
		if storage.Limit > 0 {
			advice = " of " + humanize.IBytes(storage.Limit) + advice
		}
		d.say("storage", verdict, "the streams use %s%s", humanize.IBytes(storage.Used), advice)
	}
	return true
}

func (d *doctor) sayOlder(what string, format int) {
	d.say(
		"data",
		Warning,
		"%s has format %d, so its services and chains are not checked: back it up, since this release's first start makes it %d",
		what,
		format,
		broker.Format,
	)
}

func (d *doctor) checkClock(skew time.Duration) {
	if skew < skewWarning {
		d.say("clock", OK, "within %s of the broker's", skewWarning)
		return
	}
	verdict := Warning
	if skew > skewFailure {
		verdict = Failure
	}
	d.say("clock", verdict, "%s away from the broker's, which moves retries and may spoil signatures: run NTP on both", skew)
}

func (d *doctor) checkKey(ctx context.Context) {
	box, err := d.Box()
	if d.failed("key", err) {
		return
	}
	bucket, err := d.broker.JS.KeyValue(ctx, broker.BucketCatalog)
	if err == nil {
		_, err = catalog.CheckKeys(ctx, bucket, box)
	}
	if !errors.Is(err, catalog.ErrNotFound) && !d.failed("key", err) {
		d.say("key", OK, "opens the stored secrets (fingerprints: %s)", strings.Join(box.Fingerprints(), ", "))
	}
}

func (d *doctor) checkStreams(ctx context.Context) {
	extent, err := integrity.CheckExtent(ctx, d.broker)
	unreadable, readErr := integrity.ReadBack(ctx, d.broker, 1_000_000, 4<<30)
	losses := slices.Concat(extent.Losses, unreadable)
	if len(losses) > 0 {
		err = layout.Loss(losses...)
	}
	err = cmp.Or(err, readErr)
	if !d.failed("data", err) {
		d.say("data", OK, "no stream is missing, unreadable or shorter than it was")
	}
	aside, err := d.broker.Info(ctx, broker.StreamAside)
	if err == nil && aside.Msgs > 0 {
		d.say("data", Warning, "%d messages are set aside, and may be missed deposits: see `chainbell aside list`", aside.Msgs)
	}
}

func (d *doctor) checkServices(ctx context.Context) {
	processes, err := process.List(ctx, d.broker)
	if d.failed("services", err) {
		return
	}
	var absent []string
	for _, service := range config.ServiceRoles {
		if installation.ReplicasOf(service, processes) == 0 {
			absent = append(absent, string(service))
		}
	}
	if len(absent) > 0 {
		d.say("services", Warning, "work waits for these, which are not running: start %s", strings.Join(absent, ", "))
	} else {
		d.say("services", OK, "all five are running")
	}
}

// checkChains goes by the broker's clock, which stamped the messages.
func (d *doctor) checkChains(ctx context.Context) {
	chains, err := d.broker.JS.Stream(ctx, broker.StreamChains)
	if d.failed("chains", err) {
		return
	}
	ingest, err := d.broker.JS.Stream(ctx, broker.StreamIngest)
	if d.failed("chains", err) {
		return
	}
	journals, err := d.broker.Subjects(ctx, broker.StreamChains, broker.SubjectJournal("*"))
	waiting, waitingErr := d.broker.Subjects(ctx, broker.StreamIngest, broker.PrefixIngestChain+"*")
	if d.failed("chains", cmp.Or(err, waitingErr)) {
		return
	}
	var gids []string
	for subject := range journals {
		gids = append(gids, strings.TrimSuffix(strings.TrimPrefix(subject, broker.PrefixChain), ".journal"))
	}
	for subject := range waiting {
		gids = append(gids, strings.TrimPrefix(subject, broker.PrefixIngestChain))
	}
	slices.Sort(gids)
	if len(gids) == 0 {
		d.say("chains", Warning, "nothing has been published yet: start an indexer")
	}
	age := func(m *jetstream.RawStreamMsg) time.Duration {
		return max(chains.CachedInfo().TimeStamp.Sub(m.Time), 0).Round(time.Second)
	}
	for _, gid := range slices.Compact(gids) {
		subject := broker.PrefixIngestChain + gid
		oldest, err := ingest.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(subject))
		if err == nil && age(oldest) > waitingRecords {
			d.say(
				gid,
				Warning,
				"%d published messages wait, the oldest for %s: see that a producer runs, and read its log",
				waiting[subject],
				age(oldest),
			)
		} else {
			last, err := chains.GetLastMsgForSubject(ctx, broker.SubjectJournal(gid))
			switch {
			case err != nil:
				d.say(gid, OK, "its first records are waiting for the producer")
			case age(last) > quietChain:
				d.say(gid, Warning, "nothing has come for %s: check its indexer and its node", age(last))
			default:
				d.say(gid, OK, "last advanced %s ago, with %d messages waiting", age(last), waiting[subject])
			}
		}
		d.checkCoverage(ctx, chains, gid)
	}
}

func (d *doctor) checkDatabase(ctx context.Context, noted sqldb.Stamp) {
	if d.NATSURL != "" && d.DatabaseURL == "" && !datadir.Dir(d.DataDir).HasHistory() {
		d.say("database", Warning, "not checked: give the --database-url of the api and the recorder")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 4*timeout)
	defer cancel()
	found, err := sqldb.Inspect(ctx, d.HistoryURL())
	if err != nil {
		d.say("database", Failure, "%v: check --database-url, and that the database is running and whole", err)
		return
	}
	loss := installation.HistoryLoss(noted, found.Stamp, installation.StandbyLag)
	if noted.ID != "" && loss != "" {
		found.Problems = append(found.Problems, layout.Loss(loss).Error())
	}
	for _, problem := range found.Problems {
		d.say("database", Failure, "%s", problem)
	}
	for _, risk := range found.Risks {
		d.say("database", Warning, "%s", risk)
	}
	kind := "SQLite"
	if len(found.Problems) == 0 {
		if found.Server != "" {
			kind = "PostgreSQL " + found.Server
		}
		d.say("database", OK, "%s, with schema %d of %d", kind, found.Schema, found.Latest)
	}
}

func (d *doctor) checkProxy(ctx context.Context) {
	if d.Proxy == nil {
		return
	}
	if err := (egress.Route{Proxy: d.Proxy}).CheckProxy(ctx); err != nil {
		d.say("proxy", Failure, "%v, so nothing is delivered: start the proxy, or correct --egress-proxy", err)
		return
	}
	d.say("proxy", OK, "%s answers", d.Proxy.Host)
}

// checkCoverage warns of a chain's unread gaps.
func (d *doctor) checkCoverage(ctx context.Context, chains jetstream.Stream, gid string) {
	status, err := chainstatus.ReadFrom(ctx, chains, gid)
	if d.failed(gid, err) {
		return
	}
	gaps := chainstatus.FirstUnread(status)
	if len(gaps) > 0 {
		d.say(gid, Warning, "%s", chainstatus.Advise(gid, gaps, time.Now()))
	}
}
