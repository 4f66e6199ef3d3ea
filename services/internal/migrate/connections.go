package migrate

import (
	"context"
	"net"
	"slices"
	"strconv"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	// connectionsSubject asks every server for the connections of the asker's own account.
	connectionsSubject = "$SYS.REQ.ACCOUNT.PING.CONNZ"
	// formatOneName is the name of every connection of format 1. Later formats add their role and number.
	formatOneName = "chainbell"
)

// formatOneConnections describes the connections of format 1, sorted.
func formatOneConnections(ctx context.Context, b *broker.Broker) ([]string, error) {
	type connections struct {
		Connections []struct {
			Name, IP string
			Port     int
		}
	}
	answers, err := broker.AskServers[connections](ctx, b, connectionsSubject)
	var found []string
	for _, answer := range answers {
		for _, c := range answer.Data.Connections {
			if c.Name == formatOneName {
				found = append(found, "a process of format 1 at "+net.JoinHostPort(c.IP, strconv.Itoa(c.Port)))
			}
		}
	}
	slices.Sort(found)
	return found, err
}
