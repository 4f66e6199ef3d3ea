package console

import (
	"net/url"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/model"
)

// replayView is the form for a channel or, where the path names none, for the outbound endpoint.
type replayView struct {
	Name, Path string
	IsOutbound bool
	UnderWay   *model.ReplayProgress
}

// replayOf returns the replay under way on a channel, or with no id on the outbound endpoint.
func replayOf(stats model.Stats, channelID string) *model.ReplayProgress {
	for _, r := range stats.Replays {
		if r.ChannelID == channelID || channelID == "" && r.IsOutbound {
			return &r
		}
	}
	return nil
}

func replayPage(v *visit) error {
	view := replayView{"Outbound", v.Base() + "/outbound", true, replayOf(currentStats(v), v.id())}
	if v.id() != "" {
		channel, err := one[model.Channel](v, "getChannel", v.id())
		if err != nil {
			return err
		}
		view.Name = channelName(channel)
		view.Path = v.channelPath(channel.ID)
		view.IsOutbound = false
	}
	v.Fill(url.Values{"status": {"dead"}})
	return v.render("replay", "Replay notifications", view)
}

func replay(v *visit) error {
	since, until := v.Period()
	if err := v.Faults.Err(); err != nil {
		return err
	}
	operation := "replayChannel"
	in := any(model.ReplayInput{Status: v.Text("status"), Since: since, Until: until})
	back := v.channelPath(v.id())
	if v.id() == "" {
		operation = "replayDeliveries"
		in = model.DeliveryReplayInput{Since: since, Until: until}
		back = v.Base() + "/outbound"
	}
	// What the first has not reached is still dead, so a second would send it twice.
	if v.Text("again") == "" && replayOf(currentStats(v), v.id()) != nil {
		return v.redirect(back, "A replay is under way, so no other was started.")
	}
	queued, err := call[model.Accepted](v, operation, in, v.id())
	if err != nil {
		return err
	}
	if len(queued.Warnings) > 0 {
		_, warning, _ := strings.Cut(queued.Warnings[0], ": ")
		return v.redirect(back, form.Sentence(warning))
	}
	return v.redirect(back, "Queued "+format.Plural(queued.Accepted, "notification")+" to be sent again.")
}
