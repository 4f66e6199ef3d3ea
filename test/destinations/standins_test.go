package destinations_test

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/queues"
)

// The stand-ins answer as Slack's and Telegram's documentation says that the services do.

type inbox struct {
	mu       sync.Mutex
	messages []queues.Message
}

func (b *inbox) add(m queues.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.messages = append(b.messages, m)
}

func (b *inbox) Messages() []queues.Message {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.messages)
}

// standIn keeps the text of each message that it takes, and the chat as its key.
type standIn struct {
	inbox
	receiver *harness.Receiver
	config   func(address, password string) string
	// accept is the service's answer while nothing is wrong.
	accept harness.Answer
}

func (s *standIn) Create()                                { s.receiver.Answering(s.accept) }
func (s *standIn) Config(address, password string) string { return s.config(address, password) }

func (s *standIn) start(t testing.TB, through *link, refusal harness.Answer) *standIn {
	s.receiver = harness.NewReceiver(t).Answering(refusal)
	through.leadTo(strings.TrimPrefix(s.receiver.URL, "http://"))
	return s
}

func answer(status int, body string) harness.Answer {
	return func(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func openSlack(t testing.TB, through *link) sink {
	const path = "/services/T0/B0/"
	s := &standIn{config: func(address, password string) string {
		return `"kind":"slack","url":"http://` + address + path + password + `"`
	}}
	s.accept = func(w http.ResponseWriter, r *http.Request, got harness.Request) {
		section, reply := got.Get("blocks.0.text.text").Str, answer(http.StatusOK, "ok")
		switch {
		case r.URL.Path != path+queues.Password:
			reply = answer(http.StatusForbidden, "invalid_token")
		case got.Get("text").Str == "":
			reply = answer(http.StatusBadRequest, "no_text")
		case section == "" || utf8.RuneCountInString(section) > 3000:
			reply = answer(http.StatusBadRequest, "invalid_blocks")
		default:
			if !got.Get("blocks.0.text.verbatim").Bool() || strings.Contains(string(got.Body), "<!") {
				t.Errorf("Slack would find links or mentions in %s", got.Body)
			}
			s.add(queues.Message{Body: []byte(section), Timestamp: got.At})
		}
		reply(w, r, got)
	}
	return s.start(t, through, answer(http.StatusForbidden, "action_prohibited"))
}

func telegramError(code int, description, parameters string) harness.Answer {
	return answer(code, fmt.Sprintf(`{"ok":false,"error_code":%d,"description":%q,"parameters":{%s}}`, code, description, parameters))
}

// These two are a group's id before and after it became a supergroup.
const oldGroup, newGroup = "-77", "-1000000000077"

func openTelegram(t testing.TB, through *link) sink {
	s := &standIn{config: func(_, password string) string {
		return `"kind":"telegram","bot_token":"12345:` + password + `","chat_id":42`
	}}
	s.accept = func(w http.ResponseWriter, r *http.Request, got harness.Request) {
		text, chat := got.Get("text").Str, got.Get("chat_id").String()
		shown, err := withoutTags(text)
		reply := answer(http.StatusOK, `{"ok":true,"result":{"message_id":1}}`)
		switch {
		case r.URL.Path != "/bot12345:"+queues.Password+"/sendMessage":
			reply = telegramError(http.StatusUnauthorized, "Unauthorized", "")
		case chat == oldGroup:
			reply = telegramError(http.StatusBadRequest, "Bad Request: group chat was upgraded to a supergroup chat", `"migrate_to_chat_id":`+newGroup)
		case err != nil || got.Get("parse_mode").Str != "HTML":
			reply = telegramError(http.StatusBadRequest, "Bad Request: can't parse entities", "")
		case len(utf16.Encode([]rune(shown))) > 4096:
			reply = telegramError(http.StatusBadRequest, "Bad Request: message is too long", "")
		default:
			s.add(queues.Message{Body: []byte(text), Key: chat + "/" + got.Get("message_thread_id").String(), Timestamp: got.At})
		}
		reply(w, r, got)
	}
	return s.start(t, through, telegramError(http.StatusBadRequest, "Bad Request: not enough rights to send text messages to the chat", ""))
}

// withoutTags fails where a tag is not closed, or a < or & is not escaped.
func withoutTags(html string) (string, error) {
	decoder := xml.NewDecoder(strings.NewReader("<message>" + html + "</message>"))
	var text strings.Builder
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return text.String(), nil
		}
		if err != nil {
			return "", err
		}
		if chars, ok := token.(xml.CharData); ok {
			text.Write(chars)
		}
	}
}
