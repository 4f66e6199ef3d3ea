package producer

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// histories reads how many seeded histories to play from a variable.
func histories(variable string, quick int) uint64 {
	n, _ := strconv.Atoi(os.Getenv(variable))
	return uint64(cmp.Or(n, quick))
}

func TestTheRulesAgreeWithTheModel(t *testing.T) {
	const shares = 4
	for share := range uint64(shares) {
		t.Run(strconv.Itoa(int(share)), func(t *testing.T) {
			t.Parallel()
			count := histories("CHAINBELL_MODEL_HISTORIES", 1500)
			for seed := count * share / shares; seed < count*(share+1)/shares; seed++ {
				playPure(t, seed)
			}
		})
	}
}

func playPure(t *testing.T, seed uint64) {
	// With the small window, a restart replays a journal whose start has been trimmed.
	window, steps := uint64(catalog.MaxDepth), 70
	if seed%8 == 7 {
		window, steps = 20, 200
	}
	p := &pure{window: window, random: rand.New(rand.NewPCG(seed, 2)), now: time.Unix(1e9, 0), txs: map[string][]int{}, ids: map[string]string{}}
	p.start()
	play(t, seed, steps, p)
}

// pure is the chain's state, the matching rules and the parts' bookkeeping, with a journal in memory.
type pure struct {
	window        uint64
	random        *rand.Rand
	now           time.Time
	policy        chain.Policy
	subscriptions [modelSubscriptions]*catalog.Subscription
	edits         uint64

	a *chainApplier
	// journal[i] has the sequence first+i.
	journal []*pb.ChainUpdate
	first   uint64
	// open holds the inputs of the open step, and made its notifications by their ids.
	open     []func()
	hasHeads bool
	made     map[string]string
	txs      map[string][]int
	ids      map[string]string
}

func (p *pure) Of(string) []*catalog.Subscription {
	return slices.DeleteFunc(slices.Clone(p.subscriptions[:]), func(s *catalog.Subscription) bool { return s == nil })
}

func (p *pure) Version(string) uint64 { return p.edits }

func (p *pure) start() {
	assemblies := map[string]*assembly{}
	if p.a != nil {
		assemblies = p.a.assemblies
	}
	p.a = &chainApplier{state: chain.New(p.window), rules: match.Projects{Source: p}, assemblies: assemblies}
	p.made = map[string]string{}
}

func (p *pure) apply(isHead bool, input func()) {
	if p.hasHeads && !isHead || p.random.IntN(3) == 0 {
		p.commit(true)
	}
	if p.open == nil {
		p.now = p.now.Add(time.Second)
		p.a.rules.Refresh()
		p.a.state.Begin(p.first+uint64(len(p.journal)), p.now.UnixNano(), p.policy)
	}
	p.open, p.hasHeads = append(p.open, func() { p.apply(isHead, input) }), isHead
	input()
}

// commit journals the open step, and notifies unless it is cut short.
func (p *pure) commit(notify bool) {
	if p.open == nil {
		return
	}
	if p.hasHeads {
		p.a.state.CarryForward()
		if depths, ok := p.a.rules.Depths(slices.Values([]string{""})); ok {
			p.a.state.Watch(depths)
		}
	}
	step := p.a.state.End()
	p.open, p.hasHeads = nil, false
	if step.Changed {
		p.journal = append(p.journal, encodeEntry(step.Entry))
	}
	if notify {
		p.follow(step)
	}
}

func (p *pure) follow(step chain.Step) {
	for _, due := range step.Due {
		p.fire(match.Moment{From: due.From, To: due.To}, p.txs[due.Hash]...)
	}
	if len(step.Heads) > 0 {
		p.a.rules.Judged()
	}
	maps.Copy(p.ids, p.made)
	clear(p.made)
}

func (p *pure) fire(moment match.Moment, txs ...int) {
	for _, tx := range txs {
		selected, _ := p.a.rules.Index("").Select(&record.Transaction{Activity: make([]record.Activity, 1)}, make([]record.Own, 1), moment)
		for _, s := range selected {
			p.made[moment.EventID(s.ID, "", strconv.Itoa(tx)).String()] = key(int(s.ID[0]), tx)
		}
	}
}

func (p *pure) report(tx int, block chain.Block, parts []int, of int) {
	for _, number := range parts {
		p.apply(false, func() {
			part := &record.Transaction{Part: record.Part{Number: uint32(number + 1), Of: uint32(of)}}
			if p.a.notePart(block.Hash+key(0, tx), part, 0).isWhole() {
				p.txs[block.Hash] = append(p.txs[block.Hash], tx)
				p.fire(match.Reported(p.a.state.Report(chain.Report{Key: chain.Key{Hash: block.Hash}, Height: block.Height, CreatedAt: p.now.UnixNano()})), tx)
			}
		})
	}
}

func (p *pure) head(head chain.Head) { p.apply(true, func() { p.a.state.Head(head) }) }

func (p *pure) rewind(from uint64) {
	p.commit(true)
	p.apply(false, func() { p.a.state.Rewind(from) })
	p.commit(true)
}

func (p *pure) setTrigger(i int, trigger catalog.Trigger) {
	p.commit(true)
	s := *cmp.Or(p.subscriptions[i], &catalog.Subscription{ID: string(rune(i)), Enabled: true})
	s.SetTrigger(trigger, p.now)
	p.subscriptions[i] = &s
	p.edits++
}

func (p *pure) setPolicy(policy chain.Policy) {
	p.commit(true)
	p.policy = policy
}

// restart crashes between the open step's journal entry and its notifications, so that its inputs come again.
func (p *pure) restart() {
	again, before := p.open, len(p.journal)
	trim := min(p.a.state.OldestEntry(), p.first+uint64(max(before, 1))-1) - p.first
	p.commit(false)
	interrupted := len(p.journal) > before
	p.journal, p.first = p.journal[trim:], p.first+trim
	p.start()
	for i, update := range p.journal {
		entry := decodeEntry(p.first+uint64(i), update)
		if i < len(p.journal)-1 {
			p.a.state.Replay(entry)
			if len(entry.Heads) > 0 {
				p.a.rules.JudgedUntil = time.Unix(0, entry.At).Add(-time.Second)
			}
		} else if last := p.a.state.Resume(entry); interrupted {
			p.follow(last)
		}
	}
	for _, input := range again {
		input()
	}
}

func (p *pure) fired() []string {
	p.commit(true)
	return slices.Collect(maps.Values(p.ids))
}
