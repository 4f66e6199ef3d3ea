package demo

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/chainbell/chainbell/pkg/webhook"
)

// reply is what a receiver says to a delivery whose signature is good.
type reply struct {
	status int
	body   string
}

var (
	accepted    = reply{http.StatusOK, `{"received":true}`}
	unavailable = reply{http.StatusServiceUnavailable, `{"error":"database is restarting"}`}
)

type answer func(webhook.Notification) reply

// receivers is one loopback server with a path for each endpoint.
type receivers struct {
	url    string
	mux    *http.ServeMux
	server *http.Server
}

func startReceivers() (*receivers, error) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	r := &receivers{"http://" + listener.Addr().String(), mux, &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}}
	// If it stops early, the deliveries fail and the demo says so.
	go func() { _ = r.server.Serve(listener) }()
	return r, nil
}

func (r *receivers) close() { r.server.Close() }

func (r *receivers) channel(path, secret string, answer answer) {
	r.handle(path, func(body []byte, signature string) (reply, error) {
		if err := webhook.Verify(body, signature, secret, time.Now()); err != nil {
			return reply{}, err
		}
		n, err := webhook.ParseNotification(body)
		if err != nil {
			return reply{}, err
		}
		return answer(n), nil
	})
}

func (r *receivers) outbound(path, secret string, answer func(webhook.OutboundEvent) reply) {
	r.handle(path, func(body []byte, signature string) (reply, error) {
		if err := webhook.VerifyOutbound(body, signature, secret); err != nil {
			return reply{}, err
		}
		event, err := webhook.ParseOutbound(body)
		if err != nil {
			return reply{}, err
		}
		return answer(event), nil
	})
}

// handle stands in for webhook.Handler, whose replies have no body for the history to show.
func (r *receivers) handle(path string, receive func(body []byte, signature string) (reply, error)) {
	r.mux.HandleFunc("POST "+path, func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, 8<<20))
		var said reply
		if err == nil {
			said, err = receive(body, req.Header.Get("X-Webhook-Signature"))
		}
		if err != nil {
			said = reply{http.StatusUnauthorized, err.Error()}
		}
		w.WriteHeader(said.status)
		fmt.Fprint(w, said.body)
	})
}
