package chat

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

var telegramMarkup = markup{
	bold: func(text string) string { return "<b>" + text + "</b>" },
	code: func(text string) string { return "<code>" + text + "</code>" },
	link: func(url, text string) string {
		return `<a href="` + strings.ReplaceAll(url, `"`, "&quot;") + `">` + text + "</a>"
	},
}

type telegramMessage struct {
	ChatID      string `json:"chat_id"`
	ThreadID    int    `json:"message_thread_id,omitzero"`
	Text        string `json:"text"`
	ParseMode   string `json:"parse_mode"`
	LinkPreview struct {
		IsDisabled bool `json:"is_disabled"`
	} `json:"link_preview_options"`
}

type telegramAnswer struct {
	OK          bool   `json:"ok"`
	ErrorCode   int    `json:"error_code"`
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter uint32 `json:"retry_after"`
		// MovedTo is the id that a group got when it became a supergroup.
		MovedTo int64 `json:"migrate_to_chat_id"`
	} `json:"parameters"`
}

// telegramGone are parts of the descriptions of a chat that the bot can't reach again. Telegram has no codes for them.
var telegramGone = []string{
	"chat not found", "thread not found", "bot was kicked", "bot was blocked", "is deactivated", "chat was deleted", "not a member",
}

type telegram struct {
	Config
	sendMessage *url.URL
	// chatID follows a group that has moved.
	chatID   atomic.Pointer[string]
	threadID int
}

// NewTelegram returns a destination for a bot's chat, or says why nothing can be sent to it.
func NewTelegram(cfg Config, settings catalog.Destination) (destination.Destination, error) {
	api, err := cfg.Guard.CheckURL(strings.TrimSuffix(cfg.TelegramURL, "/") + "/")
	if err != nil {
		return nil, fmt.Errorf("the operator's --telegram-api-url %w", err)
	}
	t := &telegram{Config: cfg, sendMessage: api.JoinPath("bot"+settings.BotToken, "sendMessage"), threadID: settings.ThreadID}
	t.chatID.Store(&settings.ChatID)
	return &chat{Config: cfg, deliver: t.deliver}, nil
}

func (t *telegram) deliver(ctx context.Context, n note) (destination.Reply, error) {
	text := telegramMarkup.render(n)
	reply, movedTo, err := t.post(ctx, text)
	if movedTo != 0 {
		t.chatID.Store(new(strconv.FormatInt(movedTo, 10)))
		reply, _, err = t.post(ctx, text)
	}
	return reply, err
}

func (t *telegram) post(ctx context.Context, text string) (_ destination.Reply, movedTo int64, _ error) {
	message := telegramMessage{ChatID: *t.chatID.Load(), ThreadID: t.threadID, Text: text, ParseMode: "HTML"}
	message.LinkPreview.IsDisabled = true
	reply, err := postJSON(ctx, t.Config, t.sendMessage, message)
	if err != nil {
		return reply, 0, err
	}
	var answer telegramAnswer
	isAnswer := json.Unmarshal(reply.Body, &answer) == nil && (answer.OK || answer.Description != "")
	switch {
	case answer.OK && reply.Outcome == destination.Success:
		return reply, 0, nil
	case isAnswer:
		reply.Outcome = destination.HTTPError
		reply.Cause = fmt.Sprintf("Telegram answered %d %s", cmp.Or(answer.ErrorCode, reply.Status), answer.Description)
		reply.RetryAfter = max(reply.RetryAfter, time.Duration(answer.Parameters.RetryAfter)*time.Second)
		reply.IsGone = slices.ContainsFunc(telegramGone, func(part string) bool { return strings.Contains(answer.Description, part) })
		if answer.Description == "Unauthorized" || answer.Description == "Not Found" {
			reply.Cause += ": it doesn't know the bot token"
		}
	case reply.Outcome == destination.Success:
		reply.Outcome, reply.Cause = destination.HTTPError, "the answer is not that of Telegram's Bot API"
	}
	return reply, answer.Parameters.MovedTo, nil
}
