package console

import (
	"net/url"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/model"
)

func (v *visit) channelPath(id string) string { return v.Base() + "/channels/" + url.PathEscape(id) }

func describeDisabled(reason string) string {
	switch reason {
	case "attempts_exhausted":
		return "A notification failed on every one of its attempts."
	case "gone":
		return "The endpoint answered 410 Gone, or its chat no longer exists."
	}
	return "It was switched off by hand."
}

// currentStats is empty for a principal who may not read the history, and while that is down: channels work without it.
func currentStats(v *visit) model.Stats {
	stats, _ := statsOf(v, periods[0])
	return stats
}

func backlogs(stats model.Stats) map[string]model.Backlog {
	found := map[string]model.Backlog{}
	for _, b := range stats.Channels {
		found[b.ChannelID] = b.Backlog
	}
	return found
}

// unsent counts the dead notifications that a replay would send, which failed tests are not.
func unsent(b model.Backlog) int { return b.Dead - b.DeadTests }

func channelsPage(v *visit) error {
	channels, err := list[model.Channel](v, "listChannels", nil)
	if err != nil {
		return err
	}
	return v.renderList("channels", "Channels", struct {
		model.List[model.Channel]
		Backlogs map[string]model.Backlog
	}{channels, backlogs(currentStats(v))})
}

type channelView struct {
	model.Channel
	Path    string
	ETag    string
	Secrets model.WebhookSecrets
	Backlog model.Backlog
	Replay  *model.ReplayProgress
	Logs    model.List[model.Attempt]
	// NoLogs says why the attempts couldn't be read.
	NoLogs string
}

func channelPage(v *visit) (err error) {
	view := channelView{Path: v.channelPath(v.id())}
	view.Channel, err = one[model.Channel](v, "getChannel", v.id())
	if err != nil {
		return err
	}
	view.ETag = v.answered.Get("ETag")
	view.Secrets, err = one[model.WebhookSecrets](v, "getWebhookSecrets", v.id())
	if err != nil {
		return err
	}
	view.Logs, err = list[model.Attempt](v, "listChannelLogs", nil, v.id())
	if err != nil {
		view.NoLogs = v.explain(err).Detail
	}
	stats := currentStats(v)
	view.Backlog = backlogs(stats)[view.ID]
	view.Replay = replayOf(stats, view.ID)
	return v.render("channel", channelName(view.Channel), view)
}

// onChannel runs an operation that takes no input.
func onChannel(operation, done string) func(*visit) error {
	return func(v *visit) error {
		if err := v.do(operation, nil, v.id()); err != nil {
			return err
		}
		return v.redirect(v.channelPath(v.id()), done)
	}
}

func testChannel(v *visit) error {
	queued, err := call[model.QueuedNotification](v, "testChannel", model.TestInput{Family: v.Text("family")}, v.id())
	if err != nil {
		return err
	}
	if !v.May("getNotification") {
		return v.redirect(v.channelPath(v.id()), "A test is on its way. Reload to see its attempt below.")
	}
	return v.watch(queued.NotificationID, 0)
}

func rotateSecret(v *visit) error {
	rotated, err := call[model.RotatedSecret](v, "rotateWebhookSecret", nil, v.id())
	if err != nil {
		return err
	}
	return revealSecret(
		v,
		"Secret rotated",
		"The previous secret signs beside it for 24 hours, so your receiver can change over at any time before then.",
		v.id(),
		rotated.NewSecret,
	)
}

func revealSecret(v *visit, title, advice, channelID string, made model.NewSecret) error {
	secrets := []form.Option{{Label: "Signing secret", Value: made.WebhookSecret}}
	if made.StandardSecret != "" {
		secrets = append(secrets, form.Option{Label: "The same secret, for Standard Webhooks libraries", Value: made.StandardSecret})
	}
	return v.render("secret", title, revealed{advice, secrets, v.channelPath(channelID)})
}
