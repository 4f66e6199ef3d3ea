package broker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
)

// A run is first attempts that are published together, for one answer. The embedded server has two ways to take one.
// If either fails, as it does at a duplicate, the messages are published singly: none can be stored twice.
type runs struct {
	// least is the shortest run that saves anything, and 0 where there are no runs.
	least int
	// mark makes a message the run's nth, counted from 1.
	mark func(msg *nats.Msg, run string, n int, isLast bool)
}

// longestRun is the server's limit for an atomic batch.
const longestRun = 1000

var (
	// fastRuns save an answer for each message. The reply's subject is the protocol: the run, how many messages may go
	// unanswered, what a gap does, the message's place, and whether it starts, continues or ends the run.
	fastRuns = runs{least: 4, mark: func(msg *nats.Msg, run string, n int, isLast bool) {
		operation := ".1.$FI"
		if isLast {
			operation = ".2.$FI"
		} else if n == 1 {
			operation = ".0.$FI"
		}
		msg.Reply = nats.InboxPrefix + run + ".500.fail." + strconv.Itoa(n) + operation
	}}

	// atomicRuns also save a sync for each message, where every write has one. They are staged in files of their own.
	atomicRuns = runs{least: 16, mark: func(msg *nats.Msg, run string, n int, isLast bool) {
		msg.Header["Nats-Batch-Id"], msg.Header["Nats-Batch-Sequence"] = []string{run}, []string{strconv.Itoa(n)}
		if isLast {
			msg.Header["Nats-Batch-Commit"], msg.Reply = []string{"1"}, nats.InboxPrefix+run+".end"
		}
	}}
)

// publishRuns stores what it can of the messages' start as runs, and returns the rest.
func (b *Broker) publishRuns(ctx context.Context, messages []Message) []Message {
	for least := b.cfg.runs.least; least > 0 && len(messages) >= least; {
		run := messages[:min(len(messages), longestRun)]
		if end := slices.IndexFunc(run, func(m Message) bool { return !m.Once || !strings.HasPrefix(m.Subject, PrefixNotification) }); end >= 0 {
			run = run[:end]
		}
		if len(run) < least {
			break
		}
		stored := b.publishRun(ctx, run)
		if messages = messages[stored:]; stored == 0 {
			break
		}
	}
	return messages
}

// publishRun sends as many messages as the window takes, and returns their number if all are stored, or else 0.
func (b *Broker) publishRun(ctx context.Context, messages []Message) (sent int) {
	// There is room for an answer to each message. SubscribeSync would allocate room for 65,536.
	run, answers := rand.Text(), make(chan *nats.Msg, len(messages)+2)
	sub, err := b.Conn.ChanSubscribe(nats.InboxPrefix+run+".>", answers)
	if err != nil {
		return 0
	}
	defer func() { _ = sub.Unsubscribe() }() // It ends with the connection too.
	// The connection copies each message, so they can share their room.
	room := make([]byte, 0, 4<<10)
	for size, isLast := 0, false; !isLast; {
		msg, err := messages[sent].encode(room)
		if err != nil {
			return 0
		}
		sent, size = sent+1, size+len(msg.Data)
		isLast = sent == len(messages) || size >= windowBytes
		if b.cfg.runs.mark(msg, run, sent, isLast); b.Conn.PublishMsg(msg) != nil {
			return 0
		}
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for {
		var answer struct {
			Type, Stream string
			Seq          uint64
			Count        int
			Error        *struct{}
		}
		var msg *nats.Msg
		select {
		case msg = <-answers:
		case <-ctx.Done():
		}
		switch {
		case msg == nil || json.Unmarshal(msg.Data, &answer) != nil:
			return 0
		case answer.Type == "ack": // It only tells of progress.
		case answer.Error != nil || answer.Count != sent:
			return 0
		default:
			b.cfg.Acknowledged(answer.Stream, answer.Seq)
			return sent
		}
	}
}
