package chat

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

var slackMarkup = markup{
	bold: func(text string) string { return "*" + text + "*" },
	// Slack has no way to escape a backtick.
	code: func(text string) string { return "`" + strings.ReplaceAll(text, "`", "'") + "`" },
	link: func(url, text string) string { return "<" + url + "|" + text + ">" },
}

// slackMessage has its text twice: a phone's notification shows Text, and the channel shows Blocks.
type slackMessage struct {
	Text   string       `json:"text"`
	Blocks []slackBlock `json:"blocks"`
	// These three, and Verbatim, keep Slack from finding links and names by itself.
	Parse       string `json:"parse"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Verbatim bool   `json:"verbatim"`
}

var (
	// slackCode is the form of the reply to a request that Slack refuses.
	slackCode = regexp.MustCompile(`^[a-z_]{1,64}$`)
	// slackGone are the codes for a channel, a webhook or a workspace that is no more.
	slackGone = []string{"channel_not_found", "channel_is_archived", "no_service", "no_active_hooks", "no_team", "team_disabled"}
)

// NewSlack returns a destination for an incoming webhook, or says why nothing can be sent to it.
func NewSlack(cfg Config, settings catalog.Destination) (destination.Destination, error) {
	to, err := cfg.Guard.CheckURL(settings.URL)
	if err != nil {
		return nil, fmt.Errorf("the URL %w", err)
	}
	return &chat{Config: cfg, deliver: func(ctx context.Context, n note) (destination.Reply, error) {
		text := slackMarkup.render(n)
		section := slackBlock{Type: "section", Text: slackText{Type: "mrkdwn", Text: text, Verbatim: true}}
		reply, err := postJSON(ctx, cfg, to, slackMessage{Text: text, Blocks: []slackBlock{section}, Parse: "none"})
		code := strings.TrimSpace(string(reply.Body))
		if reply.Status >= http.StatusBadRequest && slackCode.MatchString(code) {
			reply.Cause = fmt.Sprintf("Slack answered %d %s", reply.Status, code)
			reply.IsGone = reply.IsGone || slices.Contains(slackGone, code)
		}
		return reply, err
	}}, nil
}
