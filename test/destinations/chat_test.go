package destinations_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/queues"
)

type chatService struct {
	open            func(testing.TB, *link) sink
	throttled, gone harness.Answer
}

// askedWait is longer than the gap between two messages.
const askedWait = 2 * time.Second

var chatServices = map[string]chatService{
	"slack": {
		open: openSlack, gone: answer(http.StatusNotFound, "channel_not_found"),
		throttled: func(w http.ResponseWriter, r *http.Request, got harness.Request) {
			w.Header().Set("Retry-After", "2")
			answer(http.StatusTooManyRequests, "rate_limited")(w, r, got)
		},
	},
	"telegram": {
		open: openTelegram, gone: telegramError(http.StatusBadRequest, "Bad Request: chat not found", ""),
		throttled: telegramError(http.StatusTooManyRequests, "Too Many Requests: retry after 2", `"retry_after":2`),
	},
}

func TestChat(t *testing.T) {
	t.Parallel()
	together(t, chatServices, func(t *testing.T, name string, service chatService) {
		through := newLink(t)
		in := harness.Serve(t, "--telegram-api-url", "http://"+through.address, "--public-url", "https://bell.example/")
		s := service.open(t, through).(*standIn)
		config := s.Config(through.address, queues.Password)
		aBurstIsPaced(t, newTenant(t, in, config+`,"max_attempts":1`), s, service)

		// One channel's end is told of on another.
		s.Create()
		alarms := newTenant(t, in, strings.Replace(config, `"chat_id":42`, `"chat_id":"`+oldGroup+`","thread_id":7`, 1))
		alarms.api.Subscribe(alarms.channel, `{"kind":"event"}`, `"filter":{"event_types":["channel.disabled"]}`)
		doomed := newTenant(t, in, config)
		s.receiver.Answering(func(w http.ResponseWriter, r *http.Request, got harness.Request) {
			if strings.Contains(string(got.Body), doomed.address) {
				service.gone(w, r, got)
				return
			}
			s.accept(w, r, got)
		})
		before := len(s.Messages())
		doomed.await(doomed.deposit(0)[0], "dead")
		doomed.api.Await("/channels/"+doomed.channel.ID, "item.disabled_reason", "gone")
		harness.Eventually(t, "the alarm", func() bool { return len(s.Messages()) > before })
		alarm := s.Messages()[before]
		contains(t, "the alarm", string(alarm.Body), "Channel disabled")
		contains(t, "the alarm", string(alarm.Body), "https://bell.example/p/"+in.ProjectID+"/notifications/")
		if name == "telegram" {
			contains(t, "the chat of a group that has moved", alarm.Key, newGroup+"/7")
		}
	})
}

// aBurstIsPaced has one attempt for each message, so a 429 that used one up would lose it.
func aBurstIsPaced(t *testing.T, n *tenant, s *standIn, service chatService) {
	var requests atomic.Int64
	s.receiver.Answering(func(w http.ResponseWriter, r *http.Request, got harness.Request) {
		if requests.Add(1) == 2 {
			service.throttled(w, r, got)
			return
		}
		s.accept(w, r, got)
	})
	began := time.Now()
	txids := n.deposit(0, 0, 0, 0, 0)
	for _, txid := range txids {
		if attempts := n.await(txid, "delivered").Get("attempts"); len(attempts.Array()) != 1 {
			t.Errorf("it took these attempts: %s", attempts.Raw)
		}
	}
	got := s.receiver.Expect(len(txids) + 1)
	for i, request := range got {
		if early := time.Duration(i)*time.Second - request.At.Sub(began); early > 0 {
			t.Errorf("request %d came %s before its turn", i, early)
		}
	}
	if quiet := got[2].At.Sub(got[1].At); quiet < askedWait {
		t.Errorf("the service asked for %s, and got %s", askedWait, quiet)
	}
}
