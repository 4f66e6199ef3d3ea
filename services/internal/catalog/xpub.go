package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
	"github.com/chainbell/chainbell/services/internal/xpub"
)

// Xpub is an extended public key whose addresses a project tracks.
type Xpub struct {
	ID          string    `json:"id"`
	ProjectID   string    `json:"project_id"`
	Value       string    `json:"value"`
	Label       string    `json:"label,omitempty"`
	AddressType string    `json:"address_type"`
	ChainGID    string    `json:"chain_gid,omitempty"`
	GapLimit    int       `json:"gap_limit"`
	CreatedAt   time.Time `json:"created_at"`
	// Windows holds, for each branch, how many addresses are tracked. It grows only after they are stored. It is 0 for
	// the receiving branch of a descriptor that has only change.
	Windows []int `json:"windows"`
	// Adopted are the paths of addresses that the project tracked by themselves before, and so outlive the key.
	Adopted []string `json:"adopted,omitempty"`
	// Deleting stops the windows while the addresses are removed.
	Deleting bool `json:"deleting,omitzero"`
}

// Account returns what derives the key's addresses.
func (x *Xpub) Account() (*xpub.Account, error) {
	return xpub.Parse(x.Value, x.AddressType, x.ChainGID)
}

// AddXpub tracks a key's first addresses, and then stores it. One that the project had before goes on past the
// addresses that were used or handed out. It gives ErrExists if another of the project's keys has the same addresses.
func (c *Catalog) AddXpub(ctx context.Context, x *Xpub, account *xpub.Account) error {
	first, err := account.First()
	if err != nil {
		return err
	}
	// This comes before the look at the handout, which a key that is being removed writes while it has its addresses.
	if c.isDerived(x.ProjectID, first) {
		return ErrExists
	}
	branches := account.Branches()
	windows := make([]int, slices.Max(branches)+1)
	for _, branch := range branches {
		windows[branch] = x.GapLimit
	}
	handout := c.Handouts.Get(handoutID(x.ProjectID, first))
	if handout != nil {
		windows[xpub.Receive] += handout.NextIndex
	}
	x.Windows = make([]int, len(windows))
	addresses, err := x.deriveUpTo(windows, x.CreatedAt)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(addresses, func(a addressindex.Address) bool { return c.isDerived(x.ProjectID, a.Value) }) {
		return ErrExists
	}
	x.Windows = windows
	x.Adopted = c.trackedAlone(x, addresses)
	if err := c.Addresses.putDerived(ctx, x.ProjectID, addresses); err != nil {
		return err
	}
	return c.Xpubs.Create(ctx, x)
}

func (c *Catalog) isDerived(projectID, value string) bool {
	stored, _ := c.Addresses.Get(projectID, value)
	return c.Xpubs.Get(stored.XpubID) != nil
}

func xpubPath(branch, index int) string { return fmt.Sprintf("%d/%d", branch, index) }

func (x *Xpub) address(account *xpub.Account, branch, index int, now time.Time) (addressindex.Address, error) {
	value, err := account.Address(branch, index)
	return addressindex.Address{Value: value, Label: x.Label, CreatedAt: now, XpubID: x.ID, Path: xpubPath(branch, index)}, err
}

func (x *Xpub) adoptedPaths() map[string]bool {
	adopted := make(map[string]bool, len(x.Adopted))
	for _, path := range x.Adopted {
		adopted[path] = true
	}
	return adopted
}

// trackedAlone returns the paths of those of the addresses that the project tracks with no key.
func (c *Catalog) trackedAlone(x *Xpub, addresses []addressindex.Address) (paths []string) {
	for _, a := range addresses {
		stored, found := c.Addresses.Get(x.ProjectID, a.Value)
		if found && stored.XpubID == "" {
			paths = append(paths, a.Path)
		}
	}
	return paths
}

// putDerived stores a key's addresses. One that is tracked already keeps its spelling, label and time.
func (a *Addresses) putDerived(ctx context.Context, projectID string, addresses []addressindex.Address) error {
	return a.change(ctx, projectID, func(d *addressindex.Draft) error {
		for _, derived := range addresses {
			stored, found := a.index.Get(projectID, derived.Value)
			if found {
				if stored.XpubID == derived.XpubID {
					continue
				}
				derived.Value, derived.Label, derived.CreatedAt = stored.Value, stored.Label, stored.CreatedAt
			}
			d.Set(derived.Value, &derived)
		}
		return nil
	})
}

// UseXpubAddress notes that a transaction touches an address, given by its Tracker's XpubID and Path, and sees to it
// that GapLimit more are tracked beyond it. It reports whether this mirror may have gained any. It costs a look-up when
// there is nothing to do, and is safe to repeat and to run in several processes.
func (c *Catalog) UseXpubAddress(ctx context.Context, xpubID, path string) (moved bool, err error) {
	x, branch, window := c.windowFor(xpubID, path)
	if x == nil {
		return false, nil
	}
	windows := slices.Clone(x.Windows)
	windows[branch] = window
	after, err := c.widen(ctx, x, windows, func(stored *Xpub) error {
		stored.Windows[branch] = max(stored.Windows[branch], windows[branch])
		return nil
	})
	switch {
	case errors.Is(err, ErrNotFound):
		return false, nil
	case err == nil && after.GapLimit != x.GapLimit:
		// The limit was raised meanwhile.
		_, err = c.UseXpubAddress(ctx, xpubID, path)
	}
	return err == nil, err
}

