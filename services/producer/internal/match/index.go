package match

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

// NoticeDepth is how deep a block is followed for a project that has an orphaned trigger.
const NoticeDepth = 1024

// MaxSkips bounds the skips of one moment, so that a project's other subscriptions cost a transaction little.
const MaxSkips = 16

// Index holds one project's subscriptions for one chain. Those that name other addresses, or wait for another moment,
// cost a transaction nothing.
type Index struct {
	all, anyAddress triggers
	byAddress       map[string]*triggers
	// sampled has some of the project's subscriptions, paused or not and whatever they name, to say why they skip.
	sampled triggers
	// waits sums up the triggers, those of disabled subscriptions included, which may be enabled in time.
	waits       catalog.Former
	hasDeposits bool
	// depths lists, once each, what the block triggers wait for.
	depths []int64
}

// triggers holds rules by what they wait for.
type triggers struct {
	// byDepth has the block triggers, the shallowest first, and byKind the others.
	byDepth []*rule
	byKind  map[string][]*rule
	// edited have had their trigger changed since the chain's last head.
	edited []*rule
}

// NewIndex makes an index. isEdited says whether a subscription's trigger has changed since the chain's last head.
func NewIndex(chainGID string, subscriptions []*catalog.Subscription, isEdited func(*catalog.Subscription) bool) *Index {
	x := &Index{byAddress: map[string]*triggers{}}
	slices.SortFunc(
		subscriptions,
		func(a, b *catalog.Subscription) int { return cmp.Compare(a.Trigger.AfterBlocks, b.Trigger.AfterBlocks) },
	)
	subscriptions = slices.DeleteFunc(subscriptions, func(s *catalog.Subscription) bool { return s.Trigger.Kind == catalog.TriggerEvent })
	for i, s := range subscriptions {
		r := newRule(s, chainGID)
		x.hasDeposits = x.hasDeposits || r.isForDeposits()
		if i < 4*MaxSkips {
			x.sampled.add(r, false)
		}
		if !r.takesChain {
			continue
		}
		edited := isEdited(s)
		x.wait(catalog.Former{AfterBlocks: s.Trigger.AfterBlocks, Network: s.Trigger.AwaitsPolicy()})
		if edited {
			x.wait(s.Former)
		}
		if s.Trigger.Kind == catalog.TriggerOrphaned {
			x.wait(catalog.Former{AfterBlocks: NoticeDepth})
		}
		if !s.Enabled {
			continue
		}
		if s.Trigger.Kind == catalog.TriggerBlock {
			x.depths = append(x.depths, int64(s.Trigger.AfterBlocks))
		}
		x.all.add(r, edited)
		if len(s.Filter.Addresses) == 0 {
			x.anyAddress.add(r, edited)
		}
		for _, given := range s.Filter.Addresses {
			form := address.FormOn(chainGID, given)
			if x.byAddress[form] == nil {
				x.byAddress[form] = &triggers{}
			}
			x.byAddress[form].add(r, edited)
		}
	}
	x.depths = slices.Compact(x.depths)
	return x
}

func (x *Index) wait(f catalog.Former) {
	x.waits.AfterBlocks, x.waits.Network = max(x.waits.AfterBlocks, f.AfterBlocks), x.waits.Network || f.Network
}

func (t *triggers) add(r *rule, edited bool) {
	if edited {
		t.edited = append(t.edited, r)
	}
	if r.Trigger.Kind == catalog.TriggerBlock {
		t.byDepth = append(t.byDepth, r)
		return
	}
	if t.byKind == nil {
		t.byKind = map[string][]*rule{}
	}
	kind := r.Trigger.Kind
	if r.Trigger.AwaitsPolicy() {
		kind = catalog.TriggerNetwork
	}
	t.byKind[kind] = append(t.byKind[kind], r)
}

