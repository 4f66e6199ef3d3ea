package console

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/console/chart"
	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/model"
)

// period is a stretch of time that the overview can show.
type period struct {
	Name, Label  string
	length, step time.Duration
	timeLayout   string
}

const day = 24 * time.Hour

var periods = []period{
	{"15m", "15 min", 15 * time.Minute, time.Minute, "15:04"},
	{"1h", "1 hour", time.Hour, 2 * time.Minute, "15:04"},
	{"24h", "24 hours", day, time.Hour, "15:04"},
	{"7d", "7 days", 7 * day, 6 * time.Hour, "2 Jan"},
	{"30d", "30 days", 30 * day, day, "2 Jan"},
}

const usualPeriod = 2

type overview struct {
	model.Stats
	Period   period
	Periods  []period
	Charts   []chart.Chart
	Concerns []concern
	Steps    []step
	Chains   []chainStatus
}

// concern is a destination that needs attention.
type concern struct {
	Name, Path, Status, Reason string
	Backlog                    model.Backlog
}

// step is part of setting a project up.
type step struct {
	Title, Text, Path string
	Done              bool
}

func overviewPage(v *visit) (err error) {
	o := overview{Periods: periods}
	o.Period, o.Stats, err = choosePeriod(v)
	if err != nil {
		return err
	}
	channels, err := all[model.Channel](v, "listChannels")
	if err != nil {
		return err
	}
	o.Chains, err = chainStatuses(v, o.Tips)
	if err != nil {
		return err
	}
	// A project that is sending needs no telling how, even if it uses only the outbound endpoint.
	if sum(o.Buckets).Succeeded == 0 || len(channels) > 0 {
		o.Steps, err = nextSteps(v, len(channels) > 0, len(o.Tips) > 0)
		if err != nil {
			return err
		}
	}
	// Each tile leads to a list, which leaves out outbound events for whoever may not read them.
	for _, b := range o.Channels {
		if b.IsOutbound && !v.May("listDeliveries") {
			o.Backlog.Pending, o.Backlog.Failed, o.Backlog.Dead = o.Backlog.Pending-b.Pending, o.Backlog.Failed-b.Failed, o.Backlog.Dead-b.Dead
		}
	}
	o.Charts = charts(o.Buckets, o.Period)
	o.Concerns = concerns(v, channels, o.Channels)
	return v.render("overview", "Overview", o)
}

// choosePeriod takes the one asked for. Otherwise it is a day, or a shorter one that holds all the day's attempts.
func choosePeriod(v *visit) (period, model.Stats, error) {
	i := slices.IndexFunc(periods, func(p period) bool { return p.Name == v.Query("period") })
	if i >= 0 {
		stats, err := statsOf(v, periods[i])
		return periods[i], stats, err
	}
	attempts := func(s model.Stats) int {
		total := sum(s.Buckets)
		return total.Succeeded + total.Failed
	}
	chosen := usualPeriod
	stats, err := statsOf(v, periods[chosen])
	for ; err == nil && chosen > 0 && attempts(stats) > 0; chosen-- {
		var closer model.Stats
		closer, err = statsOf(v, periods[chosen-1])
		if attempts(closer) < attempts(stats) {
			break
		}
		stats = closer
	}
	return periods[chosen], stats, err
}

// statsOf covers the whole period. Its steps start on the clock's own hours and days, so that each bar is what its label
// says: the first may reach further back, and the last is under way.
func statsOf(v *visit, p period) (model.Stats, error) {
	thisMinute := v.cfg.Now().UTC().Truncate(time.Minute)
	answer, err := call[model.One[model.Stats]](v, "getStats", url.Values{
		"since": {thisMinute.Add(-p.length).Truncate(p.step).Format(time.RFC3339)},
		"until": {thisMinute.Add(time.Minute).Format(time.RFC3339)},
		"step":  {strconv.Itoa(int(p.step.Seconds()))},
	})
	return answer.Item, err
}

// sum adds the buckets up. It leaves out the attempts' duration, which no chart shows.
func sum(buckets []model.StatsBucket) (total model.StatsBucket) {
	var latency float64
	for _, b := range buckets {
		total.Succeeded, total.Failed = total.Succeeded+b.Succeeded, total.Failed+b.Failed
		total.Delivered += b.Delivered
		latency += b.MeanLatencyMs * float64(b.Delivered)
	}
	total.MeanLatencyMs = latency / float64(max(total.Delivered, 1))
	return total
}

