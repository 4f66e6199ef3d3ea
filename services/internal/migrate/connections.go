package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// connectionsSubject asks every server for the connections of the asker's own account.
	connectionsSubject = "$SYS.REQ.ACCOUNT.PING.CONNZ"
	// answersEnd is the silence after which every server is taken to have answered. Their number isn't known.
	answersEnd = 300 * time.Millisecond
	// formatOneName is the name of every connection of format 1. Later formats add their role and number.
	formatOneName = "chainbell"
)

// formatOneConnections describes the connections of format 1, sorted.
func formatOneConnections(ctx context.Context, conn *nats.Conn) ([]string, error) {
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := conn.PublishRequest(connectionsSubject, answers.Subject, nil); err != nil {
		return nil, err
	}
	var found []string
	for ctx.Err() == nil {
		msg, err := answers.NextMsg(answersEnd)
		if errors.Is(err, nats.ErrTimeout) || errors.Is(err, nats.ErrNoResponders) {
			slices.Sort(found)
			return found, nil
		}
		if err != nil {
			return nil, err
		}
		var answer struct {
			Data struct {
				Connections []struct {
					Name, IP string
					Port     int
				}
			}
		}
		if err := json.Unmarshal(msg.Data, &answer); err != nil {
			return nil, err
		}
		for _, c := range answer.Data.Connections {
			if c.Name == formatOneName {
				found = append(found, "a process of format 1 at "+net.JoinHostPort(c.IP, strconv.Itoa(c.Port)))
			}
		}
	}
	return nil, ctx.Err()
}