// firing lists the rules that a moment is the one for. A rule may come twice.
func (t *triggers) firing(m Moment) iter.Seq[*rule] {
	return func(yield func(*rule) bool) {
		kind := m.Notice.Kind
		if m.Episode != 0 {
			kind = catalog.TriggerMempool
		}
		isMove := kind == ""
		if isMove && m.To.Confirmed && !m.From.Confirmed {
			kind = catalog.TriggerNetwork
		}
		for _, r := range t.byKind[kind] {
			if !yield(r) {
				return
			}
		}
		if !isMove {
			return
		}
		unmet := sort.Search(len(t.byDepth), func(i int) bool { return !meets(m.From, t.byDepth[i].Trigger) })
		for _, r := range t.byDepth[unmet:] {
			if !meets(m.To, r.Trigger) {
				break
			}
			if !yield(r) {
				return
			}
		}
		for _, r := range t.edited {
			if meets(m.To, r.Trigger) && awaited(m.From, r.Former) && !yield(r) {
				return
			}
		}
	}
}

// Wants reports whether a moment may notify of some transaction, which is cheaper to ask than reading them.
func (x *Index) Wants(m Moment) bool { return x.all.fires(m) }

// Concerns is also true of a moment at which a subscription can only skip.
func (x *Index) Concerns(m Moment) bool { return x.all.fires(m) || x.sampled.fires(m) }

func (t *triggers) fires(m Moment) bool {
	for range t.firing(m) {
		return true
	}
	return false
}

// Awaits reports whether a trigger may yet fire for a block that has come so far.
func (x *Index) Awaits(p chain.Progress) bool { return awaited(p, x.waits) }

// Select returns, once each, the subscriptions that fire at the moment and that one of the project's own entries passes.
// It also says why some of the others that fire don't notify: first those that came closest. Unless the index Wants the
// moment, it needs neither the transaction nor its entries. Deposit subscriptions are left to Offers.
func (x *Index) Select(tx *record.Transaction, own []record.Own, m Moment) (selected []*catalog.Subscription, skips []Skip) {
	taken := map[*rule]bool{}
	var misses nearMisses
	for _, o := range own {
		entry := &tx.Activity[o.Index]
		for r := range x.firingOn(entry.Address, m) {
			if taken[r] || r.isForDeposits() {
				continue
			}
			reason, detail := r.check(tx, entry)
			if reason != "" {
				misses.note(Skip{r.ID, reason, detail})
				continue
			}
			taken[r] = true
			selected = append(selected, r.Subscription)
			misses.forget(r.ID)
		}
	}
	for r := range x.sampled.firing(m) {
		if !taken[r] && !r.isForDeposits() {
			misses.noteUnmatched(r, len(own))
		}
	}
	return selected, misses
}

// firingOn lists the rules that a moment is the one for, and whose filter lets an address pass.
func (x *Index) firingOn(address string, m Moment) iter.Seq[*rule] {
	return func(yield func(*rule) bool) {
		for _, t := range []*triggers{&x.anyAddress, x.byAddress[address]} {
			if t == nil {
				continue
			}
			for r := range t.firing(m) {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// whyUnmatched explains a rule that none of a project's entries was checked against.
func (r *rule) whyUnmatched(entries int) string {
	switch {
	case !r.takesChain:
		return "chain_gids"
	case !r.Enabled:
		return reasonPaused
	case entries == 0:
		return reasonNoActivity
	}
	return "addresses"
}

// nearMisses holds, for each of a few subscriptions, why the entry that came closest failed.
type nearMisses []Skip

func (n nearMisses) find(subscriptionID string) int {
	return slices.IndexFunc(n, func(s Skip) bool { return s.SubscriptionID == subscriptionID })
}

func (n *nearMisses) note(skip Skip) {
	i := n.find(skip.SubscriptionID)
	switch {
	case i < 0 && len(*n) < MaxSkips:
		*n = append(*n, skip)
	case i >= 0 && slices.Index(filters, skip.Reason) > slices.Index(filters, (*n)[i].Reason):
		(*n)[i] = skip
	}
}

func (n *nearMisses) noteUnmatched(r *rule, entries int) {
	if n.find(r.ID) < 0 {
		n.note(Skip{SubscriptionID: r.ID, Reason: r.whyUnmatched(entries)})
	}
}

func (n *nearMisses) forget(subscriptionID string) {
	i := n.find(subscriptionID)
	if i >= 0 {
		*n = slices.Delete(*n, i, i+1)
	}
}
