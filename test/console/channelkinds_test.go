package console_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

func TestAChatAndAQueueShowTheirOwnErrors(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	telegram := harness.NewReceiver(t).Answering(func(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"ok":false,"error_code":400,"description":"Bad Request: chat not found"}`)
	})
	in := harness.Serve(t, "--telegram-api-url", telegram.URL)
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)
	form := in.URL + "/p/" + in.ProjectID + "/channels/new"

	b.open(form)
	b.follow("Telegram")
	b.fill("Bot token", "123:t0ps3cret")
	b.fill("Chat", "our group")
	b.follow("Create channel")
	b.see("Must be a number, such as")
	b.fill("Chat", "-100")
	b.follow("Create channel")
	b.see("telegram:-100", "Messages for people")
	b.miss("t0ps3cret", "Signing")
	b.follow("Send a test")
	b.see("Telegram answered 400 Bad Request: chat not found")

	b.open(form)
	b.follow("Kafka")
	b.inspect("channel-form-kafka")
	b.fill("Brokers", harness.FreeAddr(t))
	b.fill("Topic", "deposits")
	b.follow("Create channel")
	b.see("Signing secret")
	b.open(in.URL + "/p/" + in.ProjectID + "/channels/" + in.API().Must(200, "GET", "/channels", "").Get("items.0.id").Str)
	b.follow("Send a test")
	b.see("Not acknowledged", "Connection refused")
}