// MovesWindow reports whether UseXpubAddress has anything to do.
func (c *Catalog) MovesWindow(xpubID, path string) bool {
	x, _, _ := c.windowFor(xpubID, path)
	return x != nil
}

// windowFor returns the window that the use of an address calls for. The key is nil if it has that already.
func (c *Catalog) windowFor(xpubID, path string) (x *Xpub, branch, window int) {
	if xpubID == "" {
		return nil, 0, 0
	}
	first, second, _ := strings.Cut(path, "/")
	branch, _ = strconv.Atoi(first) // xpubPath wrote both.
	index, _ := strconv.Atoi(second)
	x = c.Xpubs.Get(xpubID)
	if x == nil || x.Deleting || branch >= len(x.Windows) || index+x.GapLimit < x.Windows[branch] {
		return nil, 0, 0
	}
	return x, branch, index + 1 + x.GapLimit
}

var errXpubMoved = errors.New("the extended key has changed")

// RaiseGapLimit tracks more addresses past the last one used. A limit that is not higher changes nothing.
func (c *Catalog) RaiseGapLimit(ctx context.Context, id string, limit int) (*Xpub, error) {
	// tracked is how far earlier tries got. Deriving that again would give a busy key the time to move again.
	var tracked [2]int
	for {
		x := c.Xpubs.Get(id)
		if x == nil || x.Deleting {
			return nil, ErrNotFound
		}
		if limit <= x.GapLimit {
			return x, nil
		}
		windows := slices.Clone(x.Windows)
		from := *x
		from.Windows = slices.Clone(x.Windows)
		for branch, window := range x.Windows {
			if window > 0 {
				windows[branch] += limit - x.GapLimit
			}
			from.Windows[branch] = max(window, tracked[branch])
			tracked[branch] = windows[branch]
		}
		raised, err := c.widen(ctx, &from, windows, func(stored *Xpub) error {
			if stored.GapLimit != x.GapLimit || !slices.Equal(stored.Windows, x.Windows) {
				return errXpubMoved
			}
			stored.GapLimit, stored.Windows = limit, windows
			return nil
		})
		if !errors.Is(err, errXpubMoved) {
			return raised, err
		}
		if err := c.Sync(ctx); err != nil {
			return nil, err
		}
	}
}

// widen tracks a key's addresses up to some windows, and then changes the key. It gives ErrNotFound if that is deleted.
func (c *Catalog) widen(ctx context.Context, x *Xpub, windows []int, change func(*Xpub) error) (*Xpub, error) {
	addresses, err := x.deriveUpTo(windows, time.Now().UTC())
	if err != nil {
		return nil, broker.Permanent(fmt.Errorf("derive the addresses of the extended key %s: %w", x.ID, err))
	}
	alone := c.trackedAlone(x, addresses)
	if len(alone) > 0 {
		x, err = c.Xpubs.Update(ctx, x.ID, func(stored *Xpub) error {
			stored.Adopted = append(stored.Adopted, alone...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if err := c.Addresses.putDerived(ctx, x.ProjectID, addresses); err != nil {
		return nil, err
	}
	after, err := c.Xpubs.Update(ctx, x.ID, change)
	if errors.Is(err, ErrNotFound) || err == nil && after.Deleting {
		// The key was deleted meanwhile, too early to take these with it.
		return nil, cmp.Or(c.untrack(ctx, x), ErrNotFound)
	}
	return after, err
}

// deriveUpTo derives the addresses from a key's windows up to wider ones.
func (x *Xpub) deriveUpTo(windows []int, now time.Time) (addresses []addressindex.Address, _ error) {
	account, err := x.Account()
	if err != nil {
		return nil, err
	}
	for branch, window := range windows {
		for index := x.Windows[branch]; index < window; index++ {
			derived, err := x.address(account, branch, index, now)
			if err != nil {
				return nil, err
			}
			addresses = append(addresses, derived)
		}
	}
	return addresses, nil
}

// DeleteXpub stops tracking a key and its addresses.
func (c *Catalog) DeleteXpub(ctx context.Context, id string) error {
	x, err := c.Xpubs.Update(ctx, id, func(x *Xpub) error {
		x.Deleting = true
		return nil
	})
	if err != nil {
		return err
	}
	if err := c.rememberUse(ctx, x); err != nil {
		return err
	}
	if err := c.untrack(ctx, x); err != nil {
		return err
	}
	return c.Xpubs.Delete(ctx, id)
}

func (c *Catalog) untrack(ctx context.Context, x *Xpub) error {
	adopted := x.adoptedPaths()
	return c.Addresses.inSteps(ctx, x.ProjectID, addressindex.OfXpub(x.ID), func(addresses []addressindex.Address) error {
		if err := c.Addresses.noteRemoval(ctx, x.ProjectID, addresses...); err != nil {
			return err
		}
		return c.Addresses.change(ctx, x.ProjectID, func(d *addressindex.Draft) error {
			for _, a := range addresses {
				if adopted[a.Path] {
					a.XpubID, a.Path = "", ""
					d.Set(a.Value, &a)
				} else {
					d.Set(a.Value, nil)
				}
			}
			return nil
		})
	})
}