func charts(buckets []model.StatsBucket, p period) []chart.Chart {
	total := sum(buckets)
	meanLatency := "–"
	if total.Delivered > 0 {
		meanLatency = format.Duration(total.MeanLatencyMs)
	}
	// A resend of what was delivered already succeeds, but has no time to delivery.
	latency := chart.Series{
		Value:  func(b model.StatsBucket) (float64, bool) { return b.MeanLatencyMs, b.Delivered > 0 },
		Format: format.Duration,
	}
	return []chart.Chart{
		chart.Chart{Title: "Deliveries", Summary: format.Grouped(strconv.Itoa(total.Succeeded)), Tone: "good"}.
			Of(chart.Counts(func(b model.StatsBucket) int { return b.Succeeded }), buckets, p.timeLayout),
		chart.Chart{Title: "Failed attempts", Summary: format.Grouped(strconv.Itoa(total.Failed)), Tone: "bad"}.
			Of(chart.Counts(func(b model.StatsBucket) int { return b.Failed }), buckets, p.timeLayout),
		chart.Chart{Title: "Mean time to delivery", Summary: meanLatency, Tone: "plain", IsLine: true}.
			Of(latency, buckets, p.timeLayout),
	}
}

// concerns lists the disabled channels, and then whatever else has failures.
func concerns(v *visit, channels []model.Channel, backlogs []model.ChannelBacklog) (found []concern) {
	name := namesOf(channels)
	backlogOf := map[string]model.Backlog{}
	for _, b := range backlogs {
		backlogOf[b.ChannelID] = b.Backlog
	}
	for _, c := range channels {
		if c.DisabledReason != nil {
			found = append(found, concern{name.Of(c.ID), v.channelPath(c.ID), "disabled", describeDisabled(*c.DisabledReason), backlogOf[c.ID]})
			delete(backlogOf, c.ID)
		}
	}
	for _, b := range backlogs {
		c := concern{Name: name.Of(b.ChannelID), Path: v.channelPath(b.ChannelID), Backlog: backlogOf[b.ChannelID]}
		switch {
		case v.cfg.Catalog.Channels.Get(b.ChannelID).Gone():
			continue
		case b.IsOutbound && v.May("getOutbound"):
			c.Name = "Outbound endpoint"
			c.Path = v.Base() + "/outbound"
		case b.IsOutbound:
			continue
		case !v.May("getChannel"):
			c.Path = v.Base() + "/notifications?channel_id=" + b.ChannelID
		}
		switch {
		case c.Backlog.Held > 0:
			c.Status, c.Reason = "disabled", "Its notifications are held until it is enabled."
		case unsent(c.Backlog) > 0:
			c.Status, c.Reason = "failing", "Some notifications ran out of attempts, and wait to be sent again."
		case c.Backlog.Failed > 0:
			c.Status, c.Reason = "retrying", "Attempts have failed, and retries are scheduled."
		default:
			continue
		}
		found = append(found, c)
	}
	return found
}

// nextSteps is empty once they are all done, and for a principal who can't tell.
func nextSteps(v *visit, hasChannel, hasChain bool) ([]step, error) {
	if !v.May("listChannels") || !v.May("listAddresses") || !v.May("listSubscriptions") {
		return nil, nil
	}
	first := url.Values{"limit": {"1"}}
	tracked, trackedErr := call[model.List[model.Address]](v, "listAddresses", first)
	subscribed, err := call[model.List[model.Subscription]](v, "listSubscriptions", first)
	err = cmp.Or(trackedErr, err)
	if err != nil {
		return nil, err
	}
	pathIf := func(operation, path string) string {
		if !v.May(operation) {
			return ""
		}
		return v.Base() + path
	}
	steps := []step{
		{
			"Create a channel",
			"The URL that receives your signed webhooks. You can send it a test at once.",
			pathIf("createChannel", "/channels/new"),
			hasChannel,
		},
		{"Track an address", "Add one, or import a spreadsheet of them.", pathIf("createAddress", "/addresses"), len(tracked.Items) > 0},
		{
			"Add a subscription",
			"Choose which transactions go to the channel, and when.",
			pathIf("createSubscription", "/subscriptions/new"),
			len(subscribed.Items) > 0,
		},
	}
	// A platform's customer can do nothing about the indexers.
	if !v.IsPortal() {
		steps = append(steps, step{"Connect a chain", "Nothing arrives until an indexer publishes a chain's blocks.", "#chains", hasChain})
	}
	if !slices.ContainsFunc(steps, func(s step) bool { return !s.Done }) {
		return nil, nil
	}
	return steps, nil
}
