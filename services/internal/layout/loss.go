package layout

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// Remedy ends every refusal of damaged or missing data.
const Remedy = "restore a backup, or start once with --accept-data-loss to go on without what is lost"

// Loss is the refusal to go on after the findings.
func Loss(findings ...string) error {
	const most = 8
	if len(findings) > most {
		findings = append(findings[:most:most], fmt.Sprintf("and %d more", len(findings)-most))
	}
	return broker.Permanent(fmt.Errorf("stored data is damaged or missing (%s): %s", strings.Join(findings, "; "), Remedy))
}

// Confirm has a cluster give bad news three times, since a server that is losing its lead or catching up may still
// answer, with an old state.
func Confirm(ctx context.Context, b *broker.Broker, isBad func() bool) {
	for tries := 1; isBad() && tries < 3 && b.Conn.ConnectedClusterName() != ""; tries++ {
		broker.Sleep(ctx, 3*time.Second)
	}
}
