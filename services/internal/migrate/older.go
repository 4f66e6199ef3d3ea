package migrate

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/cluster"
	"github.com/chainbell/chainbell/services/internal/process"
)

const (
	// lookEvery is how often a process that waits for others looks again.
	lookEvery = 250 * time.Millisecond
	// connectionsSubject asks every server for the connections of the asker's own account.
	connectionsSubject = "$SYS.REQ.ACCOUNT.PING.CONNZ"
)

// awaitOlder returns once no process of an older format is running.
func awaitOlder(ctx context.Context, cfg Config, b *broker.Broker, isUpgrade bool) error {
	if cfg.IsAlone {
		return nil
	}
	var said string
	for {
		var older []string
		err := b.Retry(ctx, "look for older replicas", func() (err error) {
			older, err = findOlder(ctx, b, isUpgrade)
			return err
		})
		if err != nil || len(older) == 0 {
			return err
		}
		reason := fmt.Errorf("waiting to run format %d until these have stopped: %s", broker.Format, strings.Join(older, ", "))
		if reason.Error() != said {
			said = reason.Error()
			cfg.say(reason)
		}
		if !broker.Sleep(ctx, lookEvery) {
			return fmt.Errorf("%w (%w)", reason, ctx.Err())
		}
	}
}

// findOlder asks for connections first: they have addresses, and include a process that is starting or paused. An
// account may forbid that question, and mirrors tell without it.
func findOlder(ctx context.Context, b *broker.Broker, isUpgrade bool) ([]string, error) {
	if isUpgrade {
		connections, err := olderConnections(ctx, b)
		if err != nil || len(connections) > 0 {
			return connections, err
		}
	}
	processes, err := process.List(ctx, b)
	return olderAmong(processes), err
}

func olderAmong(processes []broker.Process) (older []string) {
	for _, p := range processes {
		if p.Format < broker.Format {
			older = append(older, p.String())
		}
	}
	return older
}

// connectionName matches Chainbell's connections. Those of format 1 have no role and no number.
var connectionName = regexp.MustCompile(`^chainbell(?: (\S+) \(format (\d+)\))?$`)

// olderConnections describes the connections of older formats, sorted.
func olderConnections(ctx context.Context, b *broker.Broker) ([]string, error) {
	type connections struct {
		Connections []struct {
			Name, IP string
			Port     int
		}
	}
	answers, err := cluster.AskServers[connections](ctx, b, connectionsSubject)
	var older []string
	for _, answer := range answers {
		for _, c := range answer.Data.Connections {
			name := connectionName.FindStringSubmatch(c.Name)
			if name == nil {
				continue
			}
			format, _ := strconv.Atoi(name[2])
			format = max(format, 1)
			if format < broker.Format {
				where := net.JoinHostPort(c.IP, strconv.Itoa(c.Port))
				older = append(older, strings.TrimSuffix(fmt.Sprintf("a process of format %d at %s (%s)", format, where, name[1]), " ()"))
			}
		}
	}
	slices.Sort(older)
	return older, err
}
