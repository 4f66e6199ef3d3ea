package catalog

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
	"github.com/chainbell/chainbell/services/internal/xpub"
)

// handOutTimeout bounds the work for one group of callers, none of which may cancel it for the others.
const handOutTimeout = 15 * time.Second

// ErrOnlyChange is an extended key that has no addresses to hand out.
var ErrOnlyChange = errors.New("the extended key has only change addresses")

// Handout says how far a project has handed an account's addresses out. It outlives the extended key, and is found by
// the account's first address, so it holds when the key comes back, even as a descriptor.
type Handout struct {
	ID        string `json:"id"`
	ProjectID string `json:"project_id"`
	NextIndex int    `json:"next_index"`
}

func handoutID(projectID, firstAddress string) string { return projectID + "-" + firstAddress }

// NextIndex is the lowest index under 0/ that is above all that were used or handed out.
func (x *Xpub) NextIndex() int { return max(x.Windows[xpub.Receive]-x.GapLimit, 0) }

// handouts gathers a process's callers, so that those who wait together share their writes.
type handouts struct {
	mu sync.Mutex
	// waiting is by extended key.
	waiting map[string][]*addressRequest
	// locks are held by the callers that are serving a group.
	locks [64]chan struct{}
}

func newHandouts() *handouts {
	h := &handouts{waiting: map[string][]*addressRequest{}}
	for i := range h.locks {
		h.locks[i] = make(chan struct{}, 1)
	}
	return h
}

type addressRequest struct {
	label string
	// done is closed once there is an address or an error.
	done    chan struct{}
	address addressindex.Address
	err     error
}

func (h *handouts) add(xpubID string, request *addressRequest) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waiting[xpubID] = append(h.waiting[xpubID], request)
}

func (h *handouts) withdraw(xpubID string, request *addressRequest) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waiting[xpubID] = slices.DeleteFunc(h.waiting[xpubID], func(r *addressRequest) bool { return r == request })
	if len(h.waiting[xpubID]) == 0 {
		delete(h.waiting, xpubID)
	}
}

func (h *handouts) take(xpubID string) []*addressRequest {
	h.mu.Lock()
	defer h.mu.Unlock()
	requests := h.waiting[xpubID]
	delete(h.waiting, xpubID)
	return requests
}

// HandOut returns a tracked address of an extended key that no process has handed out, and that no transaction was seen
// to touch. An empty label leaves it the key's. A failure may skip an address, but never gives one twice.
func (c *Catalog) HandOut(ctx context.Context, xpubID, label string) (addressindex.Address, error) {
	h := c.handouts
	request := &addressRequest{label: label, done: make(chan struct{})}
	h.add(xpubID, request)
	lock := h.locks[maphash.String(c.Addresses.seed, xpubID)%uint64(len(h.locks))]
	select {
	case <-ctx.Done():
		h.withdraw(xpubID, request)
		return addressindex.Address{}, ctx.Err()
	case <-request.done:
	case lock <- struct{}{}:
		defer func() { <-lock }()
		// This request is among these, or was served in an earlier group.
		c.serve(ctx, xpubID, h.take(xpubID))
	}
	return request.address, request.err
}

func (c *Catalog) serve(ctx context.Context, xpubID string, requests []*addressRequest) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), handOutTimeout)
	defer cancel()
	for len(requests) > 0 {
		addresses, err := c.handOutSome(ctx, xpubID, requests)
		served := len(addresses)
		if err != nil {
			served = len(requests)
		}
		for i, request := range requests[:served] {
			request.err = err
			if err == nil {
				request.address = addresses[i]
			}
			close(request.done)
		}
		requests = requests[served:]
	}
}

