package sqldb

import "context"

// A Lock keeps other writers from a share of the rows. So what its holder reads stays true until it commits, which
// keeps the counts exact. Locks are taken in rising order, so writers can't deadlock.
type Lock int

// Projects fall into stripes, with a lock for the notifications, transactions and feeds of each.
const (
	stripes     = 8
	ProjectLock = Lock(0)
	PartsLock   = ProjectLock + stripes
	ParkedLock  = PartsLock + 1
)

// ProjectLocks has the locks of all the projects.
var ProjectLocks = locksFrom(ProjectLock, PartsLock)

// EveryLock has the locks of all the projects, the parts and the parked table.
var EveryLock = locksFrom(ProjectLock, ParkedLock+1)

// Stripe is a project's lock.
func Stripe(projectID string) Lock { return ProjectLock + Lock(uint64(Key(projectID))%stripes) }

func locksFrom(first, stop Lock) (locks []Lock) {
	for l := first; l < stop; l++ {
		locks = append(locks, l)
	}
	return locks
}

// stampLock comes before the locks of the rows.
const stampLock = Lock(-1)

// AuditLock keeps the audit log's writers from waiting for anyone else's rows.
const AuditLock = ParkedLock + 1

// OutboxLock keeps the removal of published events from waiting for any project's rows.
const OutboxLock = AuditLock + 1

// BalancesLock covers all the tables of balances. The recorder's writes never take it, so they never wait for it.
const BalancesLock = Lock(32)

// Queue makes this process's callers go on to a lock one at a time. However many wait, they then take one connection
// between them, and one place in the lock's line.
func (d *DB) Queue(ctx context.Context, lock Lock) (leave func(), err error) {
	found, _ := d.queues.LoadOrStore(lock, make(chan struct{}, 1))
	queue := found.(chan struct{})
	select {
	case queue <- struct{}{}:
		return func() { <-queue }, nil
	case <-ctx.Done():
		return nil, unavailable(ctx, ctx.Err())
	}
}
