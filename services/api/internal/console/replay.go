package console

import (
	"net/url"

	"github.com/chainbell/chainbell/services/api/internal/model"
)

func replayPage(v *visit) error {
	channel, err := one[model.Channel](v, "getChannel", v.id())
	if err != nil {
		return err
	}
	v.fill(url.Values{"status": {"dead"}})
	return v.render("replay", "Replay notifications", channel)
}

func replayChannel(v *visit) error {
	in := model.ReplayInput{Status: v.text("status")}
	in.Since, in.Until = v.period()
	if err := v.faults.Err(); err != nil {
		return err
	}
	queued, err := call[model.Accepted](v, "replayChannel", in, v.id())
	if err != nil {
		return err
	}
	return v.redirect(v.channelPath(v.id()), "Queued "+plural(queued.Accepted, "notification")+" to be sent again.")
}
