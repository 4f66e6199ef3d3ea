package history

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/auditlog"
	"github.com/chainbell/chainbell/services/internal/history/balances"
	"github.com/chainbell/chainbell/services/internal/history/outbox"
	"github.com/chainbell/chainbell/services/internal/history/parked"
	"github.com/chainbell/chainbell/services/internal/history/payments"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txread"
)

// Store is the history. It is safe for concurrent use, and several processes may share its database.
type Store struct {
	*sqldb.DB
	Audit        *auditlog.Store
	Balances     *balances.Store
	Outbox       *outbox.Store
	Parked       *parked.Store
	Payments     *payments.Store
	Transactions *txread.Store

	// writer is nil while a Write has it, and after one has failed.
	writer atomic.Pointer[writer]

	tenants      Tenants
	signalParked func(channelIDs ...string)
}

// Open opens the history at a URL that sqldb.Open takes, and on the same terms.
func Open(ctx context.Context, url string) (*Store, error) {
	db, err := sqldb.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	s := &Store{
		DB:           db,
		Audit:        auditlog.New(db),
		Balances:     balances.New(db),
		Outbox:       outbox.New(db),
		Parked:       parked.New(db),
		Transactions: txread.New(db),
	}
	s.Payments = payments.New(db, s.revise)
	return s, nil
}

// Tenants is what the history asks of the catalog, for the deposits' webhooks that it makes.
type Tenants interface {
	// RouteOf gives no channel for a subscription that has been deleted.
	RouteOf(subscriptionID string) (channelID string, isEnabled bool)
	IsChange(projectID, address string) bool
	// TrackedAt is the zero time for an address that is not tracked now.
	TrackedAt(projectID, address string) time.Time
}

// Attach gives the store the catalog, and a way to tell the dispatchers of those webhooks. Call it before any write.
func (s *Store) Attach(tenants Tenants, signalParked func(channelIDs ...string)) {
	s.tenants = tenants
	s.signalParked = signalParked
}
