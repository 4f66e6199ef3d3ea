// Package chat sends messages for people to Slack and to Telegram.
package chat

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/post"
	"github.com/chainbell/chainbell/services/internal/egress"
)

// A wait that a service asks for is kept within these.
const leastWait, mostWait = time.Second, time.Hour

// Config is what a chat channel needs beside its own settings.
type Config struct {
	Guard     egress.Guard
	Client    post.Client
	UserAgent string
	// ConsoleURL is where links lead. Without it a message has none.
	ConsoleURL  string
	TelegramURL string
}

// chat is what the services have in common.
type chat struct {
	Config
	// deliver sends a note in the service's own form.
	deliver func(ctx context.Context, n note) (destination.Reply, error)

	mu sync.Mutex
	// throttled is the service's latest request for a wait, which lasts until quietUntil.
	throttled  destination.Reply
	quietUntil time.Time
}

// Send asks nothing of a service that has asked for a wait, since that may lengthen the wait.
func (c *chat) Send(ctx context.Context, m destination.Message) (destination.Reply, error) {
	c.mu.Lock()
	reply := c.throttled
	reply.RetryAfter = time.Until(c.quietUntil)
	c.mu.Unlock()
	if reply.RetryAfter > 0 {
		return reply, nil
	}

	reply, err := c.deliver(ctx, compose(m, c.ConsoleURL))
	if reply.Status == http.StatusTooManyRequests {
		reply.IsThrottled = true
		reply.RetryAfter = min(max(reply.RetryAfter, leastWait), mostWait)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.throttled = reply
		c.quietUntil = time.Now().Add(reply.RetryAfter)
	}
	return reply, err
}

func (c *chat) Close() { c.Client.Close() }

func postJSON[Request any](ctx context.Context, cfg Config, to *url.URL, request Request) (destination.Reply, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return destination.Reply{}, err
	}
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {cfg.UserAgent}}
	return cfg.Client.Post(ctx, to, header, [][]byte{body})
}
