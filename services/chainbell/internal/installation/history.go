package installation

import (
	"fmt"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

const (
	// StandbyLag is how much of the history a failover may lose without stopping Chainbell.
	StandbyLag = time.Minute
	// StampKey is the witness's note of the history's stamp.
	StampKey = "history"
)

// HistoryLoss compares the history's stamp with the broker's copy.
func HistoryLoss(noted, found sqldb.Stamp, allowed time.Duration) string {
	behind := noted.At.Sub(found.At)
	switch {
	case found.ID == "" && noted.At.IsZero():
		return ""
	case found.ID == "":
		return "the history is empty, and was in use at " + noted.At.UTC().Format(time.RFC3339) + ": check --database-url"
	case found.ID != noted.ID:
		return "the history was used with another broker, or this broker has lost everything: check --nats-url and --database-url"
	case behind > allowed:
		return fmt.Sprintf("the history has lost its last %s", behind.Round(time.Millisecond))
	}
	return ""
}