// handOutSome serves as many of the requests as the key's window has room for, and moves the window past them.
func (c *Catalog) handOutSome(
	ctx context.Context,
	xpubID string,
	requests []*addressRequest,
) ([]addressindex.Address, error) {
	if err := c.Sync(ctx); err != nil {
		return nil, err
	}
	x, account, err := c.receivingXpub(xpubID)
	if err != nil {
		return nil, err
	}
	var indexes []int
	handout, err := c.updateHandout(ctx, x, account, func(next int) int {
		indexes, next = x.unusedFrom(next, len(requests))
		return next
	})
	if err != nil {
		return nil, err
	}
	if _, err := c.UseXpubAddress(ctx, x.ID, xpubPath(xpub.Receive, handout.NextIndex-1)); err != nil {
		return nil, err
	}
	addresses := make([]addressindex.Address, len(indexes))
	for i, index := range indexes {
		addresses[i], err = x.address(account, xpub.Receive, index, time.Now().UTC())
		if err != nil {
			return nil, err
		}
	}
	return addresses, c.labelHandedOut(ctx, x, addresses, requests)
}

func (c *Catalog) receivingXpub(id string) (*Xpub, *xpub.Account, error) {
	x := c.Xpubs.Get(id)
	switch {
	case x == nil || x.Deleting:
		return nil, nil, ErrNotFound
	case x.Windows[xpub.Receive] == 0:
		return nil, nil, ErrOnlyChange
	}
	account, err := x.Account()
	return x, account, err
}

// unusedFrom returns up to count tracked indexes, and the one after them. It passes over the addresses that the
// project tracked by themselves, which somebody has been given.
func (x *Xpub) unusedFrom(index, count int) (indexes []int, next int) {
	adopted := x.adoptedPaths()
	for ; len(indexes) < count && index < x.Windows[xpub.Receive]; index++ {
		if !adopted[xpubPath(xpub.Receive, index)] {
			indexes = append(indexes, index)
		}
	}
	return indexes, index
}

// updateHandout stores what advance makes of the account's next index, by compare-and-set, so it may call it again.
func (c *Catalog) updateHandout(ctx context.Context, x *Xpub, account *xpub.Account, advance func(next int) int) (*Handout, error) {
	first, err := account.First()
	if err != nil {
		return nil, err
	}
	id := handoutID(x.ProjectID, first)
	if c.Handouts.Get(id) == nil {
		if err := c.Handouts.Create(ctx, &Handout{ID: id, ProjectID: x.ProjectID}); err != nil && !errors.Is(err, ErrExists) {
			return nil, err
		}
	}
	return c.Handouts.Update(ctx, id, func(h *Handout) error {
		h.NextIndex = advance(max(h.NextIndex, x.NextIndex()))
		return nil
	})
}

// labelHandedOut gives each address its request's label, and fills in the rest of it as it is stored.
func (c *Catalog) labelHandedOut(
	ctx context.Context,
	x *Xpub,
	addresses []addressindex.Address,
	requests []*addressRequest,
) error {
	return c.Addresses.change(ctx, x.ProjectID, func(d *addressindex.Draft) error {
		// A plan runs under the catalog's lock.
		now := c.Xpubs.rows[x.ID]
		if now == nil || now.Deleting {
			return ErrNotFound
		}
		for i := range addresses {
			// One may be missing: earlier releases let a derived address be removed.
			stored, found := c.Addresses.index.Get(x.ProjectID, addresses[i].Value)
			if found {
				addresses[i] = stored
			}
			if !found || requests[i].label != "" {
				addresses[i].Label = cmp.Or(requests[i].label, addresses[i].Label)
				d.Set(addresses[i].Value, &addresses[i])
			}
		}
		return nil
	})
}

// RaiseNextIndex takes the addresses below an index as handed out, and tracks them and GapLimit more. An index that is
// not higher changes nothing.
func (c *Catalog) RaiseNextIndex(ctx context.Context, xpubID string, index int) error {
	if _, _, err := c.receivingXpub(xpubID); err != nil {
		return err
	}
	_, err := c.UseXpubAddress(ctx, xpubID, xpubPath(xpub.Receive, index-1))
	return err
}

// rememberUse keeps, for a key that is being removed, how far transactions have touched its addresses.
func (c *Catalog) rememberUse(ctx context.Context, x *Xpub) error {
	if x.NextIndex() == 0 {
		return nil
	}
	account, err := x.Account()
	if err != nil {
		return nil //nolint:nilerr // A damaged key must still be removable, and can't be added again.
	}
	_, err = c.updateHandout(ctx, x, account, func(next int) int { return next })
	return err
}
